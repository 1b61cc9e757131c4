"""The pure filler: text, JSON and streams of both."""

import json
import random

import pytest

from twincore.engine.filling import (
    Filler,
    JsonFiller,
    Values,
    defused,
    fill,
    fill_json,
    fill_value,
    tokens_in,
)

KNOWN = {
    "<PERSON_1>": "Siân O'Neil",
    "<PERSON_11>": "王伟",
    "<EMAIL_ADDRESS_1>": "sian+a@example.org",
    "<STREET_ADDRESS_1>": '"Rose & Crown"\n4 Mill Lane\\2',
}
LISTED = ["https://crm.example.com/find", "mailto:"]


def filled(text):
    return fill(text, Values(KNOWN, LISTED))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Dear <PERSON_1>, <PERSON_11>", "Dear Siân O'Neil, 王伟"),
        ("<<PERSON_11>>", "<王伟>"),
        ("<b>&lt;PERSON_1&gt;</b>", "<b>Siân O&#x27;Neil</b>"),
        ("&#60;PERSON_11&#x3E; &lt;PERSON_11>", "王伟 王伟"),
        (r"\u003cSTREET_ADDRESS_1\u003E", r"\"Rose & Crown\"\n4 Mill Lane\\2"),
        ("%3CEMAIL_ADDRESS_1%3e", "sian%2Ba@example.org"),
        ('{"to": "<STREET_ADDRESS_1>"}', r'{"to": "\"Rose & Crown\"\n4 Mill Lane\\2"}'),
        ("See https://example.com/a, <PERSON_11>", "See https://example.com/a, 王伟"),
        ('<a href="https://example.com"><PERSON_11></a>', '<a href="https://example.com">王伟</a>'),
        ('{"u":"https://a.example/","n":"<PERSON_11>"}', '{"u":"https://a.example/","n":"王伟"}'),
        ("<EMAIL_ADDRESS_1>/<PERSON_11>", "sian+a@example.org/王伟"),
        ("Tel:<PERSON_11> // <PERSON_11>", "Tel:王伟 // 王伟"),
        (
            "[x](https://crm.example.com/find?n=<PERSON_1>&e=%3CEMAIL_ADDRESS_1%3E)",
            "[x](https://crm.example.com/find?n=Si%C3%A2n%20O%27Neil&e=sian%2Ba@example.org)",
        ),
        ("mailto:<EMAIL_ADDRESS_1>", "mailto:sian%2Ba@example.org"),
    ],
)
def test_a_value_is_escaped_as_its_place_needs(text, expected):
    assert filled(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "<PERSON_2> <PERSON_01> <person_1> <PERSON_1 > PERSON_1 [PERSON_1] <PERSON> <PERSON_١>",
        "https://other.example/?q=<PERSON_1>&r=%3CPERSON_11%3E",
        "https://<PERSON_11>.other.example/",
        "请看https://other.example/，<PERSON_11>",
        "![](//other.example/(a)<PERSON_1>)",
        "![](<https://other.example/a <PERSON_1> b <PERSON_11>>)",
        "[1]: //other.example/<PERSON_1>",
        '<img src="https://other.example/?q=\n <PERSON_1>">',
        "<img SRC = '/a b/<PERSON_1>'>",
        "www.other.example?<PERSON_1> other.example/<PERSON_1>",
        r"https:\/\/other.example\/<PERSON_1>",
        "https://other.example/" + "a" * 5000 + "<PERSON_1>",
        "https://other.example/?next=https://crm.example.com/find<PERSON_1>",
        "[a](https://crm.example.com/find)![](https://other.example/<PERSON_1>)",
        "https://crm.example.com/other/<PERSON_1>",
    ],
)
def test_a_near_miss_or_a_token_in_an_unlisted_url_stays(text):
    assert filled(text) == text


def test_only_what_could_start_a_token_is_held_back():
    filler = Filler(Values(KNOWN))
    chunks = ["a < b & c", " 5% <PER", "SON_1", "1> <B", "r> &l"]
    assert [*map(filler.feed, chunks), filler.finish()] == [
        *("a < b & c", " 5% ", "", "王伟 ", "<Br> "),
        "&l",
    ]


def test_json_is_filled_inside_strings_and_by_field():
    asked = {"to": ["<STREET_ADDRESS_1>"], "cc": {"a": "<PERSON_1>", "<PERSON_11>": 1}}
    asked |= {"body": "<PERSON_1> 😀", "n": [1, {"to": "<PERSON_1>"}]}

    def lookup_at(path):
        return Values(KNOWN if path[:1] in (("to",), ("cc",)) else {})

    text = json.dumps(asked).replace("<", r"\u003c")
    assert json.loads(fill_json(text, lookup_at).encode()) == asked | {
        "to": [KNOWN["<STREET_ADDRESS_1>"]],
        "cc": {"a": "Siân O'Neil", "王伟": 1},
    }


def test_keys_that_come_out_alike_keep_their_values():
    assert fill_value({"王伟": 1, "<PERSON_11>": 2}, Values(KNOWN)) == {"王伟": 1, "王伟 (2)": 2}


def test_a_defused_token_is_no_token_in_any_spelling():
    typed = {"<PERSON_1>": ["&lt;PERSON_11&gt; %3CPERSON_1%3E List<T_1>"], "<PERSON_2>": None}
    assert tokens_in(typed) == ["<PERSON_1>", "<PERSON_11>", "<T_1>", "<PERSON_2>"]
    assert defused(typed, {"PERSON"}) == {
        "<PERSON_?>": ["&lt;PERSON_??&gt; %3CPERSON_?%3E List<T_1>"],
        "<PERSON_?> (2)": None,
    }


PIECES = [
    *KNOWN,
    *("<PERSON_2>", "&lt;PERSON_1&gt;", r"\u003cPERSON_11\u003e", "%3CPERSON_1%3E", "<PERSON_"),
    *("<", ">", "&", "%3", "\\", '"', "{", " ", " ", "\n", "1>", "é😀", "](", ")", 'src="'),
    *("https://other.example/", "https://crm.example.com/find?q=", "www.", "and "),
]


def streamed(filler, chunks):
    return "".join(map(filler.feed, chunks)) + filler.finish()


@pytest.mark.parametrize("seed", range(4))
def test_a_stream_cut_at_any_place_equals_the_whole(seed):
    chance, changed = random.Random(seed), 0
    for _ in range(25):
        text = "".join(chance.choices(PIECES, k=chance.randint(1, 10)))
        value = {"a": [text, 1], "b": {"c": text[::2]}}
        as_json = json.dumps(value, ensure_ascii=chance.random() < 0.5)
        lookup = Values(KNOWN, LISTED)
        assert json.loads(fill_json(as_json, lambda _, v=lookup: v)) == fill_value(value, lookup)
        changed += filled(text) != text
        for whole, make in (
            (text, lambda v=lookup: Filler(v)),
            (as_json, lambda v=lookup: JsonFiller(lambda _: v)),
        ):
            expected = streamed(make(), [whole])
            assert streamed(make(), whole) == expected
            for at in range(len(whole) + 1):
                assert streamed(make(), [whole[:at], whole[at:]]) == expected
    assert changed > 5
