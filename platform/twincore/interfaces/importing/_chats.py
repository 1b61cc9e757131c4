"""Turns from lists of messages, each with a `role` and its `content`, as OpenAI's API has them."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from twincore.interfaces.importing._fields import field_for, fields_for, tidy_speaker
from twincore.interfaces.importing._problem import ImportProblem

_SPEAKERS = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "bot"), "assistant"),
}
_UNSPOKEN = {"system", "developer", "tool", "function"}
_UNSPOKEN_PART = re.compile("reasoning|thinking|summary|tool")  # these too may have a `text`
_TOOL_ITEM = re.compile(r"reasoning|\w+_call(_output)?")  # in the Responses API, with no role
_OF_THE_API = {
    *("role", "content", "name", "id", "type", "status", "model", "weight", "phase", "refusal"),
    *("tool_calls", "tool_call_id", "function_call", "annotations", "audio"),
    *("reasoning", "reasoning_content"),
}
_OTHER_NAMES = {
    **dict.fromkeys(("timestamp", "time", "created", "created_at", "create_time"), "occurred_at"),
    **dict.fromkeys(("conversation_id", "thread_id", "chat_id", "session"), "session_id"),
    "user": "user_id",
}
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")

Placed = Iterator[tuple[str, dict[str, Any]]]


class Turn(dict[str, Any]):
    """What a person or an assistant said, by the fields of a write."""


class Unspoken(dict[str, Any]):
    """A message that is no turn: an instruction, a tool's call or result, or one with no text."""


def is_message(item: Any) -> bool:
    if not isinstance(item, dict) or "text" in map(field_for, item):
        return False
    return "role" in item or bool(_TOOL_ITEM.fullmatch(str(item.get("type"))))


def is_conversation(item: Any) -> bool:
    if isinstance(item, list):
        return bool(item) and is_message(item[0])
    return isinstance(item, dict) and "messages" in item and "text" not in item


def conversation(where: str, item: Any) -> Placed:
    """What stands beside `messages` and names a field holds for each of them."""
    item = {"messages": item} if isinstance(item, list) else item
    if not isinstance(item["messages"], list):
        raise ImportProblem(f"{where}, `messages`: must be a list")
    named = ((field_for(_OTHER_NAMES.get(key, key)), value) for key, value in item.items())
    shared = {"session_id": item.get("id")} | {f: v for f, v in named if f and v is not None}
    shared.pop("idempotency_key", None)
    numbered = ((f"{where}, message {n}", one) for n, one in enumerate(item["messages"], 1))
    return turns(numbered, shared)


def turns(messages: Iterable[tuple[str, Any]], shared: dict[str, Any]) -> Placed:
    """A conversation with no id is known by its opening, which stays the same as it grows."""
    records = ((where, _record(where, message, shared)) for where, message in messages)
    held, opening = [], []
    for where, record in records:
        held.append((where, record))
        opening += [record["text"]] if isinstance(record, Turn) else []
        if len(opening) == 2:
            break
    session = f"chat-{hashlib.sha256(json.dumps(opening).encode()).hexdigest()[:32]}"
    for where, record in chain(held, records):
        if isinstance(record, Turn) and record.get("session_id") in (None, ""):
            record["session_id"] = session
        yield where, record


def _record(where: str, message: Any, shared: dict[str, Any]) -> Turn | Unspoken:
    if not is_message(message):
        raise ImportProblem(f"{where}: must be an object with `role` and `content`")
    role = tidy_speaker(str(message.get("role", "tool"))).lower()
    if role in _UNSPOKEN:
        return Unspoken()
    if role not in _SPEAKERS:
        raise ImportProblem(f"{where}, `role`: must be user, assistant, system, developer or tool")
    given = {key: value for key, value in message.items() if key not in _OF_THE_API}
    fields = fields_for(where, (_OTHER_NAMES.get(key, key) for key in given), "key")
    own = {f: v for f, v in zip(fields, given.values(), strict=True) if f and v is not None}
    # Several people may share the role `user`, and then `name` tells them apart.
    speaker = (_SPEAKERS[role] == "user" and message.get("name")) or _SPEAKERS[role]
    return said(text_of(where, message.get("content")), {**shared, "speaker": speaker, **own})


def text_of(where: str, content: Any) -> str:
    """The content's text, without its pictures, files, reasoning or tool calls."""
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list) or not all(isinstance(p, str | dict) for p in content):
        raise ImportProblem(f"{where}, `content`: must be a string or a list of parts")
    texts = (
        part if isinstance(part, str) else part.get("text")
        for part in content
        if isinstance(part, str) or not _UNSPOKEN_PART.search(str(part.get("type")))
    )
    # The Assistants API puts the string under `value`.
    texts = (text.get("value") if isinstance(text, dict) else text for text in texts)
    return "\n\n".join(text for text in texts if isinstance(text, str) and text.strip())


def said(text: str, fields: dict[str, Any]) -> Turn | Unspoken:
    """Nobody can mend a pasted NUL or half an emoji in an export, so each becomes U+FFFD."""
    return Turn(fields, text=_UNSTORABLE.sub("\ufffd", text)) if text.strip() else Unspoken()
