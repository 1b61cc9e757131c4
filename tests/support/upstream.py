"""A model on loopback that records what it is sent, and answers in OpenAI's two formats."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CHAT_USAGE = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
USAGE = {
    "input_tokens": 7,
    "output_tokens": 3,
    "total_tokens": 10,
    "input_tokens_details": {"cached_tokens": 0},
    "output_tokens_details": {"reasoning_tokens": 0},
}
SEALED = "gAAAAABo" + "x7Kq2Lm9Zp4Rt8Vw" * 4
_ENVELOPE = {"id": "chatcmpl-1", "created": 1, "model": "m"}


def in_threes(text):
    return [text[at : at + 3] for at in range(0, len(text), 3)]


@dataclass
class Says:
    """`calls` are pairs of a tool's name and its arguments, as JSON text."""

    text: str = ""
    calls: list = field(default_factory=list)
    reasoning: str = ""


@dataclass
class Raw:
    """`chunks` are bytes, and may come from a generator that waits."""

    chunks: object
    status: int = 200
    headers: dict = field(default_factory=lambda: {"Content-Type": "text/event-stream"})


def _call(number, name, arguments):
    function = {"name": name, "arguments": arguments}
    return {"id": f"call_9fK2mQx7Lp4Zr8Tv1Wb{number}", "type": "function", "function": function}


def chat_whole(says):
    message = {"role": "assistant", "content": says.text or None}
    if says.calls:
        message["tool_calls"] = [_call(n, *call) for n, call in enumerate(says.calls)]
    if says.reasoning:
        message["reasoning_content"] = says.reasoning
    choice = {"index": 0, "message": message, "finish_reason": _reason(says)}
    return {**_ENVELOPE, "object": "chat.completion", "choices": [choice], "usage": CHAT_USAGE}


def _reason(says):
    return "tool_calls" if says.calls else "stop"


def chat_events(says, cut=in_threes, index=0):
    envelope = {**_ENVELOPE, "object": "chat.completion.chunk"}

    def chunk(reason=None, **delta):
        return {**envelope, "choices": [{"index": index, "delta": delta, "finish_reason": reason}]}

    yield chunk(role="assistant")
    yield from (chunk(reasoning_content=piece) for piece in cut(says.reasoning))
    yield from (chunk(content=piece) for piece in cut(says.text))
    for n, (name, arguments) in enumerate(says.calls):
        yield chunk(tool_calls=[{"index": n, **_call(n, name, "")}])
        for piece in cut(arguments):
            yield chunk(tool_calls=[{"index": n, "function": {"arguments": piece}}])
    yield chunk(_reason(says))
    yield {**envelope, "choices": [], "usage": CHAT_USAGE}


def responses_whole(says, request=None):
    output = []
    if says.reasoning:
        summary = [{"type": "summary_text", "text": says.reasoning}]
        output += [
            {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": SEALED}
        ]
    if says.text:
        content = [{"type": "output_text", "text": says.text, "annotations": []}]
        output += [{"type": "message", "id": "msg_1", "role": "assistant", "content": content}]
    for n, call in enumerate(says.calls):
        made = _call(n, *call)
        output += [
            {"type": "function_call", "id": f"fc_{n}", "call_id": made["id"], **made["function"]}
        ]
    return {
        **{"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "usage": USAGE},
        **{"status": "completed", "parallel_tool_calls": True, "tool_choice": "auto", "tools": []},
        "instructions": (request or {}).get("instructions"),
        "output": [{**item, "status": "completed"} for item in output],
    }


def responses_events(says, cut=in_threes, request=None):
    whole = responses_whole(says, request)

    def events():
        yield "created", {"response": {**whole, "status": "in_progress", "output": []}}
        for n, item in enumerate(whole["output"]):
            at = {"item_id": item["id"], "output_index": n}
            name = next(name for name in ("arguments", "content", "summary") if name in item)
            yield "output_item.added", {**at, "item": {**item, name: item[name][:0]}}
            if name == "arguments":
                for piece in cut(item[name]):
                    yield "function_call_arguments.delta", {**at, "delta": piece}
                yield "function_call_arguments.done", {**at, name: item[name]}
            else:
                (part,), at = item[name], {**at, f"{name}_index": 0}
                box, text = "content_part", "output_text"
                if name == "summary":
                    box, text = "reasoning_summary_part", "reasoning_summary_text"
                yield f"{box}.added", {**at, "part": {**part, "text": ""}}
                for piece in cut(part["text"]):
                    yield f"{text}.delta", {**at, "delta": piece, "logprobs": []}
                yield f"{text}.done", {**at, "text": part["text"], "logprobs": []}
                yield f"{box}.done", {**at, "part": part}
            yield "output_item.done", {"output_index": n, "item": item}
        yield "completed", {"response": whole}

    for number, (kind, data) in enumerate(events()):
        yield {"type": f"response.{kind}", "sequence_number": number, **data}


def framed(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


DONE = b"data: [DONE]\n\n"


@dataclass
class Got:
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def items(self):
        return self.body.get("messages") or self.body["input"]

    def token(self, type):
        return re.search(rf"<{type}_\d+>", self.text)[0]


class Upstream:
    """`answer` is a `Says` or a `Raw`, or makes one from a `Got`."""

    def __init__(self):
        self.got, self.answer, self.hung_up = [], Says("Noted."), threading.Event()

    def raw(self, got):
        says = self.answer(got) if callable(self.answer) else self.answer
        if isinstance(says, Raw):
            return says
        is_chat = "messages" in got.body
        if not got.body.get("stream"):
            whole = chat_whole(says) if is_chat else responses_whole(says, got.body)
            return Raw([json.dumps(whole).encode()], headers={"Content-Type": "application/json"})
        events = chat_events(says) if is_chat else responses_events(says, request=got.body)
        return Raw([*map(framed, events), *[DONE] * is_chat])


@contextmanager
def recording_upstream():
    upstream = Upstream()

    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            got = Got(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
            upstream.got.append(got)
            raw = upstream.raw(got)
            with suppress(ConnectionError):
                self.send_response(raw.status)
                for name, value in raw.headers.items():
                    self.send_header(name, value)
                self.end_headers()
                for chunk in raw.chunks:
                    self.wfile.write(chunk)
                return
            upstream.hung_up.set()

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        upstream.name = f"127.0.0.1:{server.server_port}"
        upstream.url = f"http://{upstream.name}/v1"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield upstream
        finally:
            server.shutdown()
