"""Changing the table, and what its rules then do."""

import pytest
from support.deployment import refused
from support.tables import table_with

import twincore_guard
import twincore_routing
from twincore import SetupError
from twincore.operations.audit.verify import verify
from twincore.schemas import routes
from twincore_audit import Tampered

NO_ADS = table_with("{id: no-ads, when: {purpose: marketing}, refuse: No marketing.}")


@pytest.fixture
def ann(site):
    return site.key("reviewer", name="Ann")


@pytest.fixture
def bo(site):
    return site.key("reviewer", name="Bo")


def propose(site, key, table=NO_ADS):
    return site.call(routes.PROPOSE, key, table=table, reason="Policy")


def test_the_guard_and_the_table_know_the_same_types():
    assert dict(twincore_routing.TYPES) == dict(twincore_guard.TYPES)
    assert set(twincore_routing.CATEGORIES) == set(twincore_guard.CATEGORIES)


def test_a_change_from_proposal_to_refusal(site, ann, bo):
    for purpose in ("marketing", "marketing", "support"):
        site.memory.remember("Hello", user_id="mia", purpose=purpose)
    proposal = propose(site, ann)
    assert (proposal.impact.requests, proposal.impact.changed) == (3, 2)
    assert any("no-ads" in change.text for change in proposal.diff)
    with refused("not_approved"):
        site.call(routes.ACTIVATE, ann, id=proposal.id)
    assert site.call(routes.APPROVE, bo, id=proposal.id, comment="Fine").status == "approved"
    site.call(routes.ACTIVATE, ann, id=proposal.id)

    site.restart()
    with refused("rule_refused") as caught:
        site.memory.remember("Hello", user_id="mia", purpose="marketing")
    assert "No marketing." in str(caught.value)
    (entry,) = site.memory.trail(user_id="mia", action="refuse")
    (rules,) = (one for one in site.call(routes.HISTORY) if one.digest == entry.table)
    assert (entry.rule, rules.version, rules.author, rules.approved_by) == (
        "no-ads",
        2,
        "Ann",
        ["Bo"],
    )
    assert rules.table == NO_ADS


def test_an_author_cannot_approve_with_any_of_their_keys(site, ann):
    proposal = propose(site, ann)
    for key in (
        ann,
        site.key("reviewer", name="ann "),
        site.key("reviewer", name="Ａnn", tenant="t"),
    ):
        with refused("own_proposal"):
            site.call(routes.APPROVE, key, id=proposal.id)


def test_the_table_in_force_sets_how_many_must_approve(site, ann, bo):
    site.activate(table_with(approvers=2))
    proposal = propose(site, ann, table_with(approvers=1))
    assert any(change.weakens for change in proposal.diff)
    with refused("digest_mismatch"):
        site.call(routes.APPROVE, bo, id=proposal.id, digest="0" * 64)
    assert site.call(routes.APPROVE, bo, id=proposal.id, digest=proposal.digest).status == "open"
    with refused("already_approved"):
        site.call(routes.APPROVE, site.key("reviewer", name="Bo"), id=proposal.id)
    with refused("not_approved"):
        site.call(routes.ACTIVATE, ann, id=proposal.id)
    site.call(routes.APPROVE, site.key("reviewer", name="Cy"), id=proposal.id)
    assert site.call(routes.ACTIVATE, ann, id=proposal.id).approved_by == ["Bo", "Cy"]


def test_rejection_is_final(site, ann, bo):
    proposal = propose(site, ann)
    assert site.call(routes.REJECT, bo, id=proposal.id, comment="No").reviews[0].comment == "No"
    with refused("proposal_rejected"):
        site.call(routes.APPROVE, bo, id=proposal.id)


def test_a_proposal_against_an_older_table_stays_outdated_after_a_rollback(site, ann, bo):
    stale = propose(site, ann, table_with(approvers=3))
    site.call(routes.APPROVE, bo, id=stale.id)
    site.activate(NO_ADS)
    rollback = site.call(routes.ROLLBACK, ann, version=1, reason="Undo")
    assert site.call(routes.RULES).version == 2
    site.call(routes.APPROVE, bo, id=rollback.id)
    rules = site.call(routes.ACTIVATE, ann, id=rollback.id)
    assert (rules.version, rules.table) == (3, twincore_routing.default_table())
    assert site.memory.remember("Hello", user_id="mia", purpose="marketing").id
    with refused("proposal_outdated"):
        site.call(routes.ACTIVATE, ann, id=stale.id)


def test_a_table_that_fails_lint_cannot_be_proposed(site, ann):
    with refused("invalid_table") as caught:
        propose(
            site, ann, table_with("{id: leak, when: {operation: write, intent: x}, core: system}")
        )
    assert "line " in str(caught.value)


def test_a_write_decided_by_the_old_table_does_not_commit_after_the_new_one(site, monkeypatch):
    encoder, waiting = site.service.index.encoder, [NO_ADS]
    embed = encoder.embed_stored

    def activate_meanwhile(texts):
        if waiting:
            site.activate(waiting.pop())
        return embed(texts)

    monkeypatch.setattr(encoder, "embed_stored", activate_meanwhile)
    with refused("rule_refused"):
        site.memory.remember("Ring 415-555-0142", user_id="mia", purpose="marketing")
    assert site.memory.erase("mia").status == "no_data"


def test_editing_the_stored_table_changes_nothing_and_is_reported(site):
    site.activate(NO_ADS)
    index = site.memory.trail(action="rules.activate")[-1].index
    assert site.service.rules.table.text == NO_ADS
    site.sql("UPDATE bodies SET sealed=(SELECT sealed FROM bodies WHERE idx=0) WHERE idx=?", index)
    with refused("rule_refused"):
        site.memory.remember("Hello", user_id="mia", purpose="marketing")
    with pytest.raises(Tampered) as caught:
        verify(site.store)
    assert caught.value.index == index
    site.restart()
    with pytest.raises(SetupError, match="active table"):
        site.runtime.warm()


def test_a_request_that_matches_no_rule_is_refused(site):
    site.activate("schema: 1\nrules: [{id: only, when: {user: true}, core: user}]")
    with refused("no_rule"):
        site.memory.remember("Shared")
    routed = site.call(routes.ROUTE, operation="write", text="Ring 415-555-0142", user_id="mia")
    assert (routed.rule, routed.text) == ("only", "Ring <PHONE_NUMBER_1>")
    assert site.memory.erase("mia").status == "no_data"


def test_the_guards_policy_comes_from_the_table(site):
    guard = {
        "actions": {"CREDIT_CARD": "refuse"},
        "allow": ["help@example.com"],
        "patterns": [{"type": "EMPLOYEE_ID", "regex": r"E-\d{6}"}],
    }
    site.activate(table_with(guard=guard))
    assert site.memory.remember("Badge E-123456", user_id="mia").text == "Badge <EMPLOYEE_ID_1>"
    assert site.memory.remember("Mail help@example.com").text == "Mail help@example.com"
    with refused("pii_refused"):
        site.memory.remember("Card 4111 1111 1111 1111", user_id="mia")


def test_a_join_lets_one_field_cross_and_logs_it(site):
    join = "core: both, join: {field: geo_hash, kind: store_inventory}"
    site.activate(
        table_with(f"{{id: near, when: {{operation: recall, user: true, intent: shop}}, {join}}}")
    )
    rows = [("store_inventory", "wx4g"), ("store_inventory", "wtw3"), ("knowledge", "wtw3")]
    stock = [
        site.memory.remember("Umbrellas in stock", kind=k, metadata={"geo_hash": g})
        for k, g in rows
    ]
    for place in ("wx4g", "wtw3"):
        site.memory.remember("I am here", user_id="mia", metadata={"geo_hash": place})

    def shared(user):
        found = site.memory.recall("umbrella", user_id=user, intent="shop")
        return [hit.id for hit in found if hit.core == "system"]

    assert (shared("mia"), shared("nobody")) == ([stock[1].id], [])
    (entry,) = site.memory.trail(user_id="mia", action="join")
    assert (entry.rule, entry.body["field"]) == ("near", "geo_hash")
    assert "wtw3" not in entry.model_dump_json()


@pytest.mark.parametrize("hidden", ["rules.reject", "rules.activate"])
def test_hiding_an_entry_from_searches_revives_no_proposal(site, hidden):
    proposal = site.call(routes.PROPOSE, table=table_with(approvers=2), reason="a test")
    reviewer = site.key("reviewer")
    site.call(routes.APPROVE, reviewer, id=proposal.id)
    if hidden == "rules.reject":
        site.call(routes.REJECT, reviewer, id=proposal.id, comment="second thoughts")
    else:
        site.activate(table_with(approvers=3))
    site.allow_updates("entries")
    newest = "SELECT max(idx) FROM entries WHERE action = ?"
    site.sql(f"UPDATE entries SET ref = 'x', action = 'x' WHERE idx = ({newest})", hidden)
    with refused("ledger_tampered"):
        site.call(routes.ACTIVATE, id=proposal.id)


def test_an_approval_lapses_with_its_key(site):
    proposal = site.call(routes.PROPOSE, table=table_with(approvers=2), reason="a test")
    stolen = site.call(routes.NEW_KEY, name="bo", roles=["reviewer"])
    site.call(routes.APPROVE, stolen.key, id=proposal.id)
    fresh = site.call(routes.ROTATE, id=stolen.id)
    with refused("not_approved"):
        site.call(routes.ACTIVATE, id=proposal.id)
    site.call(routes.APPROVE, fresh.key, id=proposal.id)
    assert site.call(routes.ACTIVATE, id=proposal.id).approved_by == ["bo"]


def test_an_update_under_a_laxer_table_reveals_nothing(site):
    written = site.memory.remember("Ring me on 415-555-0142", user_id="u1")
    site.activate(table_with(guard={"actions": {"PHONE_NUMBER": "keep"}}))
    with refused("would_unmask"):
        site.agent().update(written.id, pinned=True)
    assert site.agent().update(written.id, "Ring me at home").text == "Ring me at home"
