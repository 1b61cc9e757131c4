"""What the two APIs' replies have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

from twincore.engine.filling import Filler, JsonFiller
from twincore.interfaces.gateway.events import Event

Json = dict[str, Any]
AnyFiller = Filler | JsonFiller
# Given the tool, the keys above, the token and the URL that it is in: its value, or None.
ValueAt = Callable[[str | None, tuple[str, ...], str, str | None], str | None]


class Reply(ABC):
    """Fills one reply, whole or event by event. What it does not know of, it passes on."""

    def __init__(self, request: Json, value_at: ValueAt) -> None:
        self._request, self._value_at = request, value_at
        # The first choice's text, as the model wrote it.
        self.said: list[str] = []
        self.is_whole = False

    @abstractmethod
    def whole(self, body: Json) -> None:
        """Fill an answer that was not streamed, in place."""

    @abstractmethod
    def take(self, event: Event) -> list[Event]:
        """What to send on for one of the upstream's events."""

    @abstractmethod
    def is_last(self, event: Event) -> bool: ...

    @abstractmethod
    def flush(self) -> list[Event]:
        """What has been held back, now that no more will come."""

    @abstractmethod
    def failure(self, error: Json) -> Event: ...

    def _prose(self, tool: str | None = None) -> AnyFiller:
        return Filler(partial(self._value_at, tool, ()))

    def _answer(self, form: object) -> AnyFiller:
        """For the model's answer, in the format that was asked for."""
        if isinstance(form, dict) and form.get("type") in ("json_schema", "json_object"):
            return JsonFiller(lambda _: partial(self._value_at, None, ()))
        return self._prose()

    def _arguments(self, tool: Callable[[], str]) -> AnyFiller:
        return JsonFiller(lambda path: partial(self._value_at, tool(), path))


def fill(holder: Json, field: str, filler: AnyFiller) -> None:
    if isinstance(text := holder.get(field), str):
        holder[field] = filler.feed(text) + filler.finish()


def objects(value: object) -> list[Json]:
    """Upstreams differ, so a part that has another shape is left as it is."""
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)]
