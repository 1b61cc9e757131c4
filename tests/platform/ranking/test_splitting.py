"""How a long text is split. Cores store passages by number, so these results must not change."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from twincore.engine.ranking._passages import split
from twincore_guard import tokens

FILLER = "Nothing much happens in this sentence. " * 14 + "Nor here."


def outline(text):
    """The headings and text of each passage. The filler makes the text long."""
    text = f"{text}\n\n# End\n\n{FILLER}\n\n{FILLER}"
    passages = split(text)[:-2]
    return [([text[a:b] for a, b in one.headings], text[one.start : one.end]) for one in passages]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "# A\n## B ##\nb.\n\nb again.\n### C\nc.\n## D\n## E\ne.",
            [
                (["A", "B"], "b.\n\nb again."),
                (["A", "B", "C"], "c."),
                (["A", "D"], "## D"),
                (["A", "E"], "e."),
            ],
        ),
        (
            "Help\n\nWI-FI\n\na.\n\nSTEP 2:\nb.\n\n<PERSON_1>\n\nHIGH STREET\nLEEDS\n\nDO NOT.",
            [
                (["Help", "WI-FI"], "a."),
                (["Help", "STEP 2:"], "b.\n\n<PERSON_1>\n\nHIGH STREET\nLEEDS\n\nDO NOT."),
            ],
        ),
        ("A\n===\n\na.\n\nB\n---\nb.", [(["A"], "a."), (["A", "B"], "b.")]),
        (
            "Title\n\n**Why?**\n\nSo.\n\n**How**\nThus.",
            [(["Title", "Why?"], "So."), (["Title", "How"], "Thus.")],
        ),
        (
            "# A\n```sh\n# no heading\n\nls\n```\n\n    # nor this\n#hashtag",
            [(["A"], "```sh\n# no heading\n\nls\n```\n\n    # nor this\n#hashtag")],
        ),
        (
            "1. Scope\nAll.\n2. Returns\n2.1 Shoes\n"
            "1. Pack them\n2. Send them\n\n3. Refunds\nSoon.",
            [
                (["1. Scope"], "All."),
                (["2. Returns", "2.1 Shoes"], "1. Pack them\n2. Send them"),
                (["3. Refunds"], "Soon."),
            ],
        ),
        (
            "第一章 总则\n一、范围\n　　全部商品。\n二、退货\n（一）鞋\n七天。\n"
            "第二章 附则\n第九条 即日生效。",
            [
                (["第一章 总则", "一、范围"], "全部商品。"),
                (["第一章 总则", "二、退货", "（一）鞋"], "七天。"),
                (["第二章 附则"], "第九条 即日生效。"),
            ],
        ),
    ],
)
def test_headings_are_carried_however_the_file_was_saved(text, expected):
    assert outline(text) == expected
    saved = outline("\ufeff" + text.replace("\n", "  \r\n"))
    assert [(path, body.replace("  \r\n", "\n")) for path, body in saved] == expected


def test_a_long_table_is_cut_between_rows_and_keeps_its_first():
    rows = [f"| Item {n}. New | {n} days |" for n in range(60)]
    text = "\n".join(["# Returns", "| What | Window |", "|---|--:|", *rows])
    parts = [one.in_context(text).splitlines() for one in split(text)]
    assert len(parts) == 3 and all(part[:2] == ["Returns", "| What | Window |"] for part in parts)
    assert [line for part in parts for line in part if "Item" in line] == rows


@pytest.mark.parametrize(
    ("sentence", "sizes"),
    [("Ask Dr. Lee, e.g. about 3.5 days. ", [509] * 4), ("七天内，可退。", [140] * 3)],
)
def test_a_long_paragraph_is_cut_evenly_between_sentences(sentence, sizes):
    text = sentence * 60
    assert all(one.start % len(sentence) == 0 for one in split(text))
    assert [one.end - one.start for one in split(text)] == sizes


def test_a_text_of_tiny_sections_does_not_multiply_the_work():
    text = "# a\nb\n" * 5000
    assert len(split(text)) < len(text) / 80


PIECES = [
    "# ",
    "## ",
    "```",
    "| a |",
    "|---|",
    "1. ",
    "一、",
    "===",
    "\n",
    "\n\n",
    "\r\n",
    " ",
    "。",
]
PIECES += ["word. ", "Word ", "x" * 150, "字" * 70, "😀", "<PERSON_12>", "<PERSON_3>" * 40]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=10, max_size=80).map("".join))
def test_passages_are_in_order_lose_no_word_and_cut_no_token(text):
    passages, covered, end = split(text), set(), 0
    inside = {at for m in tokens.ANY.finditer(text) for at in range(m.start() + 1, m.end())}
    for one in passages:
        assert end <= one.start < one.end <= one.start + 620
        assert inside.isdisjoint([one.start, end := one.end])
        covered.update(*(range(*span) for span in ((one.start, one.end), *one.headings)))
    assert not any(text[at].isalnum() for at in range(len(text)) if at not in covered)


def test_the_cuts_that_cores_have_stored_stay_as_they_are():
    """A change to these needs a new mark in `Identity`."""
    table = "| Town | Fee |\n| --- | --- |\n" + "| Leeds | 4 pounds |\n" * 40
    text = (
        f"Terms\n\nFEES\n\n{table}\n2. Returns\n{FILLER} {FILLER}\n\n## 退货\n\n"
        + "七天内可退。" * 40
    )
    assert [(one.start, one.end, len(one.headings)) for one in split(text)] == [
        (13, 440, 2),
        (441, 881, 2),
        (894, 1449, 3),
        (1450, 2005, 3),
        (2014, 2134, 2),
        (2134, 2254, 2),
    ]
