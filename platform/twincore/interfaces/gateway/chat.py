"""A reply of Chat Completions."""

from collections import defaultdict
from collections.abc import Iterator

from twincore.interfaces.gateway.events import Event
from twincore.interfaces.gateway.reply import AnyFiller, Json, Reply, ValueAt, fill, objects

_TEXTS = ("content", "refusal", "reasoning", "reasoning_content")
_CALLS = {"function": "arguments", "custom": "input"}
# A text of one choice: the tool call that it is in, if any, then the keys that lead to it.
_Place = tuple[int | None, str | None, str]


class ChatReply(Reply):
    def __init__(self, request: Json, value_at: ValueAt) -> None:
        super().__init__(request, value_at)
        self._open: dict[int, dict[_Place, AnyFiller]] = defaultdict(dict)
        self._names: dict[tuple[int, int | None], str] = defaultdict(str)
        self._latest: dict[int, int] = defaultdict(lambda: -1)
        self._envelope: Json = {}

    def whole(self, body: Json) -> None:
        for number, choice in enumerate(objects(body.get("choices"))):
            for message in objects(choice.get("message")):
                for holder, place in self._texts(number, message, streamed=False):
                    fill(holder, place[2], self._filler(number, place))
                for part in objects(message.get("content")):
                    self.said += [part["text"]] if not number and _is_text(part) else []
                    fill(part, "text", self._filler(number, (None, None, "content")))
        self.is_whole = True

    def take(self, event: Event) -> list[Event]:
        if self.is_last(event):
            self.is_whole |= "error" not in self._envelope
            return [*self.flush(), event]
        if not isinstance(chunk := event.data, dict):
            return [event]
        self._envelope = chunk
        for choice in objects(chunk.get("choices")):
            number = _index(choice) or 0
            for delta in objects(choice.get("delta")):
                for holder, place in self._texts(number, delta, streamed=True):
                    if place not in (fillers := self._open[number]):
                        fillers[place] = self._filler(number, place)
                    holder[place[2]] = fillers[place].feed(holder[place[2]])
            if choice.get("finish_reason"):
                choice["delta"] = self._close(number, next(iter(objects(choice.get("delta"))), {}))
                self.is_whole |= number == 0 and choice["finish_reason"] != "error"
        return [event]

    def is_last(self, event: Event) -> bool:
        return event.data == "[DONE]"

    def flush(self) -> list[Event]:
        deltas = {number: self._close(number, {}) for number in list(self._open)}
        choices = [{"index": n, "delta": d, "finish_reason": None} for n, d in deltas.items() if d]
        same = {
            k: v for k, v in self._envelope.items() if k in ("id", "object", "created", "model")
        }
        return [Event({**same, "choices": choices})] if choices else []

    def failure(self, error: Json) -> Event:
        return Event({"error": error})

    def _texts(
        self, number: int, message: Json, *, streamed: bool
    ) -> Iterator[tuple[Json, _Place]]:
        if number == 0 and isinstance(message.get("content"), str):
            self.said.append(message["content"])
        found: list[tuple[Json, _Place]] = [(message, (None, None, field)) for field in _TEXTS]
        older = objects(message.get("function_call"))
        found += [(one, (None, "function_call", "arguments")) for one in older]
        for position, call in enumerate(objects(message.get("tool_calls"))):
            at = self._number_of(number, call) if streamed else position
            for kind, field in _CALLS.items():
                found += [(one, (at, kind, field)) for one in objects(call.get(kind))]
        for holder, place in found:
            name, known = holder.get("name"), self._names[number, place[0]]
            # A name may come in pieces, or again with each piece of the arguments.
            if place[1] and isinstance(name, str) and name != known:
                self._names[number, place[0]] += name
            if isinstance(holder.get(place[2]), str):
                yield holder, place

    def _number_of(self, number: int, call: Json) -> int:
        """Where an upstream numbers no calls, an id begins the next one."""
        if (index := _index(call)) is None:
            index = call["index"] = max(0, self._latest[number] + bool(call.get("id")))
        self._latest[number] = index
        return index

    def _filler(self, number: int, place: _Place) -> AnyFiller:
        call, kind, field = place
        if kind == "custom":
            return self._prose(self._names[number, call])
        if kind:
            return self._arguments(lambda: self._names[number, call])
        return self._answer(self._request.get("response_format") if field == "content" else None)

    def _close(self, number: int, delta: Json) -> Json:
        for (call, kind, field), filler in self._open.pop(number, {}).items():
            if not (rest := filler.finish()):
                continue
            if call is not None:
                more = {"index": call, kind: {field: rest}}
                delta["tool_calls"] = [*objects(delta.get("tool_calls")), more]
            else:
                holder = delta if kind is None else delta.setdefault(kind, {})
                holder[field] = (holder.get(field) or "") + rest
        return delta


def _index(holder: Json) -> int | None:
    return index if isinstance(index := holder.get("index"), int) else None


def _is_text(part: Json) -> bool:
    return part.get("type") == "text" and isinstance(part.get("text"), str)
