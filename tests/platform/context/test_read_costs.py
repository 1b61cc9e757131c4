"""A read opens what it can show, however much the user has, and a cache never changes an answer."""

from collections import Counter

import pytest
from support.tables import table_with

from twincore.engine import timeline
from twincore.operations.context import fitting
from twincore.operations.facts import scenes
from twincore.storage import records
from twincore.storage.commit import Commit
from twincore.storage.owner import Owner

pytestmark = pytest.mark.both_modes
HERE = {"user_id": "u", "session_id": "s"}
REVEAL = {"reveal": True, "purpose": "care"}


@pytest.fixture
def cost(monkeypatch):
    """Counts what the second of two equal calls opens, rechecks and works out."""
    counts = Counter()

    def count(holder, name, label, amount):
        real = getattr(holder, name)

        def counted(*given):
            counts[label] += amount(*given)
            return real(*given)

        monkeypatch.setattr(holder, name, counted)

    count(records, "open_version", "bodies", lambda *given: 1)
    count(Commit, "require_current", "rechecks", lambda _, seen: len(seen))
    count(timeline, "resolve", "topics", lambda _: 1)
    count(scenes, "stretches", "turns", len)
    count(Owner, "open", "values", lambda *given: given[-1].startswith("value "))

    def of(call):
        call()
        counts.clear()
        call()
        return +counts

    return of


def cited(context, kind):
    return [one for citation in context.citations if citation.kind == kind for one in citation.ids]


def test_more_steps_and_facts_cost_no_more(memory, cost):
    steps, facts = [], []

    def grow(count):
        for n in range(len(steps), count):
            steps.append(memory.offload("ok", action="query", **HERE).id)
            facts.append(memory.add_fact("likes" if n % 2 else f"r{n}", f"n{n}", user_id="u").id)
        return [
            cost(lambda: memory.steps(limit=1, **HERE)),
            cost(lambda: memory.facts(limit=1, user_id="u")),
            cost(lambda: memory.context("rows", budget=500, **HERE)),
        ]

    few = grow(12)
    assert few[:2] == [{"bodies": 1, "rechecks": 1}] * 2
    assert grow(30) == few
    context = memory.context("rows", budget=500, **HERE)
    assert cited(context, "step") == steps and cited(context, "fact")
    everything = {one for citation in context.citations for one in citation.ids}
    logged = [set(entry.body["returned"]) for entry in memory.trail(action="context")]
    assert everything in logged


@pytest.mark.slow
def test_more_turns_and_anchors_cost_no_more(memory, cost, monkeypatch):
    def grow(count):
        memory.remember_many({"text": "The train is late again.", **HERE} for _ in range(count))
        anchor = {"text": "Never book the night train.", "anchor": "constraint"}
        memory.remember_many({**anchor, "user_id": "a", "session_id": "s"} for _ in range(count))
        return [
            cost(lambda: memory.scenes(limit=1, user_id="u")),
            cost(lambda: memory.scenes(limit=1, **HERE)),
            cost(lambda: memory.context("train", budget=150, **HERE)),
            cost(lambda: memory.context("train", budget=150, user_id="a", session_id="s")),
        ]

    assert grow(40) == grow(40)


def test_a_reveal_opens_only_the_values_that_it_shows(site, memory, cost):
    first = memory.remember("Call 415-555-0100", user_id="u")
    memory.remember(", ".join(f"415-555-01{n}" for n in range(10, 40)), user_id="u")

    def reveal():
        site.service.vaults.forget(site.store.keys.find_subject(site.service.home, "u").id)
        assert memory.get(first.id, **REVEAL).text == "Call 415-555-0100"

    assert cost(reveal)["values"] == 1


def test_what_is_kept_follows_readers_changes_and_time(site, memory):
    plain, payroll = site.agent(), site.agent("payroll", name="payroll")

    def seen(agent):
        context = agent.context("zzz", budget=4000, **HERE)
        steps, facts = [s.id for s in agent.steps(**HERE)], [f.id for f in agent.facts(user_id="u")]
        assert (cited(context, "step"), sorted(cited(context, "fact"))) == (steps, sorted(facts))
        return {*steps, *facts, *(m for s in agent.scenes(user_id="u") for m in s.sources)}

    def store(**limits):
        turn = memory.remember("The train is late.", **HERE, **limits).id
        fact = memory.add_fact("likes", turn, sources=[turn], user_id="u").id
        return [turn, fact, memory.offload("ok", action="query", **HERE, **limits).id]

    common, limited, brief = store(), store(readers=["payroll"]), store(ttl_seconds=60)
    assert seen(payroll) == {*common, *limited, *brief}
    assert seen(plain) == {*common, *brief}
    site.clock.advance(seconds=60)
    assert seen(plain) == set(common)
    memory.update(common[0], readers=["payroll"])
    assert seen(plain) == {common[2]}
    memory.offload(
        "no", action="query", status="failed", replaces=common[2], readers=["payroll"], **HERE
    )
    assert seen(plain) == set()
    assert [step.status for step in payroll.steps(**HERE)] == ["failed", "done"]
    for one in (limited[0], limited[2]):
        memory.delete(one)
    assert seen(payroll) == set(common)
    cared = store(purpose="care")
    assert seen(plain) == set(cared)
    site.request("withdrawal", "u", purpose="care")
    assert seen(plain) == set()


def test_a_context_cites_nothing_that_went_while_it_was_fitted(memory, monkeypatch):
    steps = [memory.offload("ok", action="query", **HERE).id for _ in range(10)]
    fact, fit = memory.add_fact("likes", "tea", user_id="u").id, fitting.fit
    doomed = [fact, steps[0]]

    def fit_and_delete(*given):
        fitted = fit(*given)
        if doomed:
            memory.delete(doomed.pop())
        return fitted

    monkeypatch.setattr(fitting, "fit", fit_and_delete)
    context = memory.context("tea", budget=500, **HERE)
    assert (cited(context, "step"), cited(context, "fact")) == (steps[1:], [])


def test_a_turn_that_has_faded_is_left_out(site, memory):
    when, decay = "{operation: write, user: true}", "{half_life_days: 1, forget_below: 0.5}"
    rule = f"{{id: user-write, when: {when}, core: user, decay: {decay}}}"
    site.activate(table_with(rule))
    memory.remember("The train is late.", **HERE)
    site.clock.advance(days=2)
    fresh = memory.remember("The bus is here.", **HERE)
    context = memory.context("train", budget=2000, **HERE)
    assert (cited(context, "message"), context.omitted) == ([fresh.id], {})
