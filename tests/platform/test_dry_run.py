"""`POST /v1/route` against the real request."""

from itertools import product

from support.deployment import refused
from support.tables import table_with

from twincore import TwincoreError
from twincore.schemas import routes

TABLE = table_with(
    "{id: interns, when: {role: intern, pii: any}, refuse: Not for interns.}",
    "{id: ads, when: {purpose: ads}, refuse: No ads.}",
    "{id: health, when: {operation: write, user: true, category: health}, core: user, "
    "retention_days: 7, legal_basis: consent}",
    "{id: user-write, when: {operation: write, user: true}, core: user, skip_chatter: true}",
    guard={"actions": {"CREDIT_CARD": "refuse"}},
)
TEXTS = ("ok", "I have diabetes", "Call 415-555-0142", "Card 4111 1111 1111 1111")
LABELS = ({}, {"purpose": "ads"}, {"kind": "message"}, {"kind": "published"})


def test_a_proposal_is_tried_as_it_then_acts(deploy, tmp_path):
    with deploy(tmp_path, strikes_per_minute=10**6) as site:
        reviewer, proposal = site.key("reviewer"), site.memory.propose(TABLE, "Stricter.")
        roles = (("agent",), ("curator",), ("agent", "intern"), ("officer",))
        asked = [
            (some, {"operation": "write", "text": text, "user_id": user, **labels})
            for some, text, user, labels in product(roles, TEXTS, ("mia", None), LABELS)
        ] + [
            (some, {"operation": "recall", "query": text, "user_id": user, **labels})
            for some, text, user, labels in product(roles, TEXTS[2:], ("bo", None), LABELS[:2])
        ]
        tried = [
            site.call(routes.ROUTE, reviewer, **request, roles=some, proposal=proposal.id)
            for some, request in asked
        ]
        site.as_key(reviewer).approve(proposal.id)
        site.memory.activate(proposal.id)
        keys = {some: site.key(*some) for some in roles}

        for (some, request), told in zip(asked, tried, strict=True):
            route = routes.WRITE if request.pop("operation") == "write" else routes.RECALL
            try:
                done = site.call(route, keys[some], **request)
            except TwincoreError as error:
                assert (told.refusal, told.core, told.retention_days) == (error.code, None, None)
                continue
            assert (told.refusal, told.rule) == (None, done.rule), request
            if route is routes.WRITE:
                days = done.expires_at and (done.expires_at - site.clock()).days
                real = done.core, done.text, done.findings, done.id is None, days
                assert (
                    told.core,
                    told.text,
                    told.findings,
                    told.skipped,
                    told.retention_days,
                ) == real
    refusals = {None, "role_required", "user_needed", "rule_refused", "pii_refused"}
    assert {one.refusal for one in tried} == refusals


def test_an_agent_cannot_try_a_proposal_or_another_role(site):
    proposal, agent = site.memory.propose(TABLE, "Stricter."), site.key("agent")
    for more in ({"proposal": proposal.id}, {"roles": ["curator"]}):
        with refused("role_required"):
            site.call(routes.ROUTE, agent, operation="write", text="Hello", **more)
    with refused("not_found"):
        site.call(routes.ROUTE, operation="write", text="Hello", proposal="0" * 32)


def test_a_proposal_against_a_table_that_is_gone_is_refused(site):
    site.activate(table_with())
    with refused("table_changed"):
        site.memory.propose(TABLE, "Stricter.", against=1)
    assert site.memory.propose(TABLE, "Stricter.", against=2).against == 2
