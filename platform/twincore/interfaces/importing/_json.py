"""Records from JSON and JSON Lines."""

import json
import math
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from twincore.interfaces.importing import _chat_exports, _chats, _mem0
from twincore.interfaces.importing._fields import FIELDS, fields_for
from twincore.interfaces.importing._problem import ImportProblem, list_at, shown
from twincore.interfaces.importing._text import MAX_ROW_CHARACTERS
from twincore.schemas import strict_json

EXPORT_FORMAT = "twincore-export-1"

Records = Iterator[tuple[str, dict[str, Any]]]


def is_a_row(line: str) -> bool:
    """Whether a file that starts with this line is JSON Lines, and not one document."""
    try:
        value = json.loads(line) if line.startswith("{") else None
    except (ValueError, RecursionError):
        return False
    # A script may write one user's results, or one conversation, on each line.
    if _mem0.is_collection(value) or _is_conversation(value):
        return len(line) <= MAX_ROW_CHARACTERS
    return isinstance(value, dict) and not _is_wrapper(value)


def line_values(lines: Iterator[str]) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield f"line {number}", _parse(line.rstrip(), number)


def line_records(lines: Iterator[str]) -> Records:
    return _all_records(line_values(lines))


def document_records(text: str) -> Records:
    document = _parse(text, None)
    if isinstance(document, dict) and _is_conversation(document):
        items = [document]
    elif isinstance(document, dict) and _is_wrapper(document):
        items = _exported(document) if "format" in document else list_at(document, "items")
    elif _mem0.is_collection(document):
        items = _mem0.items_of(document)
    else:
        items = document if isinstance(document, list) else [document]
    yield from _all_records((f"item {number}", item) for number, item in enumerate(items, 1))


def _is_conversation(value: Any) -> bool:
    is_chat = _chats.is_conversation(value) or _chat_exports.is_conversation(value)
    return is_chat and not _mem0.is_memory(value)  # which may have any other key


def _is_message(placed: tuple[str, Any]) -> bool:
    return _chats.is_message(placed[1]) and not _mem0.is_memory(placed[1])


def _all_records(values: Iterable[tuple[str, Any]]) -> Records:
    chats = _chats.Conversations()
    for are_messages, run in groupby(values, _is_message):
        if are_messages:
            yield from _chats.turns(run)
        else:
            yield from (record for where, value in run for record in _records(where, value, chats))


def _records(where: str, value: Any, chats: _chats.Conversations) -> Records:
    if _mem0.is_collection(value):
        for number, item in enumerate(_mem0.items_of(value), 1):
            place = f"{where}, memory {number}"
            yield place, _record(place, item)
    elif not _is_conversation(value):
        yield where, _record(where, value)
    elif _chat_exports.is_conversation(value):
        yield from _chat_exports.conversation(where, value)
    else:
        yield from chats.read(where, value)


def _is_wrapper(value: dict[str, Any]) -> bool:
    return "items" in value or ("format" in value and "text" not in value)


def _parse(text: str, line: int | None) -> Any:
    try:
        return strict_json.loads(text, shown)
    except json.JSONDecodeError as error:
        where = f"line {line or error.lineno}, character {error.colno}"
        raise ImportProblem(f"{where}: not valid JSON: {_syntax_cause(error)}") from None
    except strict_json.BadJson as cause:
        raise ImportProblem(f"{f'line {line}' if line else _faulty_item(text)}: {cause}") from None


def _syntax_cause(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos : error.pos + 3]
    if rest.startswith(("//", "/*", "#", "```")):
        return "remove this comment or code fence"
    if before.endswith(",") and rest.startswith(("]", "}")):
        return "remove the comma before this bracket"
    if rest.startswith(("'", "“")):
        return "strings need straight double quotes"
    if error.msg == "Extra data":
        return "more follows a complete value: use one array, or one object on each line"
    return error.msg.removesuffix(" at").removesuffix(" starting").lower()


def _faulty_item(text: str) -> str:
    """The parser's hooks know no position, so read again with objects left as pairs."""
    try:
        document = json.loads(text, object_pairs_hook=tuple)
        if isinstance(document, tuple):
            lists = map(dict(document).get, ("items", "memories", "results"))
            document = next(filter(None, lists), None)
        for number, item in enumerate(document if isinstance(document, list) else [], 1):
            if not _is_sound(item):
                return f"item {number}"
    except (ValueError, RecursionError):
        pass  # the fault is still reported, with no place
    return "in the file"


def _is_sound(value: Any) -> bool:
    if isinstance(value, tuple):
        return len(dict(value)) == len(value) and all(_is_sound(part) for _, part in value)
    if isinstance(value, list):
        return all(map(_is_sound, value))
    return not isinstance(value, float) or math.isfinite(value)


def _exported(document: dict[str, Any]) -> list[Any]:
    if document["format"] != EXPORT_FORMAT:
        raise ImportProblem(f"`format` is not {EXPORT_FORMAT}, the export that this release reads")
    user_id = document.get("user_id")
    if user_id is None or not str(user_id).strip():
        raise ImportProblem("the export has no `user_id`: add one, so that it stays user memory")
    memories = list_at(document, "memories", beside=document)
    if document.get("count", len(memories)) != len(memories):
        raise ImportProblem("the export's `count` is not the number of its `memories`: correct it")
    return [
        {key: value for key, value in memory.items() if key in FIELDS} | {"user_id": user_id}
        if isinstance(memory, dict)
        else memory
        for memory in memories
    ]


def _record(where: str, item: Any) -> dict[str, Any]:
    if not isinstance(item, dict):
        raise ImportProblem(f'{where}: must be an object, such as {{"text": "…", "user_id": "…"}}')
    if _mem0.is_memory(item):
        return _mem0.Memory(item)
    fields = [field for field in fields_for(where, item, "key") if field]
    if len(fields) != len(item):
        raise ImportProblem(f"{where}: a key has no name: name it, or remove it")
    return dict(zip(fields, item.values(), strict=True))
