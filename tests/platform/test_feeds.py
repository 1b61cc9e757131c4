"""Purges and writes pass a replay that is running the model, and it undoes none of them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from twincore.engine import indexer as indexers
from twincore.engine import ranking
from twincore.operations.jobs import purge
from twincore.storage.cores import CoreError

pytestmark = pytest.mark.both_modes


@pytest.fixture
def indexer(site):
    return site.service.index.indexers["user"]


def unindexed(site, indexer, *users):
    def down(_):
        raise CoreError("down")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(indexer.core, "put", down)
        written = [site.memory.remember("I row boats", user_id=user) for user in users]
    assert not any(one.indexed for one in written)
    return [one.id for one in written]


@contextmanager
def replay_stopped_in_the_model(indexer):
    entered, released, encode = threading.Event(), threading.Event(), indexers.encode

    def stopped(encoder, masked):
        entered.set()
        assert released.wait(20), "something waited for the model"
        return encode(encoder, masked)

    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(1) as pool:
        patch.setattr(indexers, "encode", stopped)
        replay = pool.submit(indexer.catch_up)
        try:
            assert entered.wait(20)
            yield
        finally:
            released.set()
        replay.result()


def held(indexer):
    return {(memory, version) for _, memory, version in indexer.core.inventory()}


def test_a_replay_holds_up_no_erasure_purge_or_write_and_undoes_none(site, indexer):
    site.memory.remember("I fly kites", user_id="mia")
    _, deleted, updated, kept = unindexed(site, indexer, "mia", "omar", "omar", "omar")
    with replay_stopped_in_the_model(indexer):
        assert site.memory.erase("mia").status == "completed"
        site.memory.delete(deleted)
        purge.purge(site.service)
        assert site.memory.update(updated, "I sail boats").indexed
        assert held(indexer) == {(updated, 2)}
    assert held(indexer) == {(updated, 2), (kept, 1)}
    site.assert_sound()


def test_a_purge_runs_no_model_and_flushes_no_other_shard(site, indexer, monkeypatch):
    deleted = site.memory.remember("I fly kites", user_id="omar").id
    site.memory.remember("I fly kites", user_id="mia")
    (owed,) = unindexed(site, indexer, "omar")
    with monkeypatch.context() as patch:
        patch.setattr(indexers, "encode", lambda *_: pytest.fail("the model ran"))
        patch.setattr(indexer.core, "flush", lambda *_: pytest.fail("the core was flushed"))
        site.memory.delete(deleted)
        assert site.memory.erase("mia").status == "completed"
        purge.purge(site.service)
    assert held(indexer) == set()
    indexer.replay()
    assert held(indexer) == {(owed, 1)}


def test_an_erasure_waits_for_its_subjects_put_and_for_no_other(site, indexer, monkeypatch):
    site.memory.remember("I fly kites", user_id="mia")
    unindexed(site, indexer, "omar")
    entered, released, put = threading.Event(), threading.Event(), indexer.core.put

    def slow(points):
        entered.set()
        assert released.wait(20)
        put(points)

    monkeypatch.setattr(indexer.core, "put", slow)
    # Two subjects share a lock once in 256 times otherwise.
    monkeypatch.setattr("twincore.engine.server_indexer._LOCKS", 2**32)
    with ThreadPoolExecutor(2) as pool:
        replay = pool.submit(indexer.catch_up)
        assert entered.wait(20)
        assert site.memory.erase("mia").status == "completed"
        erasure = pool.submit(site.memory.erase, "omar")
        with pytest.raises(TimeoutError):
            erasure.result(0.3)
        released.set()
        replay.result()
        assert erasure.result().status == "completed"
    assert held(indexer) == set()


def test_an_interrupted_replay_leaves_the_core_behind_and_sound(site, indexer, monkeypatch):
    class Stopped(BaseException):
        pass

    def stop(*_):
        raise Stopped

    (owed,) = unindexed(site, indexer, "mia")
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(indexers, "encode", stop)
        indexer.replay()
    later = site.memory.remember("I fly kites", user_id="mia")
    assert later.indexed and indexer.behind
    site.restart()
    indexer = site.service.index.indexers["user"]
    indexer.catch_up()
    assert held(indexer) == {(owed, 1), (later.id, 1)} and not indexer.behind


def test_a_long_memorys_points_are_the_same_when_made_in_steps(site, indexer, monkeypatch):
    count, dimension = 40, site.service.index.encoder.dimension
    vectors = np.random.default_rng(0).standard_normal((count, dimension)).astype(np.float32)
    encoded = ranking.Encoded(vectors, [{f"word{n}": 1.0} for n in range(count)])
    (owed,), points = unindexed(site, indexer, "mia"), []
    monkeypatch.setattr(indexers, "encode", lambda *_: [encoded])
    monkeypatch.setattr(indexer.core, "put", points.extend)
    indexer.catch_up()
    scope = indexers.scope_of(site.store.keys.find_subject(site.service.home, "mia"))
    whole = ranking.points(scope, owed, 1, encoded)
    assert [p.passage for p in points] == list(range(count))
    assert [(p.id, p.terms) for p in points] == [(p.id, p.terms) for p in whole]
    assert np.allclose([p.vector for p in points], [p.vector for p in whole], atol=1e-6)
