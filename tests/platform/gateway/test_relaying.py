"""An upstream that fails or is slow, and a client or a user that goes away meanwhile."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest
from support.upstream import DONE, Raw, Says, chat_events, framed, responses_events

JSON = {"Content-Type": "application/json"}
HELLO = {"model": "m", "messages": [{"role": "user", "content": "I like green tea"}]}


def last_event(answer):
    return json.loads(answer.text.strip().rpartition("data: ")[2])


@pytest.mark.parametrize("stream", [False, True])
def test_the_upstreams_error_is_passed_on_and_nothing_is_remembered(
    gateway, post, upstream, user, stream
):
    error = {"error": {"message": "Slow down.", "type": "tokens", "code": "rate_limit_exceeded"}}
    headers = {**JSON, "Retry-After": "7", "Set-Cookie": "a=b"}
    upstream.answer = Raw([json.dumps(error).encode()], 429, headers)
    answer = post("I like tea", stream=stream)
    assert (answer.status_code, answer.json(), answer.headers["retry-after"]) == (429, error, "7")
    assert "set-cookie" not in answer.headers and gateway.texts(user) == []


@pytest.mark.parametrize(
    ("status", "text", "expected"),
    [
        (401, "Incorrect key sk-oper***", (401, "upstream_key")),
        (503, "<h1>Down</h1> sk-operator", (503, "upstream_error")),
        (302, "", (502, "upstream_failed")),
        (200, "<h1>Welcome</h1>", (502, "upstream_failed")),
    ],
)
def test_any_other_answer_becomes_an_error_without_the_key(post, upstream, status, text, expected):
    upstream.answer = Raw([text.encode()], status, {"Content-Type": "text/html"})
    answer = post("Hello")
    assert (answer.status_code, answer.json()["error"]["code"]) == expected
    assert "sk-oper" not in answer.text


@pytest.mark.parametrize(
    ("body", "events"), [(HELLO, chat_events), ({"input": "I like green tea"}, responses_events)]
)
def test_a_stream_that_breaks_off_ends_in_an_error(gateway, post, upstream, user, body, events):
    upstream.answer = Raw([*map(framed, islice(events(Says("Half of a long reply")), 5)), b"da"])
    assert last_event(post(body, stream=True))["error"]["code"] == "upstream_failed"
    assert gateway.texts(user) == ["I like green tea"]


def test_words_arrive_as_written_and_a_client_that_leaves_stops_the_upstream(
    gateway, upstream, user
):
    def endless():
        events = list(chat_events(Says("Dear <PERS"), lambda text: [text]))
        yield b"".join(map(framed, events[:3]))
        while not stop.wait(0.01):
            yield b": waiting\n\n"

    stop, upstream.answer = threading.Event(), Raw(endless())
    headers = {"Authorization": f"Bearer {gateway.plain}", "Twincore-User": user}
    body = {**HELLO, "stream": True}
    try:
        with gateway.http.stream("POST", "/v1/chat/completions", json=body, headers=headers) as got:
            assert '"Dear "' in next(line for line in got.iter_lines() if "Dear" in line)
        assert upstream.hung_up.wait(30)
        next(n for n in range(600) if gateway.texts(user) or stop.wait(0.05))
        assert gateway.texts(user) == ["I like green tea"]
    finally:
        stop.set()


def test_a_slow_upstream_holds_no_thread_and_no_erasure_up(gateway, post, upstream, user):
    """More calls wait than any lane has threads. None brings the erased user back."""
    calls, arrived, go = 4, threading.Semaphore(0), threading.Event()

    def slow(_):
        arrived.release()
        assert go.wait(120)
        return Says("To <EMAIL_ADDRESS_1>")

    gateway.memory.remember("Write to mia@example.com", user_id=user)
    upstream.answer, officer = slow, {"Authorization": f"Bearer {gateway.key('officer')}"}
    with ThreadPoolExecutor(calls) as pool:
        try:
            answers = pool.map(lambda _: post("Hi", gateway.granted), range(calls))
            assert all(arrived.acquire(timeout=120) for _ in range(calls))
            erasure = {"type": "erasure", "user_id": user}
            erased = gateway.http.post("/v1/requests", json=erasure, headers=officer)
            assert erased.json()["status"] == "completed"
            assert "model providers" in {
                one["store"] for one in erased.json()["receipt"]["remains"]
            }
        finally:
            go.set()
        for answer in answers:
            assert answer.json()["choices"][0]["message"]["content"] == "To <EMAIL_ADDRESS_1>"
            assert answer.headers["twincore-remembered"] == "false"
    assert gateway.store.keys.find_subject(gateway.service.home, user) is None


def test_a_stream_with_no_finish_reason_and_unnumbered_calls_loses_nothing(post, upstream):
    def call(arguments, **more):
        delta = {"tool_calls": [{**more, "function": {"name": "f", "arguments": arguments}}]}
        return framed({"choices": [{"delta": delta}]})

    pieces = call('["<EMAIL_AD', id="a"), call('DRESS_1>"]'), call('["<EM', id="b")
    upstream.answer = Raw([*pieces, DONE])
    lines = post("I am mia@example.com", stream=True).text.split("\n\n")[:-2]
    joined = ["", ""]
    for line in lines:
        (one,) = json.loads(line.removeprefix("data: "))["choices"][0]["delta"]["tool_calls"]
        joined[one["index"]] += one["function"]["arguments"]
    assert joined == ['["mia@example.com"]', '["<EM']
