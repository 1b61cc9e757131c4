"""Turns from lists of messages, each with a `role` and its `content`, as OpenAI's API has them."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from twincore.interfaces.importing._fields import (
    field_for,
    fields_for,
    may_name_a_user,
    tidy_speaker,
)
from twincore.interfaces.importing._problem import ImportProblem
from twincore.schemas.memories import UNNAMED_SESSION

_SPEAKERS = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "bot"), "assistant"),
}
_UNSPOKEN = {"system", "developer", "tool", "function"}
_UNSPOKEN_PART = re.compile("reasoning|thinking|summary|tool")  # these too may have a `text`
# In the Responses API, these have no role.
_TOOL_ITEM = re.compile(
    r"reasoning|compaction\w*|mcp_\w+|program|item_reference|\w+_(call|output|tools)"
)
_OF_THE_API = {
    *("role", "content", "name", "id", "type", "status", "model", "weight", "phase", "refusal"),
    *("tool_calls", "tool_call_id", "function_call", "annotations", "audio"),
    *("reasoning", "reasoning_content", "content_parts", "object", "attachments"),
    *("assistant_id", "run_id", "completed_at", "incomplete_at", "incomplete_details"),
}
_OTHER_NAMES = {
    **dict.fromkeys(("timestamp", "time", "created", "created_at", "create_time"), "occurred_at"),
    **dict.fromkeys(("conversation_id", "thread_id", "chat_id", "session"), "session_id"),
    "user": "user_id",
}
_OPENING_TURNS = 2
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
    # In a request to the Responses API, `text` is the format of the answer.
    if not isinstance(item, dict) or isinstance(item.get("text"), str):
        return False
    return "messages" in item or isinstance(item.get("input"), list) or item.get("object") == "list"


class Conversations:
    """Those of one file. In a log of requests, each sends the turns before it again."""

    def __init__(self) -> None:
        self._sessions: dict[bytes, Any] = {}  # by a digest of all the turns

    def read(self, where: str, item: Any) -> Placed:
        """Its messages, but for those with which an earlier conversation has ended."""
        records = list(_messages(where, item))
        spoken = [(at, one) for at, (_, one) in enumerate(records) if isinstance(one, Turn)]
        so_far, resent, session = hashlib.sha256(), 0, None
        for number, (at, turn) in enumerate(spoken, 1):
            words = [turn.get(field) for field in ("user_id", "session_id", "speaker", "text")]
            so_far.update(json.dumps(words).encode())
            # The very same words with a time may be another day's conversation.
            may_be_resent = number < len(spoken) or turn.get("occurred_at") is None
            if may_be_resent and so_far.digest() in self._sessions:
                resent, session = at + 1, self._sessions[so_far.digest()]
                if number <= _OPENING_TURNS:  # many conversations may start with one greeting
                    del self._sessions[so_far.digest()]
        yield from _in_session(iter(records[resent:]), session)
        if spoken:
            self._sessions[so_far.digest()] = session or spoken[-1][1]["session_id"]


def turns(messages: Iterable[tuple[str, Any]]) -> Placed:
    """Messages that stand in no conversation's list."""
    return _in_session((where, _record(where, message, {})) for where, message in messages)


def _messages(where: str, item: Any) -> Placed:
    """What stands beside the list and names a field holds for each message."""
    item = {"messages": item} if isinstance(item, list) else item
    name = "messages" if "messages" in item else "input"
    if name not in item:
        raise ImportProblem(
            f"{where}: this is one page of a list from OpenAI's API, which may be newest first: "
            "save the `data` of all its pages as one list, oldest first"
        )
    if not isinstance(item[name], list):
        raise ImportProblem(f"{where}, `{name}`: must be a list")
    keys = [_OTHER_NAMES.get(key, key) for key in item]
    named = zip(map(field_for, keys), item.values(), strict=True)
    shared = {"session_id": item.get("id")} | {f: v for f, v in named if f and v is not None}
    shared.pop("idempotency_key", None)
    # The rest are a request's settings. Were a user's id among them, --user would join two people.
    if "user_id" not in shared:
        fields_for(where, filter(may_name_a_user, keys), "key")
    for number, message in enumerate(item[name], 1):
        place = f"{where}, message {number}"
        yield place, _record(place, message, shared)


def _in_session(records: Placed, session: str | None = None) -> Placed:
    """A conversation with no id is known by its opening, which stays the same as it grows."""
    held, opening = [], []
    for where, record in records:
        held.append((where, record))
        opening += [(record["text"], record.get("occurred_at"))] if isinstance(record, Turn) else []
        if len(opening) == _OPENING_TURNS:
            break
    session = session or UNNAMED_SESSION + hashlib.sha256(json.dumps(opening).encode()).hexdigest()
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
    given = {k: v for k, v in message.items() if k not in _OF_THE_API and v is not None}
    fields = fields_for(where, (_OTHER_NAMES.get(key, key) for key in given), "key")
    own = {f: v for f, v in zip(fields, given.values(), strict=True) if f}
    # Several people may share the role `user`, and then `name` tells them apart.
    speaker = (_SPEAKERS[role] == "user" and message.get("name")) or _SPEAKERS[role]
    content = message.get("content") or message.get("content_parts")
    return said(text_of(where, content), {**shared, "speaker": speaker, **own})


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
