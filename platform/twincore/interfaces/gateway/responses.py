"""A reply of the Responses API. Its stream gives each text in pieces, and then again whole."""

from itertools import count

from twincore.interfaces.gateway.events import Event
from twincore.interfaces.gateway.reply import AnyFiller, Json, Reply, ValueAt, fill, objects

# Each kind of text, by its name in an event's type, and the field that holds it whole.
_FIELDS = {
    "output_text": "text",
    "refusal": "refusal",
    "reasoning_text": "text",
    "reasoning_summary_text": "text",
    "function_call_arguments": "arguments",
    "custom_tool_call_input": "input",
}
_PARTS = {"summary_text": "reasoning_summary_text"}
_CALLS = {"function_call": "function_call_arguments", "custom_tool_call": "custom_tool_call_input"}
_LAST = ("response.completed", "response.incomplete", "response.failed")
# A response repeats these from its request, so it would show them masked.
_ECHOED = ("instructions", "metadata", "user", "safety_identifier", "prompt_cache_key", "tools")


class ResponsesReply(Reply):
    def __init__(self, request: Json, value_at: ValueAt) -> None:
        super().__init__(request, value_at)
        # For each item, its open texts: a filler, and the last event that fed it.
        self._open: dict[str, dict[str, tuple[AnyFiller, Event]]] = {}
        self._names: dict[str, str] = {}
        self._numbers = count()

    def whole(self, body: Json) -> None:
        self._response(body)
        self.is_whole = body.get("status") not in ("failed", "cancelled")

    def take(self, event: Event) -> list[Event]:
        if not isinstance(data := event.data, dict):
            return [event]
        kind, _, step = str(data.get("type")).removeprefix("response.").rpartition(".")
        item = str(data.get("output_index", data.get("item_id")))
        held = []
        if self.is_last(event):
            held, self.is_whole = self._close_all(), data["type"] != "response.failed"
        elif step == "done" and kind != "output_text.annotation":
            held = self._close(item, None if kind == "output_item" else _part_of(data))
        if kind in _FIELDS and step == "delta" and isinstance(data.get("delta"), str):
            texts, part = self._open.setdefault(item, {}), _part_of(data)
            filler = texts[part][0] if part in texts else self._filler(kind, self._names.get(item))
            texts[part] = filler, event
            self.said += [data["delta"]] if kind == "output_text" else []
            data["delta"] = filler.feed(data["delta"])
        elif kind in _FIELDS:
            fill(data, _FIELDS[kind], self._filler(kind, self._names.get(item)))
        for one in objects(data.get("item")):
            self._names[item] = _name_of(one)
            self._item(one)
        for one in objects(data.get("part")):
            self._part(one)
        for one in objects(data.get("response")):
            self._response(one)
        return self._numbered([*held, event])

    def is_last(self, event: Event) -> bool:
        return isinstance(event.data, dict) and event.data.get("type") in _LAST

    def flush(self) -> list[Event]:
        return self._numbered(self._close_all())

    def failure(self, error: Json) -> Event:
        data = {**error, "type": "error", "error": error, "sequence_number": next(self._numbers)}
        return Event(data, "error")

    def _response(self, response: Json) -> None:
        items = objects(response.get("output"))
        parts = [part for item in items for part in objects(item.get("content"))]
        if said := [str(part.get("text")) for part in parts if part.get("type") == "output_text"]:
            self.said = ["\n\n".join(said)]
        for item in items:
            self._item(item)
        fill(response, "output_text", self._filler("output_text", None))
        response |= {k: self._request[k] for k in _ECHOED if response.get(k) and k in self._request}

    def _item(self, item: Json) -> None:
        if kind := _CALLS.get(str(item.get("type"))):
            fill(item, _FIELDS[kind], self._filler(kind, _name_of(item)))
        for part in (*objects(item.get("content")), *objects(item.get("summary"))):
            self._part(part)

    def _part(self, part: Json) -> None:
        kind = _PARTS.get(given := str(part.get("type")), given)
        if kind in _FIELDS:
            fill(part, _FIELDS[kind], self._filler(kind, None))

    def _filler(self, kind: str, tool: str | None) -> AnyFiller:
        if kind == "function_call_arguments":
            return self._arguments(lambda: tool or "")
        if kind == "custom_tool_call_input":
            return self._prose(tool or "")
        forms = [one.get("format") for one in objects(self._request.get("text"))]
        return self._answer(forms[0] if forms and kind == "output_text" else None)

    def _close(self, item: str, part: str | None) -> list[Event]:
        texts, events = self._open.get(item, {}), []
        for filler, last in [texts.pop(one) for one in list(texts) if part in (None, one)]:
            if (rest := filler.finish()) and isinstance(last.data, dict):
                no_repeats: Json = {"logprobs": []} if "logprobs" in last.data else {}
                events.append(Event({**last.data, **no_repeats, "delta": rest}, last.name))
        return events

    def _close_all(self) -> list[Event]:
        return [event for item in self._open for event in self._close(item, None)]

    def _numbered(self, events: list[Event]) -> list[Event]:
        for event in events:
            if isinstance(event.data, dict) and "sequence_number" in event.data:
                event.data["sequence_number"] = next(self._numbers)
        return events


def _part_of(data: Json) -> str:
    return f"{data.get('content_index')} {data.get('summary_index')}"


def _name_of(item: Json) -> str:
    """Two namespaces may each have a tool of one name."""
    return ".".join(str(item[key]) for key in ("namespace", "name") if item.get(key))
