"""What `Twincore.connect` does when the network misbehaves, through a relay to a real server."""

import socket
import threading
from contextlib import ExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.deployment import Deployment, http, refused

from twincore import Forbidden, Invalid, RateLimited, Twincore, Unauthorized, Unavailable
from twincore.interfaces.client import remote


class Relay(BaseHTTPRequestHandler):
    """Meets each request with the server's next `fault`, and then passes requests on."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen += 1
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, tuple):
            return self.reply(*fault, b"<html>a proxy</html>")
        answer = self.server.real.request(
            self.command, self.path, content=body, headers=dict(self.headers)
        )
        if fault == "late":
            self.server.ended.wait()
        elif fault != "lost":
            self.reply(answer.status_code, {}, answer.content)

    do_GET = do_POST = do_PATCH = do_DELETE = relay

    def reply(self, status, headers, content):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with closing(Deployment(tmp_path_factory.mktemp("client"))) as site, site.serving() as url:
        site.runtime.warm()
        yield site, url, site.key("agent")


@pytest.fixture
def pauses(monkeypatch):
    class Time(list):
        sleep = list.append

        def monotonic(self):
            return sum(self)

    monkeypatch.setattr(remote, "time", Time())
    return remote.time


@pytest.fixture
def through(served, pauses):
    _, url, key = served

    @contextmanager
    def connect(*faults, **options):
        with ExitStack() as stack:
            relay = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Relay))
            relay.real, relay.faults, relay.seen = stack.enter_context(http(url)), [*faults], 0
            relay.ended = threading.Event()
            threading.Thread(target=relay.serve_forever, args=(0.01,)).start()
            stack.callback(relay.shutdown)
            stack.callback(relay.ended.set)
            address = f"http://127.0.0.1:{relay.server_port}"
            yield stack.enter_context(Twincore.connect(address, key, **options)), relay

    return connect


def test_a_write_whose_answer_is_lost_is_stored_once(served, through):
    with through("lost", (502, {})) as (memory, relay):
        assert memory.remember("I row", user_id="lost").repeated
        assert relay.seen == 3
    with through("lost") as (memory, _):
        memory.remember_many({"text": "I swim", "user_id": "lost"} for _ in range(2))
    assert served[0].texts("lost") == ["I row", "I swim", "I swim"]


def test_a_late_answer_is_a_timeout(through):
    with through("late", timeout=0.3, retries=0) as (memory, _), refused("timeout"):
        memory.list(user_id="late")


def test_a_change_that_may_have_happened_is_not_sent_again(served, through):
    written = served[0].memory.remember("I row", user_id="once")
    with through("lost") as (memory, relay):
        with pytest.raises(Unavailable):
            memory.update(written.id, "I sail")
        assert (relay.seen, memory.get(written.id).version) == (1, 2)


def test_retries_end_and_their_pauses_grow(through, pauses):
    with through(*[(503, {})] * 9, retries=3) as (memory, relay), pytest.raises(Unavailable):
        memory.recall("anything", user_id="u")
    assert (relay.seen, len(pauses)) == (4, 3)
    assert pauses[0] < pauses[2]


def test_a_rate_limit_is_waited_out_unless_it_is_long(through, pauses):
    faults = (429, {"Retry-After": "2"}), None, (429, {"Retry-After": "600"})
    with through(*faults) as (memory, _):
        assert (len(memory.list(user_id="u")), pauses) == (0, [2])
        with pytest.raises(RateLimited) as caught:
            memory.list(user_id="u")
    assert (caught.value.retry_after, pauses) == (600, [2])


@pytest.mark.parametrize("status", [200, 308, 404, 500])
def test_another_servers_answer_is_never_taken_for_twincores(through, status):
    with through((status, {}), retries=0) as (memory, _), pytest.raises(Unavailable) as caught:
        memory.delete("abc")
    assert caught.value.code == "bad_answer"


def test_refusals_keep_their_type_and_are_not_retried(served, through):
    with through() as (memory, relay), pytest.raises(Forbidden) as caught:
        memory.erase("u")
    assert (caught.value.code, relay.seen) == ("role_required", 1)
    with Twincore.connect(served[1], "twc_unknown") as memory, pytest.raises(Unauthorized):
        memory.list()


def test_anything_is_retried_while_nothing_connects(pauses):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        memory = Twincore.connect(f"http://127.0.0.1:{deaf.getsockname()[1]}", "twc_k")
        with refused("unreachable"):
            memory.delete("abc")
    memory.close()
    with refused("closed"):
        memory.list()
    assert len(pauses) == 2


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"url": None}, "TWINCORE_URL"),
        ({"url": "127.0.0.1:8750"}, "url"),
        ({"url": "http://me:zzz@127.0.0.1"}, "password"),
        ({"timeout": 0}, "timeout"),
        ({"timeout": "5"}, "timeout"),
        ({"retries": -1}, "retries"),
    ],
)
def test_a_wrong_setting_is_refused_at_once(given, cause):
    with pytest.raises(Invalid, match=cause) as caught:
        Twincore.connect(**{"url": "http://127.0.0.1", "key": "twc_k", **given})
    assert "zzz" not in str(caught.value)
