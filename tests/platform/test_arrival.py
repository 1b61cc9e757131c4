"""A write that arrived before an erasure is refused after it. A later one starts afresh."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support.cluster import wait_until
from support.deployment import Deployment, http, refused

from twincore import Unavailable
from twincore.operations import dispatch
from twincore.operations.jobs import purge
from twincore.schemas import routes
from twincore_guard import Guard

TALK = {"user_id": "mia", "session_id": "s"}
WRITES = {
    "write": lambda memory: memory.remember("I row", user_id="mia"),
    "batch": lambda memory: memory.remember_many(
        [{"text": "I sail", "user_id": "noor"}, {"text": "I row", "user_id": "mia"}]
    ),
    "fact": lambda memory: memory.add_fact("likes", "rowing", user_id="mia"),
    "block": lambda memory: memory.set_block("notes", "Rows.", user_id="mia"),
    "state": lambda memory: memory.set_state({"boat": 4}, **TALK),
    "step": lambda memory: memory.offload("booked", action="book a boat", **TALK),
}


def during_scan(monkeypatch, meanwhile):
    scan = Guard.scan

    def late(guard, contents):
        monkeypatch.setattr(Guard, "scan", scan)
        with ThreadPoolExecutor(1) as elsewhere:
            elsewhere.submit(meanwhile).result()
        return scan(guard, contents)

    monkeypatch.setattr(Guard, "scan", late)


@pytest.mark.both_modes
def test_no_kind_of_write_outlasts_an_erasure(site, monkeypatch):
    receipts = []
    for write in WRITES.values():
        for is_known in (False, True):
            if is_known:
                site.memory.remember("hello", user_id="mia")
            during_scan(monkeypatch, lambda: receipts.append(site.memory.erase("mia")))
            with refused("erased"):
                write(site.memory)
            assert site.memory.export("mia") is None
    assert {receipt.status for receipt in receipts} == {"completed"}
    assert site.texts("noor") == []
    site.memory.remember("I am back", user_id="mia")
    assert site.texts("mia") == ["I am back"]
    site.assert_sound()


def test_a_correction_and_a_bound_key_are_told_of_the_erasure(site, monkeypatch):
    written = site.memory.remember("I row", user_id="mia")
    during_scan(monkeypatch, lambda: site.memory.erase("mia"))
    with refused("erased"):
        site.memory.update(written.id, "I sail")
    agent = site.agent(user_id="mia")
    during_scan(monkeypatch, lambda: site.memory.erase("mia"))
    with refused("erased"):
        agent.remember("I sail")


def test_a_write_after_an_erasure_that_failed_to_shred_starts_a_new_subject(site, monkeypatch):
    def fail(subject):
        raise Unavailable("The disk is full.")

    site.memory.remember("I row", user_id="mia")
    with monkeypatch.context() as patch, refused("unavailable"):
        patch.setattr(site.store.keys, "shred", fail)
        site.memory.erase("mia")
    site.memory.remember("I sail", user_id="mia")
    assert site.texts("mia") == ["I sail"]


@pytest.mark.slow
def test_another_process_sweep_does_not_hide_an_erasure(cluster, tmp_path, monkeypatch):
    server = cluster.new_server()
    with (
        closing(Deployment(tmp_path, server=server)) as one,
        closing(Deployment(tmp_path, one.clock, server=server)) as other,
    ):

        def sweep_and_erase():
            purge.sweep_orphans(other.service)
            assert other.memory.erase("mia").status == "no_data"

        during_scan(monkeypatch, sweep_and_erase)
        with refused("contended"):
            one.memory.remember("I row", user_id="mia")
        assert one.memory.export("mia") is None

        during_scan(monkeypatch, lambda: purge.sweep_orphans(other.service))
        one.memory.remember("I sail", user_id="mia")
        assert one.texts("mia") == ["I sail"]


def test_an_erasure_does_not_overtake_a_write_that_the_server_has_yet_to_parse(site, monkeypatch):
    agent, officer = site.key("agent"), site.key("officer")
    call, parsing, go_on = dispatch.call, threading.Event(), threading.Event()
    site.memory.remember("hello", user_id="mia")

    def slow(service, caller, route, *rest):
        if route is routes.WRITE:
            parsing.set()
            go_on.wait(60)
        return call(service, caller, route, *rest)

    monkeypatch.setattr(dispatch, "call", slow)
    with site.serving() as url, ThreadPoolExecutor(2) as pool:
        write = {"user_id": "mia", "text": "I row"}
        writing = pool.submit(http(url, agent).post, "/v1/memories", json=write)
        wait_until(parsing.is_set, "the write")
        erasure = {"type": "erasure", "user_id": "mia"}
        erasing = pool.submit(http(url, officer).post, "/v1/requests", json=erasure)
        with pytest.raises(TimeoutError):
            erasing.result(1)
        go_on.set()
        assert erasing.result().json()["status"] == "completed"
        assert writing.result().status_code in (201, 409)
    assert site.texts("mia") == []
