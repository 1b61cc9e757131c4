"""Credentials, TLS, timeouts and retries, through doors that the tests put before the servers."""

import logging
import socket
import ssl
import threading
import traceback
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import httpx
import pytest
from support.certificates import certificate

from twincore.errors import SetupError
from twincore.storage.cores import CoreError
from twincore.storage.cores.endpoint import Endpoint

pytestmark = pytest.mark.slow

SECRET = "root:open-sesame"
QUOTED = "row of Mia Chen"


@dataclass
class Door:
    """Asks for TLS and the secret, and answers with `faults` before it lets calls through."""

    faults: list = field(default_factory=list)
    calls: int = 0

    def judge(self, has_secret):
        self.calls += 1
        return "stranger" if not has_secret else self.faults.pop(0) if self.faults else None


@contextmanager
def qdrant_door(door, url, pem):
    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            match door.judge(self.headers.get("api-key") == SECRET):
                case None:
                    answer = onward.request(self.command, self.path, content=body)
                case "queued":
                    answer = httpx.Response(200, json={"result": {"status": "wait_timeout"}})
                case fault:
                    status = {"stranger": 401, "busy": 503, "invalid": 400}[fault]
                    answer = httpx.Response(status, json={"status": {"error": QUOTED}})
            self.send_response(answer.status_code)
            self.send_header("Content-Length", str(len(answer.content)))
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_PUT = do_POST = do_DELETE = forward

        def log_message(self, *_):
            pass

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with (
        httpx.Client(base_url=url, trust_env=False, timeout=60) as onward,
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
    ):
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextmanager
def milvus_door(door, url, pem):
    codes = {
        "stranger": grpc.StatusCode.UNAUTHENTICATED,
        "busy": grpc.StatusCode.UNAVAILABLE,
        "invalid": grpc.StatusCode.INVALID_ARGUMENT,
    }

    class Handler(grpc.GenericRpcHandler):
        def service(self, call):
            def forward(request, context):
                token = dict(call.invocation_metadata).get("authorization")
                if fault := door.judge(token == b64encode(SECRET.encode()).decode()):
                    context.abort(codes[fault], QUOTED)
                try:
                    return onward.unary_unary(call.method)(request)
                except grpc.RpcError as error:
                    context.abort(error.code(), error.details())

            return grpc.unary_unary_rpc_method_handler(forward)

    direct = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    with (
        grpc.insecure_channel(url.removeprefix("http://"), direct) as onward,
        ThreadPoolExecutor(2) as pool,
    ):
        server = grpc.server(pool, [Handler()])
        credentials = grpc.ssl_server_credentials([(pem.read_bytes(), pem.read_bytes())])
        port = server.add_secure_port("127.0.0.1:0", credentials)
        server.start()
        try:
            yield port
        finally:
            server.stop(0).wait()


@pytest.fixture(params=["qdrant-server", "milvus-server"])
def kind(request):
    return request.param


@pytest.fixture
def door():
    return Door()


@pytest.fixture
def connect(kind, door, collection, tmp_path):
    adapter, behind = collection(kind, local=True)
    pem = certificate(tmp_path / "door.pem")
    opening = qdrant_door if kind == "qdrant-server" else milvus_door
    with ExitStack() as stack:
        port = stack.enter_context(opening(door, behind.url, pem))
        endpoint = replace(behind, url=f"https://127.0.0.1:{port}", secret=SECRET, ca_file=pem)
        yield lambda **changes: stack.enter_context(
            closing(adapter(replace(endpoint, **changes), 32))
        )


def test_the_secret_and_a_trusted_certificate_let_a_core_in(connect, point):
    core = connect()
    core.put([point("a")])
    assert core.nearest("ann", point("a").vector, 1).ids.tolist() == [point("a").id]


@pytest.mark.parametrize("secret", [None, "root:wrong-guess"])
def test_a_wrong_secret_is_named_and_tried_once(connect, door, secret):
    with pytest.raises(CoreError, match="refused the") as caught:
        connect(secret=secret).ping()
    assert "wrong-guess" not in str(caught.value)
    assert door.calls == 1


def test_an_untrusted_server_is_never_sent_the_secret(connect, door, tmp_path):
    for ca_file in (None, certificate(tmp_path / "other.pem")):
        with pytest.raises(CoreError, match="certificate is not trusted"):
            connect(ca_file=ca_file).ping()
    assert door.calls == 0


def test_a_ca_file_that_is_no_certificate_is_named(connect, tmp_path):
    (tmp_path / "notes.txt").write_text("not a certificate")
    with pytest.raises(SetupError, match="PEM"):
        connect(ca_file=tmp_path / "notes.txt")


def test_a_passing_fault_is_retried(connect, door, point):
    core = connect()
    core.ping()
    door.faults = ["busy"]
    core.put([point("a")])
    assert (door.faults, core.versions(["a"])) == ([], {"a": 1})


def test_retries_are_bounded(connect, door, point):
    core = connect()
    core.ping()
    door.faults, door.calls = ["busy"] * 100, 0
    with pytest.raises(CoreError):
        core.put([point("a")])
    # pymilvus follows each refusal with one attempt to reconnect.
    assert 3 <= door.calls <= 6


@pytest.mark.parametrize("kind", ["qdrant-server"])
def test_a_deletion_that_is_only_queued_is_sent_again(connect, door, point):
    core = connect()
    core.put([point("a")])
    door.faults = ["queued"]
    core.remove("ann", ["a"])
    assert list(core.inventory()) == []


def test_the_servers_words_reach_no_error_or_log(connect, door, point, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("pymilvus"), "propagate", True)
    caplog.set_level(logging.DEBUG)
    core = connect()
    core.ping()
    door.faults, door.calls = ["invalid"], 0
    with pytest.raises(CoreError, match="could not store points") as caught:
        core.put([point("a")])
    told = "".join(traceback.format_exception(caught.value)) + caplog.text
    assert door.calls == 1
    assert QUOTED not in told
    assert SECRET not in told


def test_a_silent_server_times_out(kind, collection):
    adapter, endpoint = collection(kind, local=True)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        core = adapter(replace(endpoint, url=url, timeout_seconds=0.2), 32)
        with closing(core), pytest.raises(CoreError, match="did not answer in time"):
            core.ping()


def test_a_proxy_in_the_environment_is_not_used(connect, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in ("https_proxy", "grpc_proxy", "all_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY", "no_grpc_proxy"):
            monkeypatch.delenv(name, raising=False)
        assert connect().watermark == -1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"url": "qdrant:6333"}, "must look like"),
        ({"url": "./milvus.db"}, "must look like"),
        ({"url": "http://host:hunter2"}, "must look like"),
        ({"url": "http://host/?key=hunter2"}, "must look like"),
        ({"url": "http://root:hunter2@host"}, "must not be in the URL"),
        ({"name": "a/b"}, "letters, digits"),
        ({"secret": "hunter2\n"}, "printable ASCII"),
        ({"url": "http://host", "ca_file": __file__}, "not https"),
        ({"ca_file": "missing.pem"}, "no CA file"),
        ({"timeout_seconds": 0}, "positive"),
    ],
)
def test_a_bad_endpoint_names_the_cause_and_no_secret(fields, cause):
    with pytest.raises(SetupError, match=cause) as caught:
        Endpoint(**{"url": "https://host:1", **fields})
    assert "hunter2" not in str(caught.value)


def test_an_endpoint_does_not_print_its_secret():
    assert "hunter2" not in repr(Endpoint("https://host", secret="hunter2"))
