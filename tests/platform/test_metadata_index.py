"""A read opens only what it shows, and the index answers as the memories themselves would."""

import random
from dataclasses import replace
from datetime import UTC, datetime
from unittest import mock

import pytest
from support.tables import table_with

from twincore.engine import filters, metadata
from twincore.engine.metadata import _segments
from twincore.engine.visibility import Visibility, info_of
from twincore.operations.jobs import purge, segments
from twincore.schemas import routes
from twincore.schemas.kinds import MemoryBody
from twincore.storage import records
from twincore.storage.caller import Caller
from twincore.storage.owner import Owner, new_id
from twincore.storage.tables import catalogue
from twincore.storage.tables.statuses import SubjectStatus
from twincore_guard._masked import _restore

VALUES = [
    *(0, 1, 1.0, -0.0, 2.5, True, False, None, 2**53, 2**53 + 1, 10**400),
    *("1", "", "tea", "茶", "2025", "2025-01-31", "2025-01-31 noon", "2025-13-45"),
    *("2025-01-31T00:00:00Z", "2025-01-31T01:00:00+01:00", "2025-01-31T00:00:00.000001Z"),
    *([], [1, "tea"], [None], [[1]], {"a": 1}),
]
OWNER = Owner(new_id(), new_id(), bytes(32))


def random_record(chance, order):
    time = datetime.fromtimestamp(chance.randrange(4), UTC).isoformat()
    body = MemoryBody(
        kind=chance.choice(["message", "note"]),
        purpose=chance.choice([None, "care"]),
        session=chance.choice([None, "a" * 32, "0" * 32]),
        occurred_at=time,
        created_at=time,
        readers=chance.choice([[], [], ["payroll"]]),
        ttl_until=chance.choice([None, 1, 3]),
        path=chance.choice([[], ["a"], ["a", "b"]]),
    )
    held = {key: chance.choice(VALUES) for key in "xy" if chance.random() < 0.8}
    masked = _restore({"text": "a", "speaker": None, "source": None, "metadata": held, "spans": []})
    row = catalogue.row_of(new_id(), OWNER.tenant, OWNER.id, "user", order)
    return records.Record(row, OWNER, body, masked, "rule")


def random_visibility(chance):
    scalars = [one for one in VALUES if not isinstance(one, list | dict)]
    name = chance.choice(["eq", "ne", "in", *filters.RANGES])
    operand = chance.choice([one for one in scalars if one is not None or name in ("eq", "ne")])
    asked = {chance.choice("xyz"): {name: chance.sample(scalars, 3) if name == "in" else operand}}
    tests = filters.compile_filters(asked, filters.for_guard(asked))
    caller = Caller("", OWNER.tenant, frozenset([chance.choice(["agent", "payroll"])]))
    plain = Visibility(caller, OWNER, SubjectStatus(), chance.randrange(3), tests)
    other = {
        "tests": [*tests, filters.Within(chance.choice([None, ["0" * 32]]), 1, 3)],
        "kind": "note",
        "under": frozenset([chance.choice("ab")]),
        "status": SubjectStatus(withdrawn=frozenset([OWNER.hash("purpose", "care")])),
    }
    return replace(plain, **{k: v for k, v in other.items() if chance.random() < 0.2})


@pytest.mark.parametrize("seed", range(4))
def test_after_any_changes_it_shows_just_what_each_memory_would(seed):
    chance, live, columns = random.Random(seed), {}, metadata.Columns.of([])
    for _ in range(6):
        changed = chance.sample(range(150), 50)
        new = {order: random_record(chance, order) for order in changed if chance.random() < 0.8}
        live = {order: one for order, one in live.items() if order not in changed} | new
        columns = columns.changed(changed, [metadata.Columns.of([*new.values()])])
        index = metadata.MetadataIndex(metadata.Columns.load(columns.dump()))
        infos = [info_of(live[order]) for order in sorted(live)]
        assert [index.info(index.position(info.id)) for info in infos] == infos
        for _ in range(60):
            visibility = random_visibility(chance)
            assert list(index.shown(visibility)) == list(map(visibility.shows, infos)), visibility


@pytest.fixture
def shelf(site, monkeypatch):
    """Twenty memories of one user's, stored in several segments."""
    monkeypatch.setattr(segments, "BEHIND", 5)
    monkeypatch.setattr(_segments, "SIZE", 4)
    writes = [
        {"text": f"Shelf {n} holds tea.", "user_id": "mia", "metadata": {"row": f"r{n % 10}"}}
        for n in range(19)
    ]
    written = site.memory.remember_many([*writes, {"text": "I live in Oslo.", "user_id": "mia"}])
    segments.keep(site.service)
    assert site.sql("SELECT count(*) FROM segments") == [(6,)]
    return [one.id for one in written]


def stored(site):
    owner = site.store.keys.find_subject(site.service.home, "mia")
    with site.store.ledger.snapshot() as connection:
        return metadata.load(connection, owner)[0]


def answers(site):
    memory = site.memory
    return [
        [(hit.id, hit.score) for hit in memory.recall("tea", user_id="mia", **narrowed)]
        for narrowed in ({}, {"filters": {"row": "r3"}})
    ] + [site.texts("mia"), memory.profile(user_id="mia").text]


@pytest.mark.both_modes
def test_a_first_recall_opens_only_its_results_and_the_facts(site, shelf):
    site.restart()
    with mock.patch.object(records, "open_version", wraps=records.open_version) as opened:
        hits = site.memory.recall("tea", user_id="mia", filters={"row": "r3"})
    assert {hit.id for hit in hits} == {shelf[3], shelf[13]}
    assert opened.call_count == 2 + len(site.memory.facts(user_id="mia")) == 3


def test_answers_are_the_same_from_segments_with_later_changes_and_from_none(site, shelf):
    site.memory.update(shelf[0], "Shelf 0 holds rice.", metadata={"row": "r3"})
    site.memory.delete(shelf[13])
    site.memory.remember("I moved to Bergen.", user_id="mia")
    site.service.views.forget_all()
    from_segments = answers(site)
    site.assert_sound()
    site.sql("DELETE FROM segments")
    site.service.views.forget_all()
    assert answers(site) == from_segments
    assert {id for id, _ in from_segments[1]} == {shelf[0], shelf[3]}


def test_nothing_in_it_is_readable_and_a_purge_or_an_erasure_leaves_nothing(site, shelf):
    assert not any(b'"row"' in bytes(one) for (one,) in site.sql("SELECT sealed FROM segments"))
    assert b'"r9"' in stored(site).dump()
    site.memory.delete(shelf[9])
    site.run_jobs()
    assert b'"r9"' not in stored(site).dump() and len(stored(site)) == 19
    site.memory.erase("mia")
    assert site.sql("SELECT count(*) FROM segments") == [(0,)]


def test_a_damaged_body_stops_no_purge(site, shelf):
    damaged = site.memory.remember("Shelf 20 holds figs.", user_id="mia").id
    site.memory.delete(shelf[9])
    site.sql("DELETE FROM bodies WHERE idx = (SELECT entry FROM memories WHERE id = ?)", damaged)
    purge.purge(site.service)
    assert site.sql("SELECT count(*) FROM purges") == [(0,)]
    assert not len(stored(site))


def test_fsck_finds_an_index_that_outlasted_its_erasure(site, shelf):
    rows = site.sql("SELECT * FROM segments")
    site.memory.erase("mia")
    for row in rows:
        site.sql("INSERT INTO segments VALUES (?, ?, ?, ?)", *row)
    assert [one.store for one in site.call(routes.FSCK, repair=True).faults] == ["metadata index"]
    assert site.sql("SELECT count(*) FROM segments") == [(0,)]


def test_a_merge_takes_the_sources_segments_away(site, shelf):
    site.memory.merge("mia", "omar")
    site.run_jobs()
    omar = site.store.keys.find_subject(site.service.home, "omar")
    assert site.sql("SELECT DISTINCT owner FROM segments") == [(omar.id,)]


def test_a_period_applied_to_what_is_stored_reaches_the_segments(site, shelf):
    site.clock.advance(days=5)
    late = site.memory.remember("Shelf 20 holds tea.", user_id="mia").id
    rule = "{id: user-write, when: {operation: write, user: true}, core: user, retention_days: 3}"
    asked = {"table": table_with(rule), "reason": "less", "apply_to_stored": True}
    proposal = site.call(routes.PROPOSE, **asked)
    site.call(routes.APPROVE, site.key("reviewer"), id=proposal.id)
    site.call(routes.ACTIVATE, id=proposal.id)
    assert [hit.id for hit in site.memory.recall("tea", user_id="mia", limit=1)] == [late]
    site.assert_sound()


@pytest.mark.parametrize("damage", ["DELETE FROM segments", "UPDATE segments SET sealed = ''"])
@pytest.mark.parametrize("name", ["min(name)", "'head'"])
def test_a_damaged_index_changes_no_answer_and_fsck_mends_it(site, shelf, damage, name):
    before = answers(site)
    site.sql(f"{damage} WHERE name IN (SELECT {name} FROM segments)")
    site.service.views.forget_all()
    assert answers(site) == before
    assert [one.store for one in site.call(routes.FSCK, repair=True).faults] == ["metadata index"]
    site.assert_sound()
    assert len(stored(site)) == 20


def test_a_start_indexes_and_opens_a_large_system_memory(site, monkeypatch):
    monkeypatch.setattr(segments, "BEHIND", 2)
    site.memory.remember_many({"text": f"Shelf {n} holds tea."} for n in range(3))
    site.runtime.warm()
    view = site.service.views.hot()[site.service.home]
    # Nor does a recall wait for a request that holds the view.
    with (
        view.lock,
        mock.patch.object(records, "open_version", wraps=records.open_version) as opened,
    ):
        assert len(site.memory.recall("tea", limit=1)) == opened.call_count == 1
