import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.deployment import refused

import twincore_audit
from twincore import Conflict
from twincore.operations.subjects import erasure
from twincore.schemas import routes
from twincore.storage.cores.contract import CoreError


def keys_of(site):
    return [key for key, _ in site.store.verifier_keys]


def test_an_erased_user_is_gone_at_once_and_after_a_restart(site):
    written = site.memory.remember("I keep an axolotl", user_id="mia")
    for _ in range(2):
        assert site.memory.recall("axolotl", user_id="mia")
    site.memory.erase("mia")
    for _ in range(2):
        assert not site.memory.recall("axolotl", user_id="mia")
        assert not site.memory.list(user_id="mia")
        with refused("not_found"):
            site.memory.get(written.id)
        site.assert_sound()
        site.restart()


def test_the_receipt_verifies_offline_and_opens_the_header_only_trail(site):
    site.memory.remember("I'm Mia Chen, on 415-555-0142", user_id="mia")
    receipt = site.memory.erase("mia")
    twincore_audit.verify_receipt(receipt.model_dump_json().encode(), keys_of(site))
    with pytest.raises(twincore_audit.Tampered):
        twincore_audit.verify_receipt({**receipt.model_dump(), "remains": []}, keys_of(site))
    assert [part["count"] for part in receipt.removed] == [1, 2, 1, 2, 10, 0, 1]
    assert all(part["why"] for part in receipt.remains)
    assert not site.memory.trail(user_id="mia")
    steps = ["write", "derive", "derive", "request.receive", "erase", "purge"]
    assert site.actions(subject=receipt.subject) == steps
    assert all(entry.body is None for entry in site.memory.trail(subject=receipt.subject))
    assert site.call(routes.REQUEST, id=receipt.request).receipt == receipt


def test_a_returning_user_is_a_new_subject(site):
    site.memory.remember("Quillfeather is on 415-555-0142", user_id="mia", idempotency_key="k")
    old = site.memory.erase("mia").subject
    again = site.memory.remember("Ring 415-555-0199", user_id="mia", idempotency_key="k")
    assert again.text == "Ring <PHONE_NUMBER_1>"
    assert site.call(routes.SUBJECT, user_id="mia").subject != old
    assert [hit.id for hit in site.memory.recall("Quillfeather", user_id="mia")] == [again.id]


def test_a_block_holds_until_it_is_lifted(site):
    site.memory.remember("Hello", user_id="mia")
    receipt = site.memory.erase("mia", block=True)
    assert any("hash of the user id" in part["what"] for part in receipt.remains)
    with refused("user_blocked"):
        site.memory.remember("Hello again", user_id="mia")
    assert site.request("lift_block", "mia").status == "completed"
    assert site.request("lift_block", "mia").status == "no_data"
    assert site.memory.remember("Hello again", user_id="mia").id


def test_a_user_who_was_never_stored_has_no_data(site):
    site.memory.remember("Hello", user_id="mia")
    site.memory.recall("hello", user_id="Mia")  # a read makes no subject
    for typo in ("Mia", "mia ", "mi"):
        receipt = site.memory.erase(typo)
        assert (receipt.status, receipt.proof) == ("no_data", None)
    assert site.texts("mia") == ["Hello"]


def test_an_id_is_never_a_pattern(site):
    users = ["*", "%", "_", "'", '" OR ""="', "a", "a%", "é", "e\u0301"]
    site.memory.remember_many(
        {"text": f"Note {n}", "user_id": user} for n, user in enumerate(users)
    )
    for n, user in enumerate(users):
        assert [hit.text for hit in site.memory.recall("note", user_id=user)] == [f"Note {n}"]
        assert site.memory.erase(user).status == "completed"


def test_an_officer_reaches_data_whose_writer_was_revoked(site):
    key = site.call(routes.NEW_KEY, name="bot", roles=["agent", "payroll"])
    site.as_key(key.key).remember("I earn little", user_id="mia", readers=["payroll"])
    site.call(routes.REVOKE, id=key.id)
    officer = site.as_key(site.key("officer"))
    assert officer.export("mia")["count"] == 1
    assert officer.erase("mia").status == "completed"


def test_erasure_revokes_a_bound_key(site):
    agent = site.agent(user_id="mia")
    agent.remember("Hello")
    site.memory.erase("mia")
    with refused("key_revoked"):
        agent.remember("Hello again")


def test_nothing_acknowledged_before_an_erasure_is_read_after_it(site):
    acknowledged, busy, stop = [], threading.Event(), threading.Event()

    def write(writer):
        while not stop.is_set():
            text = f"Writer {writer} rings 415-555-01{len(acknowledged) % 100:02}"
            try:
                acknowledged.append(site.memory.remember(text, user_id="mia").id)
            except Conflict as error:
                assert error.code == "erased"
            if len(acknowledged) > 20:
                busy.set()

    with ThreadPoolExecutor(16) as pool:
        writers = [pool.submit(write, n) for n in range(16)]
        busy.wait(120)
        before = set(acknowledged)
        try:
            receipt = site.memory.erase("mia")
        finally:
            stop.set()
    for writer in writers:
        writer.result()
    after = site.memory.list(user_id="mia", limit=1000, reveal=True, purpose="test")
    assert receipt.status == "completed"
    assert len(before) > 20
    assert not before & {one.id for one in after}
    assert site.actions(subject=receipt.subject)[-2:] == ["erase", "purge"]
    site.assert_sound()


def test_a_start_finishes_a_shred_that_was_interrupted(site, monkeypatch):
    site.memory.remember("Hello", user_id="mia")
    with monkeypatch.context() as patch:
        patch.setattr(erasure, "shred", lambda service: None)
        patch.setattr(erasure, "_owed", lambda store: [])
        patch.setattr("twincore.operations.jobs.schedule.run_all", lambda service: None)
        pending = site.memory.erase("mia")
        assert site.sql("SELECT count(*) FROM subjects", database="keys") == [(1,)]
        site.restart()
    assert site.sql("SELECT count(*) FROM subjects", database="keys") == [(0,)]
    site.run_jobs()
    assert site.call(routes.REQUEST, id=pending.request).status == "completed"


def test_no_receipt_is_signed_while_a_core_is_down(site, monkeypatch):
    site.memory.remember("Hello", user_id="mia")

    def down(*_):
        raise CoreError("down")

    with monkeypatch.context() as patch:
        patch.setattr(site.service.index.indexers["user"].core, "vacuum", down)
        pending = site.memory.erase("mia")
    assert (pending.status, pending.proof, site.texts("mia")) == ("pending", None, [])
    site.run_jobs()
    receipt = site.call(routes.REQUEST, id=pending.request).receipt
    assert (receipt.status, receipt.removed[-1]["count"]) == ("completed", 1)


def test_a_first_write_cannot_slip_past_a_block(site, monkeypatch):
    write = site.store.keys.database.write

    def erase_meanwhile():
        monkeypatch.undo()
        assert site.memory.erase("mia", block=True).status == "no_data"
        return write()

    monkeypatch.setattr(site.store.keys.database, "write", erase_meanwhile)
    for _ in range(2):
        with refused("user_blocked"):
            site.memory.remember("I row", user_id="mia")


def test_a_failing_system_core_holds_up_no_receipt(site, monkeypatch):
    site.memory.delete(site.memory.remember("The desk opens at 9").id)
    site.memory.remember("I row", user_id="mia")

    def fail(owners):
        raise CoreError("down")

    monkeypatch.setattr(site.service.index.indexers["system"].core, "vacuum", fail)
    assert site.memory.erase("mia").status == "completed"
