"""Edits of one record queue: none starts again, so none fails and the ledger pays for each once."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
import sqlalchemy as sa
from support.deployment import Deployment

from twincore import TwincoreError
from twincore.operations.context import blocks
from twincore.operations.memory import edits, records

THREADS, EDITS = 8, 8
ADVISORY = (
    "FROM pg_locks WHERE locktype = 'advisory' AND database ="
    " (SELECT oid FROM pg_database WHERE datname = current_database())"
)


@pytest.fixture
def peers(site):
    """The deployment's runtimes: in server mode, two on the same databases."""
    with ExitStack() as stack:
        found = [site]
        if server := site.settings.server:
            found.append(stack.enter_context(closing(Deployment(site.folder, server=server))))
        yield found


def at_once(peers, edit, count=EDITS):
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(lambda n: edit(peers[n % len(peers)].memory, n), range(count)))


def here(user):
    return {"user_id": user, "session_id": "s"}


@pytest.mark.both_modes
def test_edits_at_once_lose_nothing_and_log_no_more_than_in_sequence(site, peers):
    first = {}
    for user in ("alone", "crowd"):
        first[user] = site.memory.offload("", action="wait", status="running", **here(user)).id
        todo = " ".join(f"[todo {n}]" for n in range(EDITS))
        site.memory.set_block("plan", todo, user_id=user)

    def set_state(memory, n, user):
        memory.set_state({f"k{n}": n}, **here(user))

    def append(memory, n, user):
        memory.set_block("notes", f"{n} rows", append=True, user_id=user)

    def replace(memory, n, user):
        memory.set_block("plan", f"[done {n}]", replace=f"[todo {n}]", user_id=user)

    def finish(memory, n, user):
        memory.offload(f"{n} rows", action="wait", replaces=first[user], **here(user))

    for edit in (set_state, append, replace, finish):
        start = site.size()
        for n in range(EDITS):
            edit(site.memory, n, "alone")
        middle = site.size()
        at_once(peers, lambda memory, n, edit=edit: edit(memory, n, "crowd"))
        assert site.size() - middle == middle - start, edit.__name__

    assert site.memory.state(**here("crowd"))[0].variables == {f"k{n}": n for n in range(EDITS)}
    plan, notes = site.memory.blocks(user_id="crowd")
    assert plan.text == todo.replace("todo", "done")
    assert sorted(notes.text.splitlines()) == sorted(f"{n} rows" for n in range(EDITS))
    assert site.memory.get(first["crowd"]).version == EDITS + 1
    site.assert_sound()


@pytest.mark.both_modes
def test_replacing_a_step_never_starts_again(site, peers, monkeypatch):
    step, stored, store = site.memory.offload("", action="wait", **here("u")), [], records.store
    monkeypatch.setattr(records, "store", lambda *given: stored.append(1) or store(*given))
    at_once(peers, lambda one, n: one.offload("ok", action="wait", replaces=step.id, **here("u")))
    assert len(stored) == EDITS


@pytest.mark.both_modes
def test_blocks_made_at_once_keep_to_the_limit(site, peers, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_BLOCKS", 3)

    def make(memory, n):
        try:
            memory.set_block(f"b{n}", "Be brief.", user_id="u")
        except TwincoreError as error:
            return error.code
        return "made"

    assert sorted(at_once(peers, make, 8)) == ["made"] * 3 + ["too_many_blocks"] * 5
    assert len(site.memory.blocks(user_id="u").items) == 3


@pytest.mark.parametrize("site", ["server"], indirect=True)
def test_the_waiters_of_a_process_share_one_connection(site, peers):
    started, served = threading.Barrier(THREADS + 1), []

    def wait():
        started.wait()
        with edits.queued(peers[1].service, "record"):
            served.append(waiting())

    def waiting():
        with site.store.ledger.read() as connection:
            return connection.scalar(sa.text(f"SELECT count(*) {ADVISORY} AND NOT granted"))

    with ThreadPoolExecutor(THREADS) as pool, edits.queued(site.service, "record"):
        waits = [pool.submit(wait) for _ in range(THREADS)]
        started.wait()
        while not (waiting() or any(one.done() for one in waits)):
            pass
        assert (waiting(), served) == (1, [])
    assert served == [0] * THREADS


@pytest.mark.parametrize("site", ["server"], indirect=True)
def test_losing_the_locks_connection_does_not_fail_the_edit(site):
    with edits.queued(site.service, "record"), site.store.ledger.read() as connection:
        ended = connection.scalars(sa.text(f"SELECT pg_terminate_backend(pid, 5000) {ADVISORY}"))
        assert ended.all() == [True]
    assert site.memory.set_state({"k": 1}, **here("u")).version == 1
