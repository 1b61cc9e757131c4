import json
import sys
from dataclasses import astuple

import pytest

from twincore_guard import Content, GuardError, Masked, TokenBook, VaultValue
from twincore_guard._masked import _restore


def knowing(*values):
    return TokenBook(VaultValue(n, kind, n, value) for n, (kind, value) in enumerate(values, 1))


def test_one_person_keeps_one_token_and_each_spelling_is_revealed(write, book):
    for name in ("Mia Chen", "mia chen", "MIA CHEN", "Mia"):
        masked = write(f"I had lunch with {name} today")
        assert masked.text == "I had lunch with <PERSON_1> today"
        assert masked.reveal(book.values()).text == f"I had lunch with {name} today"


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("+1 415-555-0142", "(415) 555 0142", True),
        ("+86 139-0000-1234", "１３９００００１２３４", True),
        ("+44 20 7946 0958", "020 7946 0958", True),
        ("Kai@Example.com", "kai@example.com", True),
        ("415-555-0142", "315-555-0142", False),
        ("a.b@example.com", "ab@example.com", False),
        ("Mia Chen", "Mia Wong", False),
        ("Mia", "Mia Chen", True),
    ],
)
def test_tokens_follow_the_value_not_its_layout(write, first, second, same):
    texts = [write(f"Please contact {value} today").text for value in (first, second)]
    assert all("_1>" in text or "_2>" in text for text in texts)
    assert (texts[0] == texts[1]) == same


def test_a_query_by_one_name_finds_everyone_who_bears_it(write, query):
    write("I met Mia Chen and Mia Wong. 我的同事叫沈若岚。")
    assert query("what does mia eat?").text == "what does <PERSON_1> <PERSON_2> eat?"
    assert query("where is Ms Wong?").text == "where is Ms <PERSON_2>?"
    assert query("若岚喜欢什么").text == "<PERSON_3>喜欢什么"


def test_a_query_adds_nothing(query, book):
    masked = query("Is Ingrid Solheim at kai@example.com?")
    assert masked.text == "Is <PERSON> at <EMAIL_ADDRESS>?"
    assert (book.take_new(), dict(book.counters), masked.value_ids) == ([], {}, frozenset())


def test_without_a_book_everything_is_redacted(write):
    masked = write("Mail kai@example.com", book=None)
    assert masked.text == "Mail <EMAIL_ADDRESS>"
    assert [finding.action for finding in masked.findings] == ["redact"]


def test_secrets_and_cards_are_kept_nowhere(write, book):
    masked = write("password: Plum-91! card 4111 1111 1111 1111")
    assert masked.reveal({}).text == "password: <SECRET> card <CREDIT_CARD>"
    assert not book.values()


def test_numbers_are_not_used_again_after_a_deletion(write, book):
    write("a@example.com and b@example.com")
    kept, deleted = book.take_new()
    assert book.take_new() == []
    reopened = TokenBook([VaultValue(*astuple(kept))], json.loads(json.dumps(dict(book.counters))))
    masked = write("c@example.com and a@example.com", book=reopened)
    assert masked.text == "<EMAIL_ADDRESS_3> and <EMAIL_ADDRESS_1>"
    assert deleted.id not in masked.value_ids


@pytest.mark.parametrize(
    ("kind", "value", "text", "expected"),
    [
        ("PERSON", "Ada Oyelaran", "the oyelaran plan is paid", "the <PERSON_2> plan is paid"),
        ("PERSON", "Zorvath", "cd /srv/zorvath/notes", "cd /srv/<PERSON_1>/notes"),
        ("PERSON", "Ingrid", "I ordered the ingrid lamp", "I ordered the <PERSON_1> lamp"),
        ("PERSON", "Pottery", "pottery", "<PERSON_1>"),
        ("PASSPORT", "533380006", "order 533 380 006 left", "order <PASSPORT_1> left"),
        ("PHONE_NUMBER", "415-555-0142", "订单4155550142到了", "订单<PHONE_NUMBER_1>到了"),
    ],
)
def test_a_known_value_is_masked_where_it_would_be_missed(write, kind, value, text, expected):
    assert write(text).text == text
    assert write(text, book=knowing((kind, value))).text == expected


@pytest.mark.parametrize(
    ("mistake", "text"),
    [
        ("Kafka", "we restarted Kafka twice"),
        ("Lisbon", "We fly to Lisbon"),
        ("Desk Lamp", "I want to return the Desk Lamp"),
        ("Crohn", "She was treated for Crohn's disease"),
        ("故宫", "故宫的门票多少钱？"),
    ],
)
def test_a_word_that_was_wrongly_masked_is_not_masked_for_ever(guard, write, mistake, text):
    book = knowing(("PERSON", mistake))
    assert write(text, book=book).text == text
    # Older memories hold the token, and a search has to find them too.
    (scan,) = guard.scan([Content(text)])
    assert guard.mask(scan, book, search=True).text == f"{text} <PERSON_1>"


def test_a_known_name_does_not_swallow_ordinary_words(write):
    book = knowing(("PERSON", "Will"), ("PERSON", "Ann"), ("PERSON", "Don"), ("PERSON", "Ian"))
    text = "Will you plan the annual trip? Don't worry, I will. Am I an expert?"
    assert write(text, book=book).text == text


def test_the_work_for_a_message_does_not_grow_with_the_book(guard):
    (scan,) = guard.scan([Content("user77 wrote from user77@example.com about user names")])

    def lines_run(size):
        book = knowing(*(("EMAIL_ADDRESS", f"user{n:05}@example.com") for n in range(size)))
        lines = []

        def trace(*_):
            lines.append(1)
            return trace

        earlier = sys.gettrace()
        sys.settrace(trace)
        try:
            guard.mask(scan, book, allocate=True)
        finally:
            sys.settrace(earlier)
        return len(lines)

    assert lines_run(3000) <= lines_run(3)


@pytest.mark.parametrize("who", ["Mia Chen", "<PERSON_1>"])
@pytest.mark.parametrize("thing", ["tea", "rice", "sage", "honey"])
def test_an_ordinary_word_stays_where_names_have_capitals(write, who, thing):
    masked = write(f"{who} likes {thing}\nHer phone is 415-555-0142")
    assert masked.text == f"<PERSON_1> likes {thing}\nHer phone is <PHONE_NUMBER_1>"


@pytest.mark.parametrize("text", ["Allergic to ginger\nLives in Leeds", "i never eat basil"])
def test_a_food_that_is_also_a_name_stays(write, text):
    assert write(text).text == text


@pytest.mark.parametrize(
    "text",
    ["I met Mia Chen and rose today", "Mia Chen said to call john", "i am allergic to sally's cat"],
)
def test_a_name_in_small_letters_is_masked_all_the_same(write, text):
    assert not {"rose", "john", "sally's"} & set(write(text).text.split())


def test_a_typed_token_reveals_nothing(write, book):
    write("Mail kai@example.com")
    masked = write("<EMAIL_ADDRESS_1> is not lee@example.com")
    assert masked.reveal(book.values()).text == "<EMAIL_ADDRESS_1> is not lee@example.com"


def test_something_shaped_like_a_token_hides_nothing(write):
    assert "4155550142" not in write("call <PHONE_NUMBER_4155550142>").text
    assert "Ingrid" not in write("<PERSON_1> met Ingrid Solheim").text


def test_every_field_is_masked_and_comes_back_from_storage(write, book):
    fields = {
        "speaker": "Zephyrine",
        "source": "mail from kai@example.com",
        "metadata": {
            "phone": 4155550142,
            "kai@example.com": {"cc": ["lee@example.com", 4, 2.5, True, None]},
            "KAI@example.com": "Ingrid Solheim",
            "order": 20240618000123,
        },
    }
    masked = write("Call 415-555-0142", **fields)
    assert (masked.speaker, masked.source) == ("<PERSON_1>", "mail from <EMAIL_ADDRESS_1>")
    assert masked.metadata == {
        "phone": "<PHONE_NUMBER_1>",
        "<EMAIL_ADDRESS_1>": {"cc": ["<EMAIL_ADDRESS_2>", 4, 2.5, True, None]},
        "<EMAIL_ADDRESS_1> (2)": "<PERSON_2>",
        "order": 20240618000123,
    }
    restored = _restore(json.loads(json.dumps(masked.stored(), sort_keys=True)))
    assert restored.value_ids == masked.value_ids == book.values().keys()
    assert restored.reveal(book.values()) == Content("Call 415-555-0142", **fields)
    with pytest.raises(GuardError, match="lacks a value"):
        restored.reveal({})


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("password", "swordfish", "<SECRET>"),
        ("api_key", "9f8e7d6c5b4a3928", "<SECRET>"),
        ("ssn", 219099999, "<NATIONAL_ID_1>"),
        ("date_of_birth", "1987-03-14", "<BIRTH_DATE_1>"),
        ("phoneNumber", "5550142", "<PHONE_NUMBER_1>"),
        ("owner", "priyanka", "<PERSON_1>"),
        ("last_name", "Baker", "<PERSON_1>"),
        ("due", "1987-03-14", "1987-03-14"),
        ("created_at", 1718000000, 1718000000),
        ("dia_id", "D1:3", "D1:3"),
        ("topic", "pottery", "pottery"),
        ("floor", 4, 4),
    ],
)
def test_a_key_tells_what_its_value_is_in_metadata_and_in_filters(
    write, query, key, value, expected
):
    assert write(metadata={key: value}).metadata == {key: expected}
    assert query(metadata={key: [value, value]}).metadata == {key: [expected, expected]}


def test_everyday_metadata_stays(write):
    keys = "sku ssn qty env tz lang locale uid ts ref src dia_id tags priority channel mood topic"
    values = "en en-US prod web ios slack high USD UTC faq billing gpt-4o zh-CN todo crm v2 email"
    metadata = dict(zip(keys.split(), values.split(), strict=True))
    assert write(metadata=metadata).metadata == metadata


@pytest.mark.parametrize("name", ["priyanka", "john", "Ingrid", "Mia Chen", "张伟"])
def test_a_name_is_masked_as_a_key_and_under_any_key(write, name):
    assert write(metadata={name: 1}, book=None).metadata == {"<PERSON>": 1}
    assert write(metadata={"note": name}, book=None).metadata == {"note": "<PERSON>"}


@pytest.mark.parametrize(
    "role", ["user", "Assistant", "billing agent", "Speaker 2", "用户", "AI伴侣", "TravelBot"]
)
def test_a_role_is_not_a_name(write, role):
    assert write("ok", speaker=role).speaker == role


@pytest.mark.parametrize("name", ["Hope", "xq77", "小雨", "Mrs Baker"])
def test_any_other_speaker_is_one(write, name):
    assert "<PERSON_1>" in write("ok", speaker=name).speaker


def test_a_long_key_is_not_repeated_in_every_span(write, book):
    metadata = {"kai@example.com " + "long " * 200: ["lee@example.com"] * 50}
    masked = write(metadata=metadata)
    assert len(json.dumps(masked.stored())) < 12_000
    assert masked.reveal(book.values()).metadata == metadata


def test_only_the_guard_makes_masked_content():
    with pytest.raises(TypeError):
        Masked(None, Content("raw"), [])
