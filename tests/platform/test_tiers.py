"""Idle users go cold, and nothing but the cores can tell."""

import math
import shutil
import threading
from dataclasses import replace

import pytest
from support import core_files
from support.deployment import http
from support.tables import table_with, user_rule

from twincore.engine import indexer, ranking
from twincore.operations.admin.recovery import Overrides
from twincore.operations.admin.restore import restore
from twincore.operations.jobs import census, cooling, schedule
from twincore.schemas import routes
from twincore.storage.cores import CoreError
from twincore.storage.tables import statuses

SAID = ["I sail boats on the fjord.", "Mail me at mia@example.org", "Lentils are my staple. " * 60]


@pytest.fixture
def mia(site):
    """Her memories' ids. She goes cold after 30 days, but for what is important."""
    site.activate(table_with(user_rule(cold_after_days=30, warm_importance=0.9, hot_minutes=10)))
    return [
        one.id for one in site.memory.remember_many({"text": t, "user_id": "mia"} for t in SAID)
    ]


def idle(site, days):
    site.clock.advance(days=days)
    cooling.cool(site.service)


def subject(site, user="mia"):
    return site.store.keys.find_subject(site.service.home, user).id


def tier(site, user="mia"):
    return site.store.ledger.query(statuses.read, subject(site, user)).tier.state or "warm"


def in_core(site, name="user"):
    return {memory for _, memory, _ in site.service.index.indexers[name].core.inventory()}


def recalled(site, user="mia", query="boats and lentils"):
    answer = site.memory.recall(query, user_id=user)
    assert not answer.degraded
    return {hit.id: pytest.approx(hit.score, abs=1e-3) for hit in answer}


@pytest.fixture
def embedded(monkeypatch):
    """The texts of the memories that are embedded from here on."""
    texts, real = [], ranking.encode

    def encode(encoder, memories):
        texts.extend(one.text for one in memories)
        return real(encoder, memories)

    monkeypatch.setattr(indexer.ranking, "encode", encode)
    return texts


@pytest.mark.both_modes
def test_an_idle_user_leaves_the_core_and_a_recall_wakes_them_with_no_model(site, mia, embedded):
    shared = site.memory.remember("Boats are for hire.").id
    before = recalled(site)
    embedded.clear()
    idle(site, 29)
    assert in_core(site) == set(mia)
    idle(site, 1)
    assert (tier(site), in_core(site), in_core(site, "system")) == ("cold", set(), {shared})
    assert subject(site) not in site.service.views.hot()
    assert len(site.texts("mia")) == len(site.memory.export("mia")["memories"]) == 3
    site.assert_sound()
    assert tier(site) == "cold"

    assert recalled(site) == before
    assert (tier(site), in_core(site), embedded) == ("warm", set(mia), [])
    assert site.sql("SELECT count(*) FROM cold") == [(0,)]
    moves = [one for one in site.actions(user_id="mia") if one in ("cool", "wake")]
    assert moves == ["cool", "wake"]
    idle(site, 29)
    assert tier(site) == "warm"
    site.assert_sound()


@pytest.mark.embedded_only("it reads the core's files")
def test_no_file_of_the_core_has_a_cold_users_vectors_or_ids(site, mia):
    core, folder = site.service.index.indexers["user"], site.settings.data / "user-core"
    core.flush()
    vector = core.core.points(subject(site))[0].vector
    assert core_files.files_with_vector(folder, vector)
    idle(site, 30)
    assert not core_files.files_with_vector(site.settings.data, vector)
    assert not core_files.files_with_text(folder, subject(site))


def test_a_table_without_tiers_keeps_all_warm_and_a_later_one_reaches_what_is_stored(site):
    written = site.memory.remember(SAID[0], user_id="mia")
    idle(site, 60)
    assert in_core(site) == {written.id}
    site.activate(table_with(user_rule(cold_after_days=100)))
    idle(site, 0)
    assert tier(site) == "warm"
    site.activate(table_with(user_rule(cold_after_days=10)))
    idle(site, 0)
    assert tier(site) == "cold"


def test_a_user_goes_cold_whole_at_the_longest_period_but_for_what_a_rule_keeps_warm(site):
    rules = user_rule("notes", "kind: note", cold_after_days=20)
    always = "{id: allergy, when: {operation: write, user: true, kind: allergy}, core: user}"
    site.activate(table_with(rules, always, user_rule(cold_after_days=10, warm_importance=0.9)))
    extras = [{}, {"kind": "note"}, {"kind": "allergy"}, {"importance": 0.9}]
    writes = [{"text": f"Boat {n}", "user_id": "mia", **one} for n, one in enumerate(extras)]
    ids = [one.id for one in site.memory.remember_many(writes)]
    idle(site, 15)
    assert in_core(site) == set(ids)
    idle(site, 5)
    assert in_core(site) == set(ids[2:])
    site.assert_sound()
    assert set(recalled(site)) == set(ids)


def test_only_the_users_own_use_keeps_them_warm(site, mia):
    idle(site, 20)
    recalled(site)
    idle(site, 20)
    site.texts("mia"), site.memory.export("mia")
    assert tier(site) == "warm"
    idle(site, 10)
    assert tier(site) == "cold"


def test_a_cold_user_is_written_to_corrected_deleted_from_and_cools_again(site, mia):
    idle(site, 30)
    new = site.memory.remember("I row too.", user_id="mia").id
    site.memory.update(mia[0], "I sold my boat.")
    site.memory.delete(mia[1])
    site.run_jobs()
    assert (tier(site), in_core(site)) == ("cold", {new, mia[0]})
    assert site.sql("SELECT memory FROM cold") == [(mia[2],)]
    site.assert_sound()
    idle(site, 30)
    assert in_core(site) == set()
    site.assert_sound()
    assert site.memory.recall("sold", user_id="mia")[0].text == "I sold my boat."
    assert in_core(site) == {new, mia[0], mia[2]}


def test_expiry_a_hold_and_an_erasure_reach_the_cold_tier(site, mia):
    site.memory.remember("Gone soon.", user_id="mia", ttl_seconds=31 * 86400)
    idle(site, 30)
    hold = site.call(routes.HOLD, user_id="mia", reason="a dispute")
    site.clock.advance(days=2)
    site.run_jobs()
    assert site.sql("SELECT count(*) FROM cold") == [(4,)]
    site.call(routes.RELEASE, id=hold.id)
    site.run_jobs()
    [(memories, points)] = site.sql("SELECT count(*), sum(points) FROM cold")
    assert memories == 3 < points

    removed = site.memory.erase("mia").model_dump_json()
    assert f'"sealed vectors of the cold tier","count":{points}' in removed
    assert site.sql("SELECT count(*) FROM cold") == [(0,)]
    site.assert_sound()


def test_a_cold_user_merges_into_a_cold_one(site, mia):
    own = site.memory.remember("I paint boats.", user_id="omar").id
    idle(site, 30)
    site.memory.merge("mia", "omar")
    site.run_jobs()
    assert site.sql("SELECT memory FROM cold") == [(own,)]
    site.assert_sound()
    assert set(recalled(site, "omar")) == {own, *mia}


def test_a_recall_says_degraded_if_the_deadline_comes_first(site, mia, monkeypatch):
    kept = site.memory.remember("I fear boats.", user_id="mia", importance=1).id
    idle(site, 30)
    user, may_go_on = site.service.index.indexers["user"], threading.Event()
    level, settings = user.level_owner, site.service.settings
    monkeypatch.setattr(user, "level_owner", lambda owner: may_go_on.wait() and level(owner))
    site.service.settings = replace(settings, recall_deadline_seconds=0.05)
    try:
        assert site.memory.recall("boats", user_id="mia").degraded
        assert not site.memory.wake("mia").ready
    finally:
        may_go_on.set()
    site.service.settings = settings
    assert set(recalled(site)) == {kept, *mia}


def test_a_user_is_woken_ahead_but_not_while_restricted(site, mia):
    site.memory.remember("I paint.", user_id="omar")
    site.request("restriction", "omar")
    idle(site, 30)
    agent = site.agent()
    assert all(agent.wake(user).ready for user in ("mia", "omar", "nobody"))
    assert (in_core(site), tier(site, "omar")) == (set(mia), "cold")
    idle(site, 29)
    assert tier(site) == "warm"


def test_a_job_finishes_the_moves_that_a_failing_core_cut_short(site, mia, monkeypatch, embedded):
    def down(*_):
        raise CoreError("down")

    core = site.service.index.indexers["user"].core
    with monkeypatch.context() as patch, pytest.raises(CoreError):
        patch.setattr(core, "remove", down)
        idle(site, 30)
    idle(site, 0)
    assert (tier(site), in_core(site)) == ("cold", set())
    with monkeypatch.context() as patch:
        patch.setattr(core, "put", down)
        assert site.memory.recall("boats", user_id="mia").degraded
    idle(site, 0)
    assert (tier(site), in_core(site), embedded) == ("warm", set(mia), [])


def test_a_rebuilt_core_is_spared_the_cold(site, mia, embedded):
    idle(site, 30)
    site.service.index.indexers["user"].rebuild()
    assert (in_core(site), embedded) == (set(), [])
    assert (set(recalled(site)), embedded) == (set(mia), [])


@pytest.mark.embedded_only("it copies the core's folder")
@pytest.mark.parametrize("lost", ["cool", "wake"])
def test_a_core_from_before_a_move_makes_it_again(site, mia, tmp_path, lost):
    """As after a crash before a flush. Another user stays warm, so the core is never empty."""
    kept = site.memory.remember("I fear boats.", user_id="omar", importance=1).id
    folder, older = site.settings.data / "user-core", tmp_path / "older"
    idle(site, 30 * (lost == "wake"))
    site.restart()
    shutil.copytree(folder, older)
    recalled(site) if lost == "wake" else idle(site, 30)
    site.close()
    shutil.rmtree(folder)
    older.rename(folder)
    site.start()
    late = site.memory.remember("I row.", user_id="omar").id
    recalled(site, "omar")
    assert in_core(site) == {kept, late, *(mia if lost == "wake" else ())}


@pytest.mark.parametrize("site", ["server"], indirect=True)
def test_a_server_restored_from_before_a_wake_makes_it_again(site, mia):
    from twincore.storage.cores._remote import WATERMARK

    user = site.service.index.indexers["user"]
    idle(site, 30)
    schedule.replay(site.service)
    older = user.core._current()
    recalled(site)
    schedule.replay(site.service)
    user.core.remove_scope(subject(site))
    user.core._write_note(WATERMARK, older)
    schedule.replay(site.service)
    assert in_core(site) == set(mia)


def test_fsck_finds_damaged_vectors_and_a_point_of_a_cold_user(site, mia, embedded):
    core = site.service.index.indexers["user"].core
    points = core.points(subject(site))
    idle(site, 30)
    core.put([point for point in points if point.memory == mia[1]])
    site.sql("UPDATE cold SET sealed = ? WHERE memory = ?", b"rubbish", mia[0])
    faults = site.call(routes.FSCK, repair=True).faults
    assert [(one.store, one.repaired) for one in faults] == [
        ("cold tier", True),
        ("user core", True),
    ]
    site.assert_sound()
    assert (set(recalled(site)), embedded) == (set(mia), SAID[:1])


def test_sealed_vectors_do_not_outlast_a_reindex(site, mia, embedded):
    idle(site, 30)
    site.service.reindex(None)
    assert not embedded
    assert (set(recalled(site)), len(embedded)) == (set(mia), 3)


def test_one_users_damaged_body_stops_nobody_elses_move(site, mia):
    idle(site, 1)
    site.memory.remember("I row.", user_id="omar")
    site.sql("DELETE FROM bodies WHERE idx = (SELECT entry FROM memories WHERE id = ?)", mia[0])
    idle(site, 60)
    assert (tier(site), tier(site, "omar")) == ("warm", "cold")


def test_those_who_wait_for_one_slow_user_leave_threads_for_others(site, mia, monkeypatch):
    site.memory.remember("I row.", user_id="omar")
    idle(site, 30)
    user, go, slow = site.service.index.indexers["user"], threading.Event(), subject(site)
    level, usual = user.level_owner, site.service.settings
    monkeypatch.setattr(user, "level_owner", lambda one: (one != slow or go.wait()) and level(one))
    try:
        site.service.settings = replace(usual, recall_deadline_seconds=0.01)
        assert not any(site.memory.wake("mia").ready for _ in range(5))
        site.service.settings = usual
        assert recalled(site, "omar")
    finally:
        go.set()


def test_waking_a_warm_user_starts_their_idle_time_again(site, mia):
    idle(site, 29)
    assert site.memory.wake("mia").ready
    idle(site, 29)
    assert tier(site) == "warm"


def test_a_deletion_can_bring_a_users_time_forward(site):
    notes = user_rule("notes", "kind: note", cold_after_days=365)
    site.activate(table_with(notes, user_rule(cold_after_days=10)))
    site.memory.remember("I sail.", user_id="mia")
    note = site.memory.remember("Prefers calls.", user_id="mia", kind="note")
    idle(site, 11)
    site.memory.delete(note.id)
    idle(site, 0)
    assert tier(site) == "cold"


def test_a_table_that_arrives_during_a_move_decides_what_stays_warm(site, monkeypatch):
    site.activate(table_with(user_rule(cold_after_days=10)))
    site.memory.remember("I sail.", user_id="mia")
    kept, seal = site.memory.remember("No nuts.", user_id="mia", importance=1), cooling._seal

    def seal_and_activate(*given):
        monkeypatch.setattr(cooling, "_seal", seal)
        sealed = seal(*given)
        site.activate(table_with(user_rule(cold_after_days=10, warm_importance=0.9)))
        return sealed

    monkeypatch.setattr(cooling, "_seal", seal_and_activate)
    idle(site, 11)
    idle(site, 0)
    assert (tier(site), in_core(site)) == ("cold", {kept.id})


@pytest.mark.embedded_only("it restores a data directory")
def test_a_restore_keeps_users_cold_and_repeats_what_came_later(site, mia, tmp_path, embedded):
    site.memory.remember("I row.", user_id="omar")
    idle(site, 30)
    site.call(routes.BACKUP, data=str(data := tmp_path / "b"), keys=str(keys := tmp_path / "k"))
    site.memory.erase("omar")
    site.memory.delete(mia[0])
    site.close()
    embedded.clear()
    restore(site.settings, data, keys, Overrides(replace_data=True), clock=site.clock)
    site.start()
    assert (tier(site), site.sql("SELECT count(*) FROM cold")) == ("cold", [(2,)])
    assert (set(recalled(site)), embedded) == (set(mia[1:]), [])
    site.assert_sound()


def test_the_vault_of_a_user_who_only_wrote_closes_too(site, mia):
    for minutes, still in ((9, {subject(site)}), (1, set())):
        site.clock.advance(minutes=minutes)
        cooling.close_idle(site.service)
        assert site.service.vaults.idle(math.inf) == still


def test_the_hot_tier_closes_and_the_metrics_give_each_size(site, mia):
    idle(site, 30)
    site.memory.remember_many({"text": text, "user_id": "omar"} for text in SAID[:2])
    site.memory.remember("Boats are for hire.")
    site.memory.recall("boats", user_id="omar", intent="answer")
    census.take_if_due(site.service)
    with site.serving() as url, http(url) as client:
        said = client.get("/metrics").text
    for name, users, memories in (("hot", 1, 3), ("warm", 1, 3), ("cold", 1, 3)):
        assert f'twincore_tier_users{{tier="{name}"}} {users}.0' in said
        assert f'twincore_tier_memories{{tier="{name}"}} {memories}.0' in said
    assert site.new_tenant().call(routes.TIERS).cold.users == 0

    for minutes, still in ((9, {subject(site, "omar")}), (1, set())):
        site.clock.advance(minutes=minutes)
        cooling.close_idle(site.service)
        assert set(site.service.views.hot()) == {site.service.home, *still}
