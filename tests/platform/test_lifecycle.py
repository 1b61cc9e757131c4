"""Expiry, decay, chatter, cores that fail, and a change of embedder."""

import shutil
import threading
from dataclasses import replace

import pytest
from presidio_analyzer import EntityRecognizer
from support.deployment import refused
from support.tables import table_with

from twincore.schemas import routes
from twincore.storage.cores.contract import CoreError

USER_WRITE = "{{id: user-write, when: {{operation: write, user: true}}, core: user, {}}}"


def test_ttl_and_retention_hide_at_once_and_a_job_purges(site):
    brief = site.memory.remember("Brief note", user_id="mia", ttl_seconds=60)
    long = site.memory.remember("Long note", user_id="mia", ttl_seconds=10**8)
    assert (long.expires_at - site.clock()).days == 90
    site.clock.advance(seconds=59)
    assert len(site.memory.recall("note", user_id="mia")) == 2
    site.clock.advance(seconds=1)
    assert [hit.id for hit in site.memory.recall("note", user_id="mia")] == [long.id]
    site.clock.advance(days=89)
    assert site.memory.update(long.id, "Longer note").expires_at == long.expires_at
    site.clock.advance(days=1)
    assert site.texts("mia") == []
    site.run_jobs()
    assert site.actions(memory_id=brief.id) == ["write", "expire"]
    site.assert_sound()


def test_decay_spares_what_is_used_important_or_pinned(site):
    site.activate(table_with(USER_WRITE.format("decay: {half_life_days: 10, forget_below: 0.25}")))
    for text, resists in {
        "Kites": {},
        "Boats": {},
        "Allergies": {"importance": 1.0},
        "Vows": {"pinned": True},
    }.items():
        site.memory.remember(text, user_id="mia", **resists)
    site.clock.advance(days=10)
    (used,) = site.memory.recall("boats", user_id="mia", limit=1, explain=True)
    assert (used.text, used.explain["decay"]) == ("Boats", pytest.approx(0.75))
    site.clock.advance(days=11)
    site.run_jobs()
    assert site.texts("mia") == ["Boats", "Allergies", "Vows"]
    site.assert_sound()


def test_a_rule_can_drop_chatter(site):
    site.activate(table_with(USER_WRITE.format("skip_chatter: true")))
    written = site.memory.remember_many(
        {"text": t, "user_id": "mia"} for t in ("ok", "好的", "I row")
    )
    assert [one.id is None for one in written] == [True, True, False]
    assert site.texts("mia") == ["I row"]


def test_a_core_that_is_down_loses_nothing(site, monkeypatch):
    shared = site.memory.remember("Boats are for hire")
    site.memory.remember("I like kites", user_id="mia")

    def down(*_, **__):
        raise CoreError("down")

    with monkeypatch.context() as patch:
        for method in ("put", "nearest", "match"):
            patch.setattr(site.service.index.indexers["user"].core, method, down)
        written = site.memory.remember("I row boats", user_id="mia")
        found = site.memory.recall("boats", user_id="mia", intent="answer")
        assert not written.indexed
        assert site.memory.get(written.id).text == "I row boats"
        assert (found.degraded, [hit.id for hit in found]) == (True, [shared.id])
    site.run_jobs()
    found = site.memory.recall("boats", user_id="mia")
    assert (found.degraded, found[0].id) == (False, written.id)


def test_a_core_past_the_deadline_is_left_out(site, monkeypatch):
    site.memory.remember("Boats are for hire")
    site.memory.remember("I row boats", user_id="mia")
    site.service.settings = replace(site.settings, recall_deadline_seconds=1)
    core, released = site.service.index.indexers["system"].core, threading.Event()
    nearest = core.nearest
    monkeypatch.setattr(core, "nearest", lambda *a, **k: released.wait(60) and nearest(*a, **k))
    found = site.memory.recall("boats", user_id="mia", intent="answer")
    released.set()
    assert found.degraded
    assert "system" not in [hit.core for hit in found]


@pytest.mark.embedded_only("it deletes from a core's folder")
def test_lost_cores_are_rebuilt_from_the_ledger(site):
    kept = [site.memory.remember("I row boats", user_id=user).id for user in ("mia", None)]
    site.memory.delete(site.memory.remember("I sail boats", user_id="mia").id)
    site.close()
    for core in ("user-core", "system-core"):
        shutil.rmtree(site.settings.data / core)
    site.start()
    site.runtime.warm()
    found = site.memory.recall("boats", user_id="mia", intent="answer")
    assert sorted(hit.id for hit in found) == sorted(kept)
    site.assert_sound()


def test_another_embedder_is_refused_until_reindex(site):
    written = site.memory.remember("I row boats", user_id="mia")
    site.memory.remember("I keep bees", user_id="mia")
    site.settings = replace(site.settings, embedder="sentence-transformers/all-MiniLM-L6-v2")
    site.restart()
    with refused("embedder_mismatch") as caught:
        site.runtime.warm()
    assert "twincore reindex" in str(caught.value)
    site.call(routes.REINDEX)
    site.settings = replace(site.settings, embedder=None)
    site.restart()
    assert site.memory.recall("water sports", user_id="mia")[0].id == written.id
    assert site.service.index.model.endswith("L6-v2")
    site.assert_sound()


def test_a_guard_that_fails_refuses_the_request(deploy, tmp_path):
    class Broken(EntityRecognizer):
        def load(self):
            pass

        def analyze(self, text, entities, nlp_artifacts=None):
            raise RuntimeError(text)

    with deploy(tmp_path, recognizers=[Broken(["BADGE"])]) as site:
        with refused("guard_failed") as caught:
            site.memory.remember("Ring 415-555-0142", user_id="mia")
        assert "0142" not in str(caught.value)
        assert site.actions(action="write") == []


@pytest.mark.embedded_only("it deletes from a core's folder")
def test_a_core_found_damaged_while_running_is_rebuilt_by_the_next_job(site):
    site.memory.remember("I row on Saturdays", user_id="u1")
    site.restart()
    site.service.rebuild_cores()  # opens the core, and none of its shards
    shutil.rmtree(next((site.settings.data / "user-core").glob("shard-*")))
    assert site.memory.recall("rowing", user_id="u1").degraded
    site.run_jobs()
    found = site.memory.recall("rowing", user_id="u1")
    assert len(found) == 1 and not found.degraded


def test_a_result_that_only_fills_the_answer_still_fades(site):
    site.activate(table_with(USER_WRITE.format("decay: {half_life_days: 10, forget_below: 0.25}")))
    site.memory.remember_many({"text": t, "user_id": "mia"} for t in ("Boats", "The tax is due"))
    site.clock.advance(days=10)
    assert len(site.memory.recall("boats", user_id="mia")) == 2
    site.clock.advance(days=11)
    site.run_jobs()
    assert site.texts("mia") == ["Boats"]


def test_a_hung_system_core_leaves_the_user_core_its_threads(site):
    site.memory.remember("I row boats", user_id="mia")
    released = threading.Event()
    for _ in range(100):
        site.service.searchers["system"].submit(released.wait, 60)
    found = site.memory.recall("boats", user_id="mia")
    released.set()
    assert len(found) == 1 and not found.degraded
