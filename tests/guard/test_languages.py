"""The model-labelled sentences of languages.tsv have a code, or "-" where none is to be given."""

from pathlib import Path

from twincore_guard import Content, uncovered_language

LINES = Path(__file__).with_name("languages.tsv").read_text(encoding="utf-8").splitlines()
CASES = [line.split("\t") for line in LINES]
POLISH = "Zamówiłam stół w zeszłym tygodniu i nadal go nie dostałam. "
ENGLISH = "The parcel left our warehouse on Monday and should arrive this week. "


def test_covered_languages_names_and_code_raise_no_alarm():
    quiet = [text for code, text in CASES if code == "-"]
    assert [text for text in quiet if uncovered_language(Content(text))] == []


def test_a_sentence_in_another_language_is_named():
    answers = [(code, uncovered_language(Content(text))) for code, text in CASES if code != "-"]
    assert [answer for answer in answers if answer[0] != answer[1]] == []


def test_it_is_found_in_capitals_json_metadata_and_a_part_of_a_long_text():
    passage = POLISH + "Zapomniałem hasła do konta i nie mogę się zalogować od wczoraj. "
    for content in (
        Content(POLISH.upper()),
        Content(f'{{"role": "user", "content": "{POLISH.strip()}"}}'),
        Content("", metadata={"notes": [POLISH], "count": 3}),
        Content(ENGLISH * 60 + passage * 10 + ENGLISH * 60),
    ):
        assert uncovered_language(content) == "pl"
