"""Read a conversation, in either API's form: what is new in it, and where memory goes."""

import json
from collections.abc import Iterator
from typing import Any

from twincore.operations.gateway.wording import role_of

Items = list[dict[str, Any]]

# It names no token, since a model may repeat an example.
ABOUT_TOKENS = (
    "Personal details here are replaced by placeholders: a type and a number in angle brackets. "
    "Each stands for one real value, which is put back before anyone reads your reply or a tool "
    "runs. Write a placeholder exactly as given, brackets included, wherever you would write the "
    "value, in tool arguments too. Do not invent placeholders or remark on them. "
    "In prose, put a space after a URL."
)
_LONGEST_TURN = 20


def text_of(item: dict[str, Any]) -> str:
    return "\n".join(_texts(item))


def _texts(item: dict[str, Any]) -> list[str]:
    content = item.get("content") or ""
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in content if isinstance(part.get("text"), str)]


def exchanges(items: Items) -> list[tuple[str, str]]:
    """Each text of the user's, after the reply that came last before it."""
    pairs, reply = [], ""
    for item in items:
        if item.get("role") == "assistant":
            reply = text_of(item) or reply
        elif role_of(item) == "user" and reply:
            pairs += [(reply, text) for text in _texts(item)]
    return pairs


def latest_turn(items: Items) -> range:
    """The places of the user's last messages in a row. It is empty if there is none."""
    roles = [role_of(item) for item in items]
    if "user" not in roles:
        return range(0)
    start = stop = len(roles) - roles[::-1].index("user")
    while start and roles[start - 1] == "user" and stop - start < _LONGEST_TURN:
        start -= 1
    return range(start, stop)


def new_messages(items: Items) -> Iterator[tuple[int, str]]:
    """The place of each message that has had no answer yet, and what tells it from any other."""
    turn = latest_turn(items)
    if all(role_of(item) != "tool" for item in items[turn.stop :]):
        for at in turn:
            if text_of(items[at]).strip():
                yield at, identity(items[: at + 1])


def identity(items: Items) -> str:
    """The same for a request that is sent again, even if its system prompt tells the time."""
    return json.dumps([item for item in items if role_of(item) != "developer"], sort_keys=True)


def has_history(items: Items) -> bool:
    return any(role_of(item) == "assistant" for item in items[: latest_turn(items).start])


def add_memory(items: Items, text: str, *, inline: bool) -> None:
    """Just before the latest turn, so that a provider's cache still holds all that is above."""
    turn = latest_turn(items)
    if not (inline and turn):
        # With no turn, it must still not come between a call and its result.
        leading = next((n for n, one in enumerate(items) if role_of(one) != "developer"), 0)
        items.insert(turn.start if turn else leading, {"role": "system", "content": text})
        return
    message = items[turn.start]
    message["content"] = f"{text}\n\n{text_of(message)}"
