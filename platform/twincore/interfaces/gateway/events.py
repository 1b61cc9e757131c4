"""Server-sent events, as the HTML standard defines them. It does no I/O."""

import json
import re
from dataclasses import dataclass
from typing import Any

_LINE_END = re.compile(rb"\r\n|\n|\r")


@dataclass(frozen=True)
class Event:
    """`data` is parsed if it is a JSON object. With None, the event only keeps the line open."""

    data: dict[str, Any] | str | None
    name: str | None = None

    def encode(self) -> bytes:
        if self.data is None:
            return b": keep-alive\n\n"
        text = self.data if isinstance(self.data, str) else json.dumps(self.data)
        lines = [f"event: {self.name}"] if self.name else []
        return "\n".join([*lines, *(f"data: {one}" for one in text.split("\n")), "", ""]).encode()


class EventReader:
    def __init__(self) -> None:
        self._line = bytearray()
        self._after_return = False
        self._name: str | None = None
        self._data: list[str] = []

    def feed(self, chunk: bytes) -> list[Event]:
        rest = chunk.removeprefix(b"\n") if self._after_return else chunk
        self._after_return = chunk.endswith(b"\r")
        *ended, begun = _LINE_END.split(rest)
        events = []
        for piece in ended:
            line, self._line = self._line + piece, bytearray()
            events += self._read(line.decode("utf-8-sig", errors="replace"))
        self._line += begun
        return events

    def finish(self) -> list[Event]:
        """Some servers leave out the last blank line. An event that was cut short is dropped."""
        last = self.feed(b"\n\n\n")
        return [event for event in last if isinstance(event.data, dict) or event.data == "[DONE]"]

    def _read(self, line: str) -> list[Event]:
        field, _, value = line.partition(":")
        if field == "data":
            self._data.append(value.removeprefix(" "))
        elif field == "event":
            self._name = value.strip()
        elif not field and line:
            return [Event(None)]
        elif not line:
            data, name, self._data, self._name = self._data, self._name, [], None
            return [Event(parsed("\n".join(data)) or "\n".join(data), name)] if data else []
        return []


def parsed(text: str | bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
