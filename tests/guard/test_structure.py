"""JSON, tables and SQL are still valid once masked, and a broken value keeps its token."""

import ast
import csv
import io
import json
import random
import sqlite3

import pytest

from twincore_guard import plain_spelling
from twincore_guard._spans import Span
from twincore_guard._structure import fit, values
from twincore_guard._view import normalise

RECORD = {
    "name": "陆晓岚",
    "phone": 4155550142,
    "note": 'she said "mail kai@example.com"\nthen left',
    "password": "a\"b\\c'9!",
    "ok": None,
}
MASKED = {
    "name": "<PERSON_1>",
    "phone": "<PHONE_NUMBER_1>",
    "note": 'she said "mail <EMAIL_ADDRESS_1>"\nthen left',
    "password": "<SECRET>",
    "ok": None,
}


def as_csv(rows, delimiter=","):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows(rows)
    return out.getvalue()


def from_csv(text, delimiter=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True))


def from_sql(statement):
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE log (id, body)")
    database.execute(statement)
    (row,) = database.execute("SELECT body FROM log")
    database.close()
    return row[0]


# How a text is put inside another, and taken out again.
WRAPPERS = {
    "json": (lambda text: json.dumps({"arguments": text}), lambda t: json.loads(t)["arguments"]),
    "string": (json.dumps, json.loads),
    "python": (lambda text: repr({"content": text}), lambda t: ast.literal_eval(t)["content"]),
    "csv": (lambda text: as_csv([["id", "body"], [1, text]]), lambda t: from_csv(t)[1][1]),
    "sql": (
        lambda text: "INSERT INTO log (id, body) VALUES (1, '" + text.replace("'", "''") + "');",
        from_sql,
    ),
    "fence": (
        lambda text: f"It said:\n```json\n{text}\n```\nDone.",
        lambda text: text.removeprefix("It said:\n```json\n").removesuffix("\n```\nDone."),
    ),
}


@pytest.mark.parametrize(
    "layers",
    [
        "",
        "json",
        "json json",
        "json json json json json",
        "string",
        "string string",
        "python",
        "python json",
        "json python",
        "fence",
        "json fence",
        "fence json",
        "csv",
        "sql",
        "csv json",
    ],
)
def test_json_is_masked_alike_and_stays_valid_at_every_depth(write, layers):
    text = json.dumps(RECORD)
    for layer in layers.split():
        text = WRAPPERS[layer][0](text)
    masked = inner = write(text).text
    for layer in reversed(layers.split()):
        inner = WRAPPERS[layer][1](inner)
    assert json.loads(inner) == MASKED
    assert write(masked).text == masked


@pytest.mark.parametrize(("dump", "load"), [(repr, ast.literal_eval), (ascii, ast.literal_eval)])
def test_a_python_dict_stays_one(write, dump, load):
    assert load(write(dump(RECORD)).text) == MASKED


def test_any_range_can_be_masked_without_breaking_what_holds_it():
    rng = random.Random(15)
    for _ in range(300):
        layers = rng.choices(["json", "string", "python", "csv", "sql"], k=rng.randrange(3))
        text = json.dumps({"a": ["é😀\\\n'\"", -1.5, 20], "b": {"c": "x, y"}})
        for layer in layers:
            text = WRAPPERS[layer][0](text)
        start = rng.randrange(text.index("u00e9") - 2, text.index("x, y"))
        span = Span(start, rng.randrange(start, text.index("x, y") + 4) + 1, "SECRET", 1.0)
        for (start, end, _, _), quote in reversed(fit(text, [span])):
            text = f"{text[:start]}{quote}<SECRET>{quote}{text[end:]}"
        for layer in reversed(layers):
            text = WRAPPERS[layer][1](text)
        assert json.loads(text)


def test_a_masked_number_in_nested_json_is_revealed_as_it_was(write, book):
    text = json.dumps({"arguments": json.dumps({"phone": 4155550142, "name": "陆晓岚"})})
    masked = write(text)
    assert len(masked.findings) == 2
    assert masked.reveal(book.values()).text == text


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_a_known_name_does_not_swallow_the_delimiter(write, delimiter):
    write("I'm Ingrid Solheim")
    table = as_csv([["first", "last", "plan"], ["Ingrid", "Solheim", "pro"]], delimiter)
    _, (first, last, plan) = from_csv(write(table).text, delimiter)
    assert (first[:8], last[:8], plan) == ("<PERSON_", "<PERSON_", "pro")


def test_a_metadata_key_is_read_with_its_neighbours(write):
    lamp = {"name": "Desk Lamp", "item_id": "4155550142", "price": 149.5}
    things = {"variants": {"4155550142": lamp}, "function": {"name": "get_jira_kanban"}}
    assert write(metadata=things).metadata == things
    people = {"a": {"name": "Winter Frost", "age": 40}, "b": {"name": {"last": "Page"}}}
    assert write(metadata=people).metadata == {
        "a": {"name": "<PERSON_1>", "age": 40},
        "b": {"name": {"last": "<PERSON_2>"}},
    }


@pytest.mark.parametrize(
    ("before", "plain", "broken"),
    [
        ("call ", "415-555-0142", "415-555-\r\n0142"),
        ("call ", "415-555-0142", "415-<b>555</b>-0142"),
        ("call ", "415-555-0142", "415-555-**0142**"),
        ("call ", "415 555 0142", "415 555\n0142"),
        ("call ", "4155550142", "4 1 5 5 5 5 0 1 4 2"),
        ("call ", "4155550142", "four one five, five five five, oh one four two"),
        ("我的手机是", "13800138000", "1 3 8 0 0 1 3 8 0 0 0"),
        ("姓名：", "陆晓岚", "陆 晓 岚"),
        ("call ", "415-555-0142", "415-555-<br>0142"),
        ("电话", "13800138000", "幺三八零零幺三八零零零"),
        ("mail ", "kai@example.com", "kai@\nexample.com"),
        ("mail ", "kai@example.com", "<i>kai</i>@example.com"),
        ("ask for ", "Ingrid Okafor", "Ingrid\nOkafor"),
        ("ask for ", "Ingrid Okafor", "Ingrid <b>Okafor</b>"),
    ],
)
@pytest.mark.parametrize("depth", [0, 2])
def test_a_broken_value_has_the_token_and_the_spelling_of_the_plain_one(
    write, book, before, plain, broken, depth
):
    def wrapped(value):
        text = before + value
        for _ in range(depth):
            text = json.dumps({"note": text})
        return text

    assert write(wrapped(broken)).text == write(wrapped(plain)).text
    assert [plain_spelling(each.type, each.value) for each in book.values().values()] == [
        plain,
        plain,
    ]


@pytest.mark.parametrize("value", ["CORP\\nora", "Zoë O'Neill", "a_b_c@example.com", "３号楼"])
def test_a_plain_value_is_its_own_plain_spelling(value):
    assert plain_spelling("HANDLE", value) == value


def test_text_that_only_looks_like_structure_is_read_without_error():
    rng = random.Random(15)
    marks = [*"{}[]():,;|\t\n\"'\\ -*`", "a", "12", "name", "\\u00e9", "\\U000fffff", "\r\n", "<b>"]
    marks += ["into t (a) values (", "update t set a=", "---\n", "\\ud83d", "</b>", "one ", "&#0;"]
    for _ in range(1500):
        text = "".join(rng.choices(marks, k=rng.randrange(1, 25)))
        view = normalise(text)
        assert all(0 <= v.start < v.end <= len(view.text) for v in values(text, view)), text
        fitted = [span for span, _ in fit(text, [Span(0, len(text), "SECRET", 1.0)])]
        ends = [at for span in fitted for at in span[:2]]
        assert ends == sorted(ends), text
        left = "".join(text[a:b] for a, b in zip([0, *ends[1::2]], [*ends[::2], None], strict=True))
        assert "12" not in left, text
