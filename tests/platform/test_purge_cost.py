"""A purge costs what it removes, and a rewrite that is put off is never lost."""

import pytest
from support.deployment import refused
from support.store_files import files_with

from twincore.errors import Unavailable
from twincore.operations.jobs import expiry, purge
from twincore.schemas import routes


@pytest.fixture
def rewrites(site, monkeypatch):
    """The name of each store that is rewritten, in order."""
    done = []

    def watch(store, name):
        vacuum = store.vacuum

        def watched(*scopes):
            if scopes != ([],):
                done.append(name)
            vacuum(*scopes)

        monkeypatch.setattr(store, "vacuum", watched)

    watch(site.store.keys.database, "keys")
    watch(site.service.index.indexers["user"].core, "core")
    return done


def expire_a_state(site, user):
    site.memory.set_state({"step": 1}, idle_seconds=60, user_id=user, session_id="s")
    site.clock.advance(seconds=61)
    expiry.expire(site.service)


def sealed_values(site):
    return [sealed for (sealed,) in site.sql("SELECT sealed FROM vault", database="keys")]


@pytest.mark.both_modes
def test_only_a_removal_with_a_vector_rewrites_the_core(site, rewrites):
    written = site.memory.remember("I row", user_id="mia")
    expire_a_state(site, "mia")
    site.run_jobs()
    assert "purge" in site.actions() and rewrites == []

    # The later removal replaces the first one's row among the purges.
    site.memory.delete(written.id)
    expire_a_state(site, "mia")
    site.run_jobs()
    assert rewrites == ["core"]
    assert list(site.service.index.indexers["user"].core.inventory()) == []

    expire_a_state(site, "mia")
    site.run_jobs()
    assert rewrites == ["core"]


@pytest.mark.both_modes
def test_an_erasure_rewrites_the_key_store_and_a_shard_that_held_a_vector(site, rewrites):
    site.memory.set_state({"step": 1}, user_id="mia", session_id="s")
    assert site.memory.erase("mia").status == "completed"
    assert rewrites == ["keys"]

    site.memory.delete(site.memory.remember("I row", user_id="omar").id)
    site.service.index.indexers["user"].catch_up()
    assert site.memory.erase("omar").status == "completed"
    assert rewrites == ["keys", "keys", "core"]


@pytest.mark.embedded_only("it searches SQLite's files")
def test_steady_deletions_share_one_rewrite_of_the_key_store(site, rewrites):
    for n in range(3):
        written = site.memory.remember(f"Call 415-555-014{n}", user_id="mia")
        (value,) = sealed_values(site)
        assert files_with(site.folder, value)
        site.memory.delete(written.id)
        site.clock.advance(seconds=5)
        site.run_jobs()
        assert not files_with(site.folder, value)
    assert "keys" not in rewrites
    site.clock.advance(days=1)
    site.run_jobs()
    site.run_jobs()
    assert rewrites.count("keys") == 1


@pytest.mark.embedded_only("it searches SQLite's files")
def test_a_purge_cut_short_after_its_sweep_still_owes_the_rest(site, rewrites, monkeypatch):
    written = site.memory.remember("Call 415-555-0142", user_id="mia")
    (value,) = sealed_values(site)
    site.memory.delete(written.id)

    def crash(**_):
        raise Unavailable("The disk failed.", code="storage_failed")

    with monkeypatch.context() as patch, refused("storage_failed"):
        patch.setattr(site.store.keys.database, "empty_log", crash)
        purge.purge(site.service)
    assert sealed_values(site) == [] and files_with(site.folder, value)
    purge.purge(site.service)
    assert not files_with(site.folder, value)
    site.clock.advance(days=1)
    purge.vacuum_ledger_if_due(site.service)
    assert rewrites == ["core", "keys"]


def test_purges_that_an_earlier_release_left_are_done_in_full(site, rewrites):
    site.memory.delete(site.memory.remember("I row", user_id="mia").id)
    site.memory.set_state({"step": 1}, user_id="omar", session_id="s")
    omar = site.call(routes.SUBJECT, user_id="omar").subject
    # Its catch-up has removed the points, and it kept no marks and only these counts.
    site.service.index.indexers["user"].catch_up()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("twincore.operations.subjects.erasure._owed", lambda store: [])
        site.memory.erase("omar")
    counts = '{"memories": 0, "records": 1, "vault_values": 0, "api_keys": 0}'
    site.sql("UPDATE purges SET removed=? WHERE owner=?", counts, omar)
    site.sql("DELETE FROM marks WHERE name LIKE '%purged'")
    purge.purge(site.service)
    assert rewrites == ["keys", "core", "core"]


def test_what_a_failed_write_dropped_is_reached_by_a_scheduled_vacuum(site, rewrites):
    site.memory.remember("I row", user_id="mia")
    site.run_jobs()
    with pytest.raises(ZeroDivisionError), pytest.MonkeyPatch.context() as patch:
        patch.setattr(site.service, "record", lambda *_: 1 / 0)
        site.memory.remember("Call 415-555-0142", user_id="mia")
    site.run_jobs()
    assert sealed_values(site) == []
    rewrites.clear()
    site.clock.advance(days=1)
    site.run_jobs()
    assert rewrites == ["keys"]


def test_a_vacuum_owed_since_a_time_in_the_future_is_due_once(site, rewrites):
    first, second = (site.memory.remember(text, user_id="mia") for text in ("I row", "I sail"))
    site.clock.advance(days=10)
    site.memory.delete(first.id)
    purge.purge(site.service)
    site.clock.advance(days=-10)
    purge.vacuum_ledger_if_due(site.service)
    assert site.store.get(purge.VACUUM_OWED) is None

    site.memory.delete(second.id)
    purge.purge(site.service)
    purge.vacuum_ledger_if_due(site.service)
    assert rewrites.count("keys") == 1
