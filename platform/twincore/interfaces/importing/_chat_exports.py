"""Turns from ChatGPT's and Claude's exports. Only the branch that was last on screen is read."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from twincore.interfaces.importing._chats import Placed, Turn, Unspoken, said, text_of
from twincore.interfaces.importing._problem import ImportProblem

# A long history from ChatGPT comes as conversations-000.json, conversations-001.json and so on.
FILE_NAME = re.compile(r"conversations(-\d+)?\.json")

# ChatGPT puts citations and widgets between private-use characters, and once between 【 and 】.
_WITH_A_LABEL = re.compile(
    '\ue200(?:\\w*entity\ue202\\["[^"]*", ?"((?:[^"\\\\]|\\\\.)*)"'
    "|(?:url|link_title|video)\ue202([^\ue201\ue202]*))[^\ue200\ue201]*\ue201"
)
_MARKUP = re.compile(
    " ?\ue200[^\ue200\ue201]*\ue201|【[^【】†]{0,40}†[^【】]{0,200}】|[\ue200-\ue206]"
)
_HIDDEN = ("is_visually_hidden_from_conversation", "is_thinking_preamble_message")
_PLACEHOLDER = re.compile(
    r"(```\n)?This block is not supported on your current device yet\.(\n```)?"
)
# Claude's older answers hold their reasoning, and the tags around an artifact, in the text.
_INLINE = re.compile(
    r"<antThinking>(?:[^<]++|<(?!/?antThinking>))*+</antThinking>\s*|</?antArtifact\b[^<>]*>"
)


def files_in(folder: Path) -> list[Path]:
    """The conversations of an export that was unpacked here, if one was."""
    found = []
    for path in sorted(folder.iterdir()):
        if FILE_NAME.fullmatch(path.name) and path.is_file():
            with path.open("rb") as file:
                found += [path] if re.search(b'"(mapping|chat_messages)"', file.read(2**20)) else []
    return found


def is_conversation(item: Any) -> bool:
    return isinstance(item, dict) and ("mapping" in item or "chat_messages" in item)


def conversation(where: str, item: dict[str, Any]) -> Placed:
    product, read = ("ChatGPT", _chatgpt) if "mapping" in item else ("Claude", _claude)
    try:
        for number, record in enumerate(read(where, item), 1):
            yield f"{where}, message {number}", record
    except (LookupError, TypeError, AttributeError):
        raise ImportProblem(
            f"{where}: this conversation is not as {product} exports it: export it again"
        ) from None


def _branch(parents: Mapping[str, str | None], last: str | None) -> list[str]:
    seen: dict[str, None] = {}
    while last is not None and last in parents and last not in seen:
        seen[last] = None
        last = parents[last]
    return list(reversed(seen))


def _chatgpt(where: str, chat: dict[str, Any]) -> Iterator[Turn | Unspoken]:
    messages = {name: node.get("message") or {} for name, node in chat["mapping"].items()}
    parents = {name: node.get("parent") for name, node in chat["mapping"].items()}
    if (last := chat.get("current_node")) not in parents:
        inner = set(parents.values())
        leaves = [name for name in reversed(parents) if name not in inner]
        last = max(leaves, key=lambda name: messages[name].get("create_time") or 0, default=None)
    time = chat.get("create_time")
    session = chat.get("conversation_id") or chat.get("id") or f"chatgpt-{chat['create_time']}"
    for message in filter(None, map(messages.get, _branch(parents, last))):
        time = message.get("create_time") or time
        role, content = message["author"]["role"], message.get("content") or {}
        if (
            chat.get("is_do_not_remember")
            or role not in ("user", "assistant")
            or message.get("recipient") not in (None, "all")
            or content.get("content_type") not in ("text", "multimodal_text")
            or any(map((message.get("metadata") or {}).get, _HIDDEN))
        ):
            yield Unspoken()
            continue
        # A part is a string, or an object: speech with its `text`, or a picture with none.
        text = text_of(where, [part for part in content.get("parts") or [] if part])
        if role == "assistant":
            text = _MARKUP.sub("", _WITH_A_LABEL.sub(lambda found: found[1] or found[2], text))
        yield said(text, {"speaker": role, "session_id": session, "occurred_at": time})


def _claude(where: str, chat: dict[str, Any]) -> Iterator[Turn | Unspoken]:
    messages = chat["chat_messages"]
    # Older exports do not link their messages, and have them in order.
    parents = {one.get("uuid"): one.get("parent_message_uuid") for one in messages}
    if any(parent and parent in parents for parent in parents.values()):
        by_id = {one["uuid"]: one for one in messages}
        if (last := chat.get("current_leaf_message_uuid")) not in by_id:
            inner = set(parents.values())
            leaves = [name for name in reversed(by_id) if name not in inner]
            last = max(leaves, key=lambda name: by_id[name].get("created_at") or "", default=None)
        messages = [by_id[name] for name in _branch(parents, last)]
    for message in messages:
        # `text` repeats the parts, but with the reasoning and with a notice for each tool call.
        text = text_of(where, message.get("content") or message.get("text"))
        speaker = {"human": "user", "assistant": "assistant"}.get(message["sender"])
        text = _INLINE.sub("", text) if speaker == "assistant" else text
        time = message.get("created_at") or chat.get("created_at")
        fields = {"speaker": speaker, "session_id": chat["uuid"], "occurred_at": time}
        yield said(_PLACEHOLDER.sub("", text).strip() if speaker else "", fields)
