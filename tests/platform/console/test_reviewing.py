"""The rule editor's forms, a proposal's page, and trying a message."""

import html
import re

import pytest
from support.tables import table_with

from twincore.interfaces.console import table_form
from twincore.schemas import routes
from twincore_routing import default_table, parse


@pytest.fixture
def tom(site, visitor):
    return visitor(site.key("reviewer", name="Tom"))


def edited(text=None, **fields):
    table = parse(text or default_table())
    return table_form.apply(table.text, table, table_form.fields_of(table) | fields)


def form(**fields):
    text = default_table()
    return {"table": text, "shown": text, "base": 1, **table_form.fields_of(parse(text)), **fields}


def test_each_field_changes_its_own_part_and_can_be_undone():
    fields = {
        "days.user-write": "",
        "days.system-write": "7",
        "readers.user-write": "Support，billing",
        "action.PHONE_NUMBER": "redact",
        "allow": "Desk Lamp\n\n it's: {no} \n故宫",
        "refusal.category": "health",
        "refusal.operation": "write",
        "refusal.reason": "No: #health",
    }
    table = parse(edited(**fields))
    rules = {rule.id: rule.spec for rule in table.rules}
    assert [rules[id].retention_days for id in ("user-write", "system-write")] == [None, 7]
    assert rules["user-write"].readers == ["support", "billing"]
    assert (table.rules[0].spec.refuse, table.rules[0].when.categories) == (
        "No: #health",
        {"health"},
    )
    assert table.guard.actions == {"PHONE_NUMBER": "redact"}
    assert table.guard.allow == ("Desk Lamp", "it's: {no}", "故宫")
    assert re.findall("^#.*", table.text, re.M) == re.findall("^#.*", default_table(), re.M)

    shipped = parse(default_table())
    undone = parse(edited(table.text, **table_form.fields_of(shipped), **{"drop.refusal-1": "on"}))
    assert (undone.rules, undone.guard) == (shipped.rules, shipped.guard)
    assert edited() == default_table()


def test_an_untouched_field_does_not_undo_an_edit_of_the_yaml(site, tom):
    text = default_table().replace("days: 90", "days: 60")
    tom.send("propose", to="/rules/new", **form(table=text, allow="Desk Lamp", reason="Less."))
    (proposal,) = site.call(routes.PROPOSALS)
    assert "days: 60" in proposal.table and "Desk Lamp" in proposal.table


@pytest.mark.parametrize(
    ("fields", "told"),
    [
        ({"days.user-write": "a month"}, "whole number of days"),
        ({"refusal.keywords": "!!"}, "message that the caller"),
        ({"refusal.reason": "No."}, "at least one condition"),
        ({"readers.user-write": "客服"}, "“客服” cannot be a role"),
    ],
)
def test_a_field_that_cannot_be_used_is_explained_and_kept(site, tom, fields, told):
    assert told in tom.send("propose", 422, to="/rules/new", **form(**fields, reason="Why."))
    (typed,) = fields.values()
    assert re.search(f'value="{typed}"( selected| inputmode)', html.unescape(tom.page.text))
    assert not site.call(routes.PROPOSALS)


def test_author_and_approver_see_lints_warning(site, tom, visitor):
    table = table_with("{id: pay, when: {keywords: [工资，奖金]}, refuse: No pay.}")
    assert "this is one keyword" in tom.send("check", to="/rules/new", table=table)
    tom.send("propose", table=table, reason="Pay.")
    assert "被当作一个关键词" in visitor(site.key("reviewer")).open(f"{tom.path}?lang=zh")
    assert "this is one keyword" in site.call(routes.PROPOSALS)[0].warnings[0]


def test_a_reason_that_would_be_masked_is_shown_first(site, tom):
    sent = {"to": "/rules/new", "table": table_with(), "reason": "Asked by mia@example.com"}
    assert "recorded as “Asked by <EMAIL_ADDRESS>”" in tom.send("propose", 422, **sent)
    assert not site.call(routes.PROPOSALS) and 'name="accepted"' in tom.page.text
    assert "ready for review" in tom.send("propose", **sent, accepted="Asked by <EMAIL_ADDRESS>")


def test_a_lapsed_approval_shows_as_lapsed_throughout(site, tom):
    proposal = site.memory.propose(table_with(), "Tidy.")
    lin = site.call(routes.NEW_KEY, name="Lin", roles=["reviewer"])
    site.as_key(lin.key).approve(proposal.id)
    site.call(routes.REVOKE, id=lin.id)
    text = tom.open(f"/rules/proposals/{proposal.id}")
    assert "Approvals: 0 of 1" in text and "Lapsed" in text and "Nobody has" not in text
    tom.send("approve")
    tom.send("activate")
    text = tom.open(f"/rules/proposals/{proposal.id}")
    assert "Approvals: 1 of 1" in text and "Lapsed" in text
    done = site.memory.proposal(proposal.id)
    assert [[one.reviewer for one in some] for some in (done.reviews, done.lapsed)] == [
        ["Tom"],
        ["Lin"],
    ]


def test_history_names_who_activated_and_a_rollback_and_an_auditor_reads_it(site, tom, visitor):
    site.activate(table_with())
    back = site.call(routes.ROLLBACK, version=1, reason="A mistake.")
    tom.open(f"/rules/proposals/{back.id}")
    tom.send("approve")
    assert re.search("Rollback to version 1 .* approved by Tom Tom", tom.send("activate"))
    auditor = visitor(site.key("auditor"))
    auditor.open("/rules")
    assert "A mistake." in auditor.open(auditor.links("proposals/")[0])


def test_an_outdated_proposal_is_proposed_again_without_undoing_what_came_between(site, tom):
    old = site.memory.propose(default_table().replace("days: 90", "days: 30"), "Less.")
    site.activate(default_table().replace("allow: []", "allow: [Desk Lamp]"))
    tom.open(f"/rules/proposals/{old.id}")
    text = tom.open(tom.links("/rules/new")[0])
    assert "kept 30 days (was: kept 90 days)" in text and "leaves the allow list" not in text


def test_a_trial_shows_what_the_write_would_do(site, tom):
    site.activate(
        table_with(
            "{id: shut, when: {role: intern}, refuse: Not for interns.}",
            "{id: user-write, when: {operation: write, user: true}, core: user, "
            "retention_days: 9, skip_chatter: true}",
            guard={"actions": {"IP_ADDRESS": "keep", "CREDIT_CARD": "refuse"}},
        )
    )

    def tried(text, **fields):
        return tom.send("try", to="/try", text=text, **fields).partition("Under the table")[2]

    text = tried("My diabetes app is at 203.0.113.7")
    assert "Kept in clear IP address Special category Health" in text and "Nothing to" not in text
    assert "9 days" in text
    text = tried("Card 4111 1111 1111 1111")
    assert "Refused Reason The guard refuses text that holds: Card" in text and "days" not in text
    assert "Skipped as chatter" in (text := tried("ok")) and "days" not in text
    assert "Refused Reason This is a turn" in tried("Hello there", about="nobody", kind="message")
    assert "needs the curator role" in tried("Hello there", about="nobody", sender="agent")
    assert "Not for interns." in tried("Hello there", role="intern")
    assert '<option value="intern" selected' in tom.page.text


@pytest.mark.parametrize(("operation", "told"), [("write", "the same"), ("recall", "differently")])
def test_a_trial_compares_all_of_a_rules_terms(site, tom, operation, told):
    table = default_table().replace(
        "  - id: user-recall\n", "  - id: user-recall\n    upstream: false\n"
    )
    asked = {"operation": operation, "proposal": site.memory.propose(table, "Tighter.").id}
    assert f"treats this message {told}" in tom.send("try", to="/try", text="Hello", **asked)


def test_a_refusal_goes_with_the_examples_that_name_it():
    text = edited(**{"refusal.purpose": "ads", "refusal.reason": "No."})
    text += "  - {request: {operation: write, user: true, purpose: ads}, rule: refusal-1}\n"
    assert edited(text, **{"drop.refusal-1": "on"}).split() == default_table().split()


def test_readers_that_no_key_has_are_pointed_out(site, tom):
    site.key("agent", "support")
    fields = form(**{"readers.user-write": "support, suport"}, reason="Tighter.")
    for step in ("check", "propose"):
        assert "No active key has the role: suport " in tom.send(step, to="/rules/new", **fields)
