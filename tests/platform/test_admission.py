"""Work that waits for the models is bounded, passed by short work, and dropped when unwanted."""

import json
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import filelock
import pytest
from support.cluster import wait_until
from support.deployment import http

import twincore_encoders
from twincore import Twincore
from twincore.schemas.fields import MAX_TEXT_BYTES
from twincore_guard import Content, Guard, cost

LARGEST = ("We spoke about the rowing club and its new boats. " * 11000)[:MAX_TEXT_BYTES]


@pytest.fixture
def stuck(monkeypatch):
    """Long scans take for ever, or until `release` is set. `scanning` has their sizes."""
    scan = Guard.scan

    def endless(guard, contents):
        if (size := sum(map(cost, contents))) > 9000:
            endless.scanning.append(size)
            try:
                while not endless.release.wait(0.01):
                    twincore_encoders.pause()
            finally:
                endless.scanning.remove(size)
        return scan(guard, contents)

    endless.scanning, endless.release = [], threading.Event()
    monkeypatch.setattr(Guard, "scan", endless)
    return endless


def send(url, key, body, *, path="/v1/memories", whole=True):
    """A connection with a request on it. Closing it hangs up."""
    at, content = urlsplit(url), json.dumps(body).encode()
    connection = socket.create_connection((at.hostname, at.port), timeout=60)
    head = f"POST {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {key}\r\n"
    head += "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
    connection.sendall(f"{head}Content-Length: {len(content)}\r\n\r\n".encode())
    if whole:
        connection.sendall(content)
    return connection


def waiting(site):
    return site.service.admission.long.by_key.total()


@pytest.mark.both_modes
def test_a_flood_is_bounded_passed_and_dropped_when_its_client_goes(site, stuck):
    flooder, other, officer = site.key("agent"), site.key("agent", name="b"), site.key("officer")
    site.memory.remember("I row", user_id="mia")
    write = {"user_id": "flood", "text": LARGEST}
    with site.serving() as url, ExitStack() as flood:
        for count in (1, 2, 3):
            flood.enter_context(send(url, flooder, write))
            wait_until(lambda: waiting(site) >= count * MAX_TEXT_BYTES, "a place")  # noqa: B023
        with send(url, flooder, write, whole=False) as excess:
            answer = excess.recv(4096).decode().lower()
        assert " 429 " in answer and "retry-after: " in answer
        assert http(url, flooder).post("/v1/memories", json=write).json()["code"] == "overloaded"

        for key in (other, flooder):
            with Twincore.connect(url, key, retries=0) as memory:
                memory.remember("I sail", user_id="noor")
                assert memory.recall("row", user_id="mia")[0].text == "I row"
        with Twincore.connect(url, officer) as memory:
            assert memory.erase("mia").status == "completed"
        assert [http(url).get(path).status_code for path in ("/readyz", "/metrics")] == [200, 200]

        flood.close()
        wait_until(lambda: not waiting(site) and not stuck.scanning, "the work to stop")
    assert site.memory.export("flood") is None
    site.assert_sound()


@pytest.mark.slow
def test_the_server_is_bounded_in_all_and_the_library_waits(site, stuck):
    batch = {"items": [{"user_id": "flood", "text": LARGEST}] * 8}
    keys = [site.key("agent", name=f"agent-{n}") for n in range(5)]
    with site.serving() as url, ThreadPoolExecutor(1) as pool, ExitStack() as flood:
        for count, key in enumerate(keys[:4], 1):
            flood.enter_context(send(url, key, batch, path="/v1/memories/batch"))
            wait_until(lambda: waiting(site) == count * 2**21, "a place")  # noqa: B023
        wait_until(lambda: stuck.scanning, "a scan")
        medium = {"user_id": "mia", "text": LARGEST[:10_000]}
        refusal = http(url, keys[4]).post("/v1/memories", json=medium)
        assert (refusal.status_code, refusal.json()["code"]) == (429, "overloaded")

        stored = pool.submit(site.memory.remember, medium["text"], user_id="mia")
        wait_until(lambda: min(stuck.scanning, default=10**6) < 10**5, "it to pass the longer")
        flood.close()
        wait_until(lambda: waiting(site) < 10**5, "the others to stop")
        stuck.release.set()
        assert stored.result().indexed


def test_all_that_is_scanned_is_counted(site, stuck):
    """A correction's request is small, and the guard reads the whole memory again."""
    metadata = {"tags": list(range(2000))}
    stuck.release.set()
    written = site.memory.remember("tags", user_id="mia", metadata=metadata)
    stuck.release.clear()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(site.memory.update, written.id, pinned=True)
        wait_until(lambda: stuck.scanning, "the scan")
        counted = waiting(site)
        stuck.release.set()
    assert counted == cost(Content("tags", metadata=metadata)) > 9000


def test_a_tool_call_stops_when_its_client_goes(site, stuck):
    call = {"name": "remember", "arguments": {"text": LARGEST}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    with site.serving() as url:
        with send(url, site.key("agent", user_id="mia"), message, path="/mcp"):
            wait_until(lambda: stuck.scanning, "the scan")
        wait_until(lambda: not stuck.scanning, "the work to stop")
    assert site.texts("mia") == []


@pytest.mark.slow
def test_sigterm_drops_a_long_batch_and_the_lock_lasts_as_long_as_the_work(twincore):
    batch = {"items": [{"user_id": "mia", "text": LARGEST}] * 8}
    with twincore.server() as (process, announced):
        url, key = announced["url"], announced["keys"][0]["key"]
        officer = http(url, announced["keys"][2]["key"])
        with send(url, key, batch, path="/v1/memories/batch") as connection:
            find = {"user_id": "mia"}
            wait_until(lambda: officer.post("/v1/subjects/find", json=find).is_success, "the batch")
            process.send_signal(signal.SIGTERM)
            with filelock.FileLock(twincore.data / "owner.lock", timeout=60):
                connection.setblocking(False)
                answer = connection.recv(4096).decode()
        assert " 503 " in answer and '"stopping"' in answer
        assert process.wait(60) == 0
    assert twincore.json("fsck") == {"memories": 0, "faults": []}


@pytest.mark.embedded_only("it needs the data directory's lock")
def test_closing_waits_for_the_requests_under_way(site, stuck):
    with ThreadPoolExecutor(2) as pool:
        writing = pool.submit(site.memory.remember, LARGEST[:10_000], user_id="mia")
        wait_until(lambda: stuck.scanning, "the scan")
        pool.submit(site.close)
        time.sleep(0.3)
        with pytest.raises(filelock.Timeout):
            filelock.FileLock(site.settings.data / "owner.lock").acquire(blocking=False)
        stuck.release.set()
        assert writing.result().indexed
