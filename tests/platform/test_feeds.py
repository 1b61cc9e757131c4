"""Purges and writes pass a replay that is running the model, and it undoes none of them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from twincore import ranking
from twincore.cores import CoreError
from twincore.jobs import purge
from twincore.memory import feed as feeds

pytestmark = pytest.mark.both_modes


@pytest.fixture
def feed(site):
    return site.service.index.feeds["user"]


def unindexed(site, feed, *users):
    def down(_):
        raise CoreError("down")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(feed.core, "put", down)
        written = [site.memory.remember("I row boats", user_id=user) for user in users]
    assert not any(one.indexed for one in written)
    return [one.id for one in written]


@contextmanager
def replay_stopped_in_the_model(feed):
    entered, released, encode = threading.Event(), threading.Event(), feeds.encode

    def stopped(encoder, masked):
        entered.set()
        assert released.wait(20), "something waited for the model"
        return encode(encoder, masked)

    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(1) as pool:
        patch.setattr(feeds, "encode", stopped)
        replay = pool.submit(feed.catch_up)
        try:
            assert entered.wait(20)
            yield
        finally:
            released.set()
        replay.result()


def held(feed):
    return {(memory, version) for _, memory, version in feed.core.inventory()}


def test_a_replay_holds_up_no_erasure_purge_or_write_and_undoes_none(site, feed):
    site.memory.remember("I fly kites", user_id="mia")
    _, deleted, updated, kept = unindexed(site, feed, "mia", "omar", "omar", "omar")
    with replay_stopped_in_the_model(feed):
        assert site.memory.erase("mia").status == "completed"
        site.memory.delete(deleted)
        purge.purge(site.service)
        assert site.memory.update(updated, "I sail boats").indexed
        assert held(feed) == {(updated, 2)}
    assert held(feed) == {(updated, 2), (kept, 1)}
    site.assert_sound()


def test_a_purge_runs_no_model_and_flushes_no_other_shard(site, feed, monkeypatch):
    deleted = site.memory.remember("I fly kites", user_id="omar").id
    site.memory.remember("I fly kites", user_id="mia")
    (owed,) = unindexed(site, feed, "omar")
    with monkeypatch.context() as patch:
        patch.setattr(feeds, "encode", lambda *_: pytest.fail("the model ran"))
        patch.setattr(feed.core, "flush", lambda *_: pytest.fail("the core was flushed"))
        site.memory.delete(deleted)
        assert site.memory.erase("mia").status == "completed"
        purge.purge(site.service)
    assert held(feed) == set()
    feed.replay()
    assert held(feed) == {(owed, 1)}


def test_an_erasure_waits_for_its_subjects_put_and_for_no_other(site, feed, monkeypatch):
    site.memory.remember("I fly kites", user_id="mia")
    unindexed(site, feed, "omar")
    entered, released, put = threading.Event(), threading.Event(), feed.core.put

    def slow(points):
        entered.set()
        assert released.wait(20)
        put(points)

    monkeypatch.setattr(feed.core, "put", slow)
    # Two subjects share a lock once in 256 times otherwise.
    monkeypatch.setattr("twincore.memory.server_feed._LOCKS", 2**32)
    with ThreadPoolExecutor(2) as pool:
        replay = pool.submit(feed.catch_up)
        assert entered.wait(20)
        assert site.memory.erase("mia").status == "completed"
        erasure = pool.submit(site.memory.erase, "omar")
        with pytest.raises(TimeoutError):
            erasure.result(0.3)
        released.set()
        replay.result()
        assert erasure.result().status == "completed"
    assert held(feed) == set()


def test_an_interrupted_replay_leaves_the_core_behind_and_sound(site, feed, monkeypatch):
    class Stopped(BaseException):
        pass

    def stop(*_):
        raise Stopped

    (owed,) = unindexed(site, feed, "mia")
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(feeds, "encode", stop)
        feed.replay()
    later = site.memory.remember("I fly kites", user_id="mia")
    assert later.indexed and feed.behind
    site.restart()
    feed = site.service.index.feeds["user"]
    feed.catch_up()
    assert held(feed) == {(owed, 1), (later.id, 1)} and not feed.behind


def test_a_long_memorys_points_are_the_same_when_made_in_steps(site, feed, monkeypatch):
    count, dimension = 40, site.service.index.encoder.dimension
    vectors = np.random.default_rng(0).standard_normal((count, dimension)).astype(np.float32)
    encoded = ranking.Encoded(vectors, [{f"word{n}": 1.0} for n in range(count)])
    (owed,), points = unindexed(site, feed, "mia"), []
    monkeypatch.setattr(feeds, "encode", lambda *_: [encoded])
    monkeypatch.setattr(feed.core, "put", points.extend)
    feed.catch_up()
    scope = feeds.scope_of(site.store.keys.find_subject(site.service.home, "mia"))
    whole = ranking.points(scope, owed, 1, encoded)
    assert [(p.id, p.terms) for p in points] == [(p.id, p.terms) for p in whole]
    assert np.allclose([p.vector for p in points], [p.vector for p in whole], atol=1e-6)
