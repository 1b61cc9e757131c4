"""However a reply is cut, into events and into bytes, the stream gives the unstreamed result."""

import json
import random
from collections import defaultdict
from itertools import chain, pairwise, zip_longest

import pytest
from support import upstream
from support.upstream import DONE, Says, framed

from twincore.interfaces.gateway.chat import ChatReply
from twincore.interfaces.gateway.events import EventReader
from twincore.interfaces.gateway.responses import ResponsesReply

VALUES = {"<PERSON_1>": 'Mia "Mimi" O\\Chen', "<PERSON_12>": "陈美", "<EMAIL_ADDRESS_1>": "m@x.org"}
WORDS = (
    *VALUES,
    *("<PERSON_2>", "<PERSON_1", "<PERSON>", "&lt;PERSON_1&gt;", "%3CEMAIL_ADDRESS_1%3E", "<", "&"),
    *(" https://x.example/?q=", " ", "\n", "\u2028", '"', "\\", "é😀", "Dear "),
)
STRUCTURED = {"type": "json_object"}


def value_at(tool, path, token, url):
    return VALUES.get(token) if url is None and (tool, path) != ("fetch", ("url",)) else None


def invent(rng):
    def text():
        return "".join(rng.choices(WORDS, k=3))

    def document():
        return json.dumps({"url": text(), "to": [text()]}, ensure_ascii=rng.random() < 0.5)

    is_json = rng.random() < 0.3
    calls = [(rng.choice(["fetch", "send"]), document()) for _ in range(rng.randrange(3))]
    request = {"response_format": STRUCTURED, "text": {"format": STRUCTURED}} if is_json else {}
    return request, Says(document() if is_json else text(), calls, text())


def cutters(says):
    """In two at every place, and at every place at once."""
    longest = max(map(len, [says.text, says.reasoning, *(call[1] for call in says.calls)]))
    yield list
    for at in range(1, longest):
        yield lambda text, at=at: [text[:at], text[at:]]


def relayed(reply, data, rng):
    cuts = [0, *sorted(rng.sample(range(1, len(data)), 8)), len(data)]
    reader, client = EventReader(), EventReader()
    events = [event for a, b in pairwise(cuts) for event in reader.feed(data[a:b])]
    sent = b"".join(out.encode() for event in events for out in reply.take(event))
    return [event.data for event in client.feed(sent)]


def chat_texts(message):
    calls = [call["function"]["arguments"] for call in message.get("tool_calls", [])]
    return {
        "content": message["content"],
        "reasoning_content": message["reasoning_content"],
    } | dict(enumerate(calls))


@pytest.mark.parametrize("seed", range(6))
def test_a_chat_stream_equals_the_whole_reply_for_each_choice(seed):
    rng = random.Random(seed)
    (request, first), (_, second) = invent(rng), invent(rng)
    expected = []
    for says in (first, second):
        ChatReply(request, value_at).whole(whole := upstream.chat_whole(says))
        expected.append(chat_texts(whole["choices"][0]["message"]))
    for cut in cutters(first):
        both = zip_longest(
            *(upstream.chat_events(s, cut, n) for n, s in enumerate([first, second]))
        )
        data = b"".join(map(framed, filter(None, chain(*both)))) + DONE
        reply, got = ChatReply(request, value_at), [defaultdict(str), defaultdict(str)]
        *chunks, done = relayed(reply, data, rng)
        for choice in (choice for chunk in chunks for choice in chunk["choices"]):
            texts, delta = got[choice["index"]], choice["delta"]
            for name in ("content", "reasoning_content"):
                texts[name] += delta.get(name, "")
            for call in delta.get("tool_calls", []):
                texts[call["index"]] += call["function"]["arguments"]
        assert (got, done, "".join(reply.said)) == (expected, "[DONE]", first.text)
        assert chunks[-1]["usage"] == upstream.CHAT_USAGE


def item_text(item):
    return item.get("arguments") or (item.get("content") or item["summary"])[0]["text"]


@pytest.mark.parametrize("seed", range(6))
def test_a_responses_stream_equals_the_whole_reply_in_each_of_its_tellings(seed):
    rng = random.Random(seed)
    request, says = invent(rng)
    ResponsesReply(request, value_at).whole(whole := upstream.responses_whole(says))
    expected = dict(enumerate(map(item_text, whole["output"])))
    for cut in cutters(says):
        data = b"".join(map(framed, upstream.responses_events(says, cut)))
        reply, got = ResponsesReply(request, value_at), defaultdict(str)
        events = relayed(reply, data, rng)
        for event in events:
            if event["type"].endswith(".delta"):
                got[event["output_index"]] += event["delta"]
            elif event["type"].endswith(".done"):
                told = event.get("part", event)
                text = item_text(event["item"]) if "item" in event else None
                assert (text or told.get("text") or told["arguments"]) == got[event["output_index"]]
        assert (got, events[-1]["response"], "".join(reply.said)) == (expected, whole, says.text)
        assert [event["sequence_number"] for event in events] == list(range(len(events)))


def test_the_whole_reply_is_filled_as_its_place_needs():
    arguments = '{"url": "<PERSON_1>", "to": "<PERSON_1>"}'
    whole = upstream.chat_whole(Says("Dear <PERSON_1>, <PERSON_1", [("fetch", arguments)], "…"))
    ChatReply({}, value_at).whole(whole)
    texts = chat_texts(whole["choices"][0]["message"])
    assert texts["content"] == f"Dear {VALUES['<PERSON_1>']}, <PERSON_1"
    assert json.loads(texts[0]) == {"url": "<PERSON_1>", "to": VALUES["<PERSON_1>"]}


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_events_are_read_alike_wherever_their_bytes_are_cut(end):
    lines = ["\ufeff: ping", "", "event: e", 'data: {"a":', 'data:"é\u2028"}', "", "data: [DONE]"]
    data = end.join(lines).encode()
    for at in range(1, len(data)):
        reader = EventReader()
        events = [*reader.feed(data[:at]), *reader.feed(data[at:]), *reader.finish()]
        assert [(event.name, event.data) for event in events] == [
            (None, None),
            ("e", {"a": "é\u2028"}),
            (None, "[DONE]"),
        ]
