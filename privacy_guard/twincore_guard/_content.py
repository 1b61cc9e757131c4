"""What a caller sends, and the one walk over every string in it."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from dataclasses import field as default
from typing import Any, NamedTuple

from twincore_guard._errors import GuardError
from twincore_guard._labels import labels, numbers_a_thing

Path = tuple[str | int, ...]
# What a leaf costs beyond its bytes, in bytes of English prose (benchmarks/guard_scaling.py).
# A string may need a pass of the name finder. A number needs only the patterns.
_STRING_BYTES = 64
_NUMBER_BYTES = 4


@dataclass(frozen=True, repr=False)
class Content:
    """The parts of a write or a query that hold a caller's own words. `metadata` is JSON."""

    text: str
    speaker: str | None = None
    source: str | None = None
    metadata: dict[str, Any] = default(default_factory=dict)

    def parts(self) -> list["Leaf"]:
        return leaves(self)

    def unread(self) -> list["Leaf"]:
        """What a scan has to read."""
        return self.parts()


class Leaf(NamedTuple):
    """A string, a number or a key."""

    value: str | int | float
    # The field, then the rewritten keys and the list positions. A key has its object's path.
    path: Path
    # The nearest key that says what a value is, read with its neighbours.
    label: str = ""
    # For a key: its object, as rewritten so far.
    siblings: dict[str, Any] | None = None
    # For an answer in a conversation: the labels of what the question asked for.
    asked: tuple[str, ...] = ()


def step(key: str) -> str:
    """A key as part of a path. Every span stores its path, so a long key goes by its hash."""
    return key if len(key) < 64 else hashlib.sha256(key.encode(errors="replace")).hexdigest()


def rewrite(content: Content, change: Callable[[Leaf], Any]) -> Content:
    """Replace each leaf, always in the same order."""

    def walk(value: object, path: Path, label: str) -> Any:
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, str | int | float):
            return change(Leaf(value, path, label))
        if isinstance(value, list | tuple):
            return [walk(item, (*path, at), label) for at, item in enumerate(value)]
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            changed: dict[str, Any] = {}
            meanings = labels(list(value), label)
            for (key, item), meaning in zip(value.items(), meanings, strict=True):
                new_key = change(Leaf(key, path, _label_of_key(key, item), changed))
                changed[new_key] = walk(item, (*path, step(new_key)), meaning)
            return changed
        raise GuardError(f"{path[0]} holds something that is not JSON.")

    # The speaker comes first, so that a new user's own name gets the first token.
    speaker = walk(content.speaker, ("speaker",), "")
    text = walk(content.text, ("text",), "")
    source = walk(content.source, ("source",), "")
    return Content(text, speaker, source, walk(content.metadata, ("metadata",), ""))


def _label_of_key(key: str, item: object) -> str:
    """A catalogue lists each thing under its own id, as in {"57": {"item_id": "57"}}."""
    members = item.items() if isinstance(item, dict) and key.isdecimal() else ()
    ids = (name for name, value in members if value == key and isinstance(name, str))
    return next((name for name in labels(list(ids)) if numbers_a_thing(name, key)), "")


def leaves(content: Content) -> list[Leaf]:
    found: list[Leaf] = []

    def note(leaf: Leaf) -> object:
        found.append(leaf)
        return leaf.value

    rewrite(content, note)
    return found


def cost(content: Content) -> int:
    """The work of scanning a content, as bytes of plain text. It runs no model."""
    return sum(
        len(f"{leaf.label}{leaf.value}".encode(errors="replace"))
        + (_STRING_BYTES if isinstance(leaf.value, str) else _NUMBER_BYTES)
        for leaf in content.unread()
    )
