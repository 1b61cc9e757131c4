"""What happens to a request while it uploads, and while it waits for its turn."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx
import pytest
from support.cluster import Process, listens, wait_until
from support.deployment import Deployment, http, refused

from twincore import Unavailable
from twincore.engine import admission
from twincore.interfaces.api import payloads
from twincore.interfaces.client import remote
from twincore.operations import dispatch
from twincore.operations.context import blocks
from twincore.operations.jobs import queue
from twincore.schemas import routes
from twincore_guard import Guard

WRITE = {"user_id": "mia", "text": "I row"}
CALL = {"name": "remember", "arguments": {"text": "I row"}}
TOOL_CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": CALL}
BODIES = {
    "small": ("/v1/memories", json.dumps(WRITE)),
    "large": ("/v1/memories", json.dumps(WRITE) + " " * 70_000),
    "chunked": ("/v1/memories", json.dumps(WRITE)),
    "mcp": ("/mcp", json.dumps(TOOL_CALL)),
}


@contextmanager
def upload(url, key, kind):
    """A write with all but its last byte sent. `finish` sends that."""
    path, body = BODIES[kind]
    headers = {
        "Authorization": f"Bearer {key}",
        "Twincore-User": "mia",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "Content-Length": len(body),
    }
    if kind == "chunked":
        del headers["Content-Length"]
        headers["Transfer-Encoding"], body = "chunked", f"{len(body):x}\r\n{body}\r\n0\r\n\r\n"
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=20)) as connection:
        connection.request("POST", path, body[:-1], headers)
        connection.finish = lambda: connection.send(body[-1:].encode())
        yield connection


@pytest.fixture
def pool():
    with ThreadPoolExecutor(4) as pool:
        yield pool


@pytest.fixture
def unbound(monkeypatch):
    """A write that has been read stops short of being bound to its user, until `go_on` is set."""
    call, gate = dispatch.call, SimpleNamespace(reached=threading.Event(), go_on=threading.Event())

    def slow(service, caller, route, *rest, **more):
        if route is routes.WRITE:
            gate.reached.set()
            gate.go_on.wait(20)
        return call(service, caller, route, *rest, **more)

    monkeypatch.setattr(dispatch, "call", slow)
    return gate


@pytest.fixture
def scanned(monkeypatch):
    scan, texts = Guard.scan, []

    def counted(guard, contents):
        texts.extend(content.text for content in contents)
        return scan(guard, contents)

    monkeypatch.setattr(Guard, "scan", counted)
    return texts


@contextmanager
def models_taken(site):
    """Every turn at the models is taken, as in a flood. Gives the list of those who wait."""
    turns = site.service.admission.short.models
    with ExitStack() as stack:
        while turns._free:
            turns.take(None)
            stack.callback(turns.give_back)
        yield turns._waiting


@pytest.mark.parametrize("kind", ["large", "chunked", "mcp"])
def test_an_erasure_waits_for_a_write_that_is_being_read(site, pool, unbound, monkeypatch, kind):
    read, reading = payloads.read_body, threading.Event()

    def told(*arguments, **options):
        reading.set()
        return read(*arguments, **options)

    monkeypatch.setattr(payloads, "AWAITED_SECONDS", 60)
    monkeypatch.setattr(payloads, "read_body", told)
    officer, erasure = site.key("officer"), {"type": "erasure", "user_id": "mia"}
    with site.serving() as url, upload(url, site.key("agent"), kind) as write:
        assert reading.wait(20)
        erasing = pool.submit(http(url, officer).post, "/v1/requests", json=erasure)
        with pytest.raises(TimeoutError):
            erasing.result(0.5)
        write.finish()
        unbound.go_on.set()
        assert erasing.result().json()["status"] == "completed"
        assert write.getresponse().status in (200, 201, 409)
    assert site.texts("mia") == []


def test_a_slow_upload_holds_up_no_erasure_until_it_is_whole(site, pool, unbound, monkeypatch):
    monkeypatch.setattr(payloads, "AWAITED_SECONDS", 0.05)
    with site.serving() as url, upload(url, site.key("agent"), "large") as write:
        wait_until(site.service.admission.long.by_key.total, "a place")
        assert pool.submit(site.memory.erase, "mia").result(20).status == "no_data"
        write.finish()
        assert unbound.reached.wait(20)
        # Not through the port that the write came in on, as with the operator's socket.
        erasing = pool.submit(site.memory.erase, "mia")
        with pytest.raises(TimeoutError):
            erasing.result(0.5)
        unbound.go_on.set()
        assert erasing.result().status == "completed"
        write.getresponse()
    assert site.texts("mia") == []


def test_a_stalled_upload_is_given_up(site, monkeypatch):
    monkeypatch.setattr(payloads, "STALL_SECONDS", 0.1)
    key = site.key("agent")
    with site.serving() as url:
        for kind in BODIES:
            with upload(url, key, kind) as write:
                answer = write.getresponse()
                assert (answer.status, json.load(answer)["code"]) == (422, "upload_stalled")
                assert site.service.admission.long.by_key.total() == 0


def test_a_key_without_the_role_is_refused_before_its_body_takes_a_place(site):
    with site.serving() as url, upload(url, site.key("reviewer"), "large") as write:
        assert json.load(write.getresponse())["code"] == "role_required"
    assert [entry.action for entry in site.memory.trail(action="refuse")]


@pytest.mark.both_modes
def test_a_queued_write_is_refused_unscanned_without_its_turn(site, pool, scanned):
    with models_taken(site) as waiting:
        mine = pool.submit(site.memory.remember, "I row", user_id="mia")
        other = pool.submit(site.memory.remember, "I sail", user_id="noor")
        wait_until(lambda: len(waiting) == 2, "the writes")
        site.memory.erase("mia")
        with refused("erased"):
            mine.result(20)
    assert other.result().indexed
    assert "I row" not in scanned and "I sail" in scanned


@pytest.mark.slow
def test_a_write_erased_by_another_process_is_not_scanned(cluster, tmp_path, pool, scanned):
    server = cluster.new_server()
    with (
        closing(Deployment(tmp_path, server=server)) as one,
        closing(Deployment(tmp_path, one.clock, server=server)) as other,
    ):
        with models_taken(one) as waiting:
            writing = pool.submit(one.memory.remember, "I row", user_id="mia")
            wait_until(lambda: waiting, "the write")
            other.memory.erase("mia")
        with refused("erased"):
            writing.result()
    assert "I row" not in scanned


def test_a_request_that_waits_for_an_edit_lock_lets_another_run(site, pool, monkeypatch):
    site.memory.remember("I row", user_id="mia")
    monkeypatch.setattr(admission, "_RUNNING_FOR_A_KEY", 1)
    mia = site.store.keys.find_subject(site.service.home, "mia")
    queued, waits = blocks.edits.queued, threading.Event()
    with queued(site.service, mia.id, "blocks"):
        monkeypatch.setattr(blocks.edits, "queued", lambda *names: waits.set() or queued(*names))
        editing = pool.submit(site.memory.set_block, "notes", "Rows.", user_id="mia")
        assert waits.wait(20)
        assert pool.submit(site.memory.remember, "I sail", user_id="noor").result(20).indexed
        assert not editing.done()
    assert editing.result().text == "Rows."


def test_a_short_reason_does_not_queue_behind_a_flood(site, pool, scanned):
    site.memory.remember("I row", user_id="mia")
    with models_taken(site):
        holding = pool.submit(site.call, routes.HOLD, user_id="mia", reason="a dispute")
        assert holding.result(20).reason == "a dispute"
        table = site.memory.rules().table + "# changed\n"
        assert pool.submit(site.memory.propose, table, "a comment").result(20).status == "open"
    assert "a comment" in scanned


@pytest.mark.parametrize(
    ("refusals", "retries", "code", "sent"),
    [(9, 2, None, 10), (99, 2, "overloaded", 11), (99, 0, "overloaded", 1)],
)
def test_overload_is_waited_out_until_the_timeout(monkeypatch, refusals, retries, code, sent):
    pauses, requests = [], []

    def answer(request):
        requests.append(request)
        if len(requests) > refusals:
            return httpx.Response(204)
        problem = {"code": "overloaded", "detail": "Try again."}
        return httpx.Response(429, json=problem, headers={"Retry-After": "3"})

    clock = SimpleNamespace(sleep=pauses.append, monotonic=lambda: sum(pauses))
    monkeypatch.setattr(remote, "time", clock)
    client = httpx.Client(base_url="http://mock", transport=httpx.MockTransport(answer), timeout=30)
    with refused(code) if code else ExitStack():
        remote.Remote(client, retries).call(routes.DELETE, {"id": "abc"})
    assert (len(requests), pauses) == (sent, [3] * (sent - 1))


@pytest.mark.slow
def test_a_broker_that_dies_during_the_ping_is_reported(tmp_path, monkeypatch):
    from kombu.pidbox import Mailbox

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    broker, collect = Process(command, tmp_path / "log", lambda: listens(port)), Mailbox._collect

    def dying(*arguments, **options):
        broker.stop()
        return collect(*arguments, **options)

    monkeypatch.setattr(Mailbox, "_collect", dying)
    server = SimpleNamespace(broker_url=f"redis://127.0.0.1:{port}/0", broker_ca=None)
    settings = SimpleNamespace(server=server)
    with ExitStack() as stack, pytest.raises(Unavailable, match="broker"):
        stack.callback(broker.start().stop)
        broker.wait()
        queue.count_workers(settings)
