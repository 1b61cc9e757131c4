"""A proposal's retention, applied to what is already stored."""

import shutil
from datetime import timedelta

import pytest
from support.deployment import refused
from support.tables import table_with

from twincore.operations.admin.recovery import Overrides
from twincore.operations.admin.restore import restore
from twincore.operations.jobs import expiry
from twincore.operations.memory import retention
from twincore.schemas import routes


def keeping(days, *rules, more=""):
    when = "{operation: write, user: true}"
    return table_with(
        *rules, f"{{id: user-write, when: {when}, core: user, retention_days: {days}{more}}}"
    )


def propose(site, table):
    return site.memory.propose(table, "Storage limitation", apply_to_stored=True)


def activate(site, proposal):
    site.as_key(site.key("reviewer")).approve(proposal.id)
    return site.memory.activate(proposal.id)


def states(site, *written):
    return [site.sql("SELECT state FROM memories WHERE id = ?", one.id)[0][0] for one in written]


@pytest.mark.both_modes
def test_the_impact_says_what_then_happens(site):
    memory, start = site.memory, site.clock()
    old, held, frozen = (memory.remember("I am vegan", user_id=u) for u in ("mia", "bo", "cy"))
    shared = memory.remember("We open at nine")
    memory.set_block("human", "Likes tea", user_id="mia")
    site.clock.advance(days=20)
    recent = memory.remember("I row", user_id="mia")
    brief = memory.remember("I ski", user_id="mia", ttl_seconds=25 * 86400)
    hold = memory.place_hold("bo", "A dispute")
    site.request("restriction", "cy")
    site.clock.advance(days=20)
    assert len(memory.recall("vegan", user_id="mia")) == 3

    proposal = propose(site, keeping(30))
    stored = proposal.impact.stored
    assert (stored.shortened, stored.at_once, stored.held, stored.unreached) == (5, 2, 2, 0)
    with refused("digest_mismatch"):
        site.as_key(site.key("reviewer")).approve(proposal.id, apply_to_stored=False)
    assert len(site.texts("mia")) == 3
    assert activate(site, proposal).apply_to_stored

    assert {hit.id for hit in memory.recall("vegan", user_id="mia")} == {recent.id, brief.id}
    assert not memory.facts(user_id="mia").items
    assert not memory.blocks(user_id="mia").items
    end = start + timedelta(days=50)
    assert memory.get(recent.id).expires_at == memory.history(recent.id)[0].expires_at == end
    assert memory.get(brief.id).expires_at == brief.expires_at
    expiry.expire(site.service)
    assert states(site, old, held, frozen, shared) == ["expired", "live", "live", "live"]
    exported = {one["id"]: one for one in memory.export("mia")["memories"]}[recent.id]
    assert (exported["expires_at"][:19], exported["retention_days"]) == (end.isoformat()[:19], 30)
    site.assert_sound()

    memory.release_hold(hold.id)
    site.clock.advance(days=10)
    expiry.expire(site.service)
    assert states(site, held, frozen, recent) == ["expired", "live", "expired"]


def test_it_never_lengthens_and_keeps_to_the_recorded_rule(site):
    memory = site.memory
    pay = "{id: pay, when: {operation: write, user: true, purpose: pay}, core: user}"
    site.activate(keeping(90, pay, more=", decay: {half_life_days: 900, forget_below: 0.1}"))
    first, merged = memory.remember("I row", user_id="mia"), memory.remember("I ski", user_id="x")
    other = memory.remember("I earn little", user_id="mia", purpose="pay")
    site.activate(keeping(30))
    assert memory.get(first.id).expires_at == first.expires_at

    # The table that is in force can be applied later.
    proposal = propose(site, keeping(30))
    assert (proposal.impact.stored.shortened, proposal.impact.stored.unreached) == (2, 1)
    activate(site, proposal)
    longer = propose(site, keeping(60))
    assert longer.impact.stored.shortened == 0
    activate(site, longer)
    later = memory.remember("I swim", user_id="mia")
    memory.recall("row", user_id="mia")
    memory.update(first.id, "I row a lot")
    memory.merge("x", "mia")
    ends = [memory.get(one.id).expires_at for one in (first, merged, later, other)]
    assert [end and (end - site.clock()).days for end in ends] == [30, 30, 60, None]
    site.assert_sound()


def test_a_sweep_that_is_cut_short_hides_at_once_and_goes_on(site, monkeypatch):
    written = [site.memory.remember(f"Note {n}", user_id="mia") for n in range(3)]
    written.append(site.memory.set_block("human", "Likes tea", user_id="mia"))
    site.clock.advance(days=40)
    monkeypatch.setattr(retention, "STEP", 1)
    monkeypatch.setattr(retention, "_STEPS_AT_ONCE", 0)
    activate(site, propose(site, keeping(30)))
    assert site.texts("mia") == []
    # An edit does not build on what is past its period, nor end with it.
    assert site.memory.set_block("human", "Rows", user_id="mia", append=True).text == "Rows"
    site.assert_sound()
    monkeypatch.setattr(retention, "_STEPS_AT_ONCE", 1)
    for _ in range(len(written) + 1):
        expiry.expire(site.service)
    assert states(site, *written) == ["expired"] * 4
    assert [block.text for block in site.memory.blocks(user_id="mia")] == ["Rows"]


def test_fsck_finds_a_shortening_that_was_undone(site):
    written = site.memory.remember("Note", user_id="mia")
    activate(site, propose(site, keeping(30)))
    site.sql("DELETE FROM marks WHERE name = 'shortenings'")
    site.sql("UPDATE memories SET expires_at = ?", written.expires_at.timestamp())
    faults = site.call(routes.FSCK, repair=True).faults
    assert [(fault.store, fault.repaired) for fault in faults] == [("catalogue", True)] * 2
    assert (site.memory.get(written.id).expires_at - site.clock()).days == 30
    site.assert_sound()


@pytest.mark.embedded_only("it copies the data directory")
def test_a_restore_applies_it_again(site):
    old = site.memory.remember("I row", user_id="mia")
    site.clock.advance(days=40)
    recent = site.memory.remember("I ski", user_id="mia")
    site.close()
    copy = shutil.copytree(site.settings.data, site.folder / "copy")
    site.start()
    activate(site, propose(site, keeping(30)))
    site.close()
    assert restore(site.settings, copy, copy, Overrides(True), clock=site.clock).choices_applied
    site.start()
    assert states(site, old, recent) == ["expired", "live"]
    assert (site.memory.get(recent.id).expires_at - site.clock()).days == 30
    site.assert_sound()


def test_a_table_with_no_period_has_nothing_to_apply(site):
    with refused("invalid"):
        propose(site, "schema: 1\nrules: [{id: only, when: {user: true}, core: user}]")
