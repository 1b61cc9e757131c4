"""A line of a context, and how stored data is quoted in it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from twincore.engine import tokens

_SPEAKER_TOKENS = 20
# Separators that JSON leaves as they are, though a reader would start a new line at them.
_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


@dataclass(frozen=True)
class Line:
    """`lead` is the service's own wording, or already quoted. `text` is stored data."""

    kind: str
    ids: list[str]
    lead: str
    text: str
    source: str | None = None
    # Set for a passage, which is quoted whole or else from here: the sentence that matches best.
    gist: Callable[[], str] | None = None
    is_part: bool = False

    @property
    def size(self) -> int:
        return len(self.text.encode())

    def is_longer_than(self, limit: int) -> bool:
        return tokens.cut(self.text, limit) != self.text


@dataclass(frozen=True)
class Outline:
    """What is known of a line without its text: the lead, the bytes, and the fewest tokens."""

    lead: str
    size: int
    least_tokens: int


@dataclass
class Deferred:
    """A line whose lead and text come from `open`, if they are needed."""

    kind: str
    ids: list[str]
    open: Callable[[], tuple[str, str]]
    outline: Outline | None = None
    source = gist = None
    is_part = False

    @cached_property
    def _line(self) -> Line:
        return Line(self.kind, self.ids, *self.open())

    @property
    def lead(self) -> str:
        return (self.outline or self._line).lead

    @property
    def text(self) -> str:
        return self._line.text

    @property
    def size(self) -> int:
        return (self.outline or self._line).size

    def is_longer_than(self, limit: int) -> bool:
        known = self.outline is not None and self.outline.least_tokens > limit
        return known or self._line.is_longer_than(limit)


AnyLine = Line | Deferred


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).translate(_BREAKS)


def said_by(speaker: object, metadata: Mapping[str, Any]) -> str:
    """Quoted apart from the text, so that a user cannot write a turn for the assistant."""
    speaker = speaker or metadata.get("role")
    is_named = speaker and isinstance(speaker, str)
    return f"{quoted(tokens.clip(str(speaker), _SPEAKER_TOKENS))}: " if is_named else ""
