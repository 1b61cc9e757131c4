import json

import pytest

from twincore.interfaces.importing.files import read_rows

ROWS = [
    {"text": " 川菜\u2028好吃 ", "user_id": "007", "metadata": {"floor": 4, "tags": [None]}},
    {"text": "I row", "user_id": " u2", "pinned": False, "importance": 0.0, "readers": ["hr"]},
    {"text": "No calls", "user_id": "u3", "anchor": "constraint"},
]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


@pytest.mark.parametrize("name", ["rows.json", "rows.jsonl", "rows"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [
        LINES,
        "\r\n" + LINES.replace("\n", "\r\n\r\n"),
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2),
        json.dumps({"items": ROWS}),
    ],
    ids=["lines", "blank lines", "array", "indented", "items"],
)
def test_each_shape_gives_the_same_rows_whatever_the_name(read, content, encoding, name):
    assert read(content.encode(encoding), name) == ROWS


@pytest.mark.parametrize("indent", [None, 2])
def test_one_object(read, indent):
    assert read(json.dumps(ROWS[0], indent=indent), "a.json") == ROWS[:1]


def test_places(saved):
    assert [row.where for row in read_rows(saved("\n" + LINES, "a.jsonl"))][:2] == [
        "line 2",
        "line 3",
    ]
    assert [row.where for row in read_rows(saved(json.dumps(ROWS), "a.json"))][1] == "item 2"


def test_a_numeric_id_becomes_its_digits_and_blanks_are_absent(read):
    content = '{"Text": "a", "userId": 12345678901234567890123, "speaker": null, "kind": ""}'
    assert read(content, "a.jsonl") == [{"text": "a", "user_id": "12345678901234567890123"}]


def test_twincore_s_own_export(read, refusal):
    memory = {"id": "f0", "text": "a", "source": None, "rule": "user-write", "readers": []}
    export = {"format": "twincore-export-1", "user_id": "007", "count": 1, "memories": [memory]}
    assert read(json.dumps(export | {"holds": []}), "a.json") == [{"text": "a", "user_id": "007"}]
    for change in ({"user_id": None}, {"count": 2}, {"format": "twincore-export-2"}):
        assert f"`{next(iter(change))}`" in refusal(json.dumps(export | change), "a.json")


@pytest.mark.parametrize(
    ("content", "start", "words"),
    [
        ('{"text": "a"}\n{"text": "zzz\n', "line 2", "unterminated string"),
        ('[\n{"text": "zzz"},\n]', "line ", "comma"),
        ('// zzz\n[{"text": "a"}]', "line 1", "comment"),
        ('[{"text": "a"}]\n[{"text": "zzz"}]', "line 2", "one array"),
        ('{"text": "a"}\n"zzz"', "line 2", "must be an object"),
        ('[{"text": "a"}, {"text": "zzz", "text": "b"}]', "item 2", "twice"),
        ('[{"text": "a", "metadata": {"zzz": NaN}}]', "item 1", "NaN"),
        ('{"text": "a", "metadata": {"zzz": 1e999}}', "line 1", "infinity"),
        ('{"text": "a", "user": "zzz"}', "line 1", "If it is `user_id`"),
        ('{"text": "a", "": "zzz"}', "line 1", "no name"),
        ('{"text": "a", "user_id": 1.5}', "line 1, `user_id`", "whole number"),
        ('{"text": "a", "user_id": false}', "line 1, `user_id`", "whole number"),
        ('{"text": ["zzz"]}', "line 1, `text`", "string"),
        ('{"text": "a", "user_id": "zzz"}\n{"text": "b"}', "line 2, `user_id`", "blank"),
        ('{"user_id": "zzz", "items": [{"text": "a"}]}', "`user_id`", "into each item"),
        ("[" * 100_000, "in the file", "nested"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_named_by_place_and_cause_but_not_by_value(refusal, content, start, words):
    message = refusal(content, "a.json")
    assert message.startswith(start) and words in message
    assert "zzz" not in message
