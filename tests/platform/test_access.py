from dataclasses import replace

import pytest
from support.deployment import refused
from support.tables import table_with

from twincore import RateLimited
from twincore.operations.memory import pipeline
from twincore.schemas import routes


def test_tenants_share_nothing(site):
    ours, theirs = (site.agent("curator", "officer", tenant=name) for name in ("ours", "theirs"))
    own = ours.remember("I row boats", user_id="mia", idempotency_key="k")
    shared = ours.remember("Boats are for hire")
    assert not theirs.recall("boats", user_id="mia", intent="answer")
    assert not theirs.list()
    assert not theirs.trail(memory_id=own.id)
    for written in (own, shared):
        with refused("not_found"):
            theirs.get(written.id)
    assert theirs.remember("I fly kites", user_id="mia", idempotency_key="k").id != own.id
    theirs.erase("mia")
    assert len(ours.recall("boats", user_id="mia", intent="answer")) == 2


def test_a_bound_key_sees_one_user(site):
    his = site.memory.remember("I row", user_id="omar")
    agent = site.agent(user_id="mia")
    assert agent.remember("I fly kites").core == "user"
    assert [hit.text for hit in agent.recall("sport")] == site.texts("mia") == ["I fly kites"]
    for user in ("omar", "nobody"):
        with refused("other_user"):
            agent.recall("sport", user_id=user)
    answers = []
    for id in (his.id, "0" * 32):
        with refused("not_found") as caught:
            agent.get(id)
        answers.append(str(caught.value))
    assert answers[0] == answers[1]


def test_a_read_only_key_changes_nothing(site):
    written = site.memory.remember("I row", user_id="mia")
    agent = site.agent(read_only=True)
    assert agent.recall("row", user_id="mia")
    with refused("read_only"):
        agent.delete(written.id)


@pytest.mark.parametrize("by_rule", [False, True])
def test_a_memory_limited_to_payroll_is_hidden_from_the_canteen(site, by_rule):
    if by_rule:
        when = "{operation: write, user: true, keywords: salary}"
        site.activate(table_with(f"{{id: pay, when: {when}, core: user, readers: payroll}}"))
    payroll, canteen = site.agent("payroll"), site.agent("canteen", name="canteen")
    written = payroll.remember(
        "My salary rose", user_id="mia", readers=[] if by_rule else ["payroll"]
    )
    assert not canteen.recall("salary", user_id="mia")
    assert not canteen.list(user_id="mia")
    for attempt in (canteen.get, canteen.delete, lambda id: canteen.update(id, "x")):
        with refused("not_found"):
            attempt(written.id)
    assert site.actions(memory_id=written.id, actor="canteen") == ["refuse"] * 3
    payroll.update(written.id, "My pay rose")
    assert not canteen.recall("pay", user_id="mia")
    assert payroll.recall("pay", user_id="mia")


def test_editors_limit_changes_and_not_reads(site):
    written = site.memory.remember("I row", user_id="mia", editors=["coach"])
    assert site.agent().get(written.id)
    with refused("not_an_editor"):
        site.agent().update(written.id, editors=[])
    assert site.agent("coach").update(written.id, "I sail").text == "I sail"


def test_keys_expire_rotate_and_are_stored_hashed(site):
    old = site.call(routes.NEW_KEY, name="bot", roles=["agent"], ttl_seconds=60)
    new = site.call(routes.ROTATE, id=old.id)
    with refused("key_revoked"):
        site.as_key(old.key).list()
    site.as_key(new.key).list()
    site.clock.advance(seconds=60)
    with refused("key_expired"):
        site.as_key(new.key).list()
    assert new.key[4:] not in str(site.sql("SELECT * FROM api_keys"))
    assert [(key.key, key.status) for key in site.call(routes.KEYS)] == [
        (None, "revoked"),
        (None, "expired"),
    ]


def test_a_tenants_admin_cannot_reach_past_the_tenant(site):
    admin = site.key("admin", tenant="theirs")
    for asked in (
        {"roles": ["agent"], "tenant": "default"},
        {"roles": ["auditor"]},
        {"roles": ["reviewer"]},
    ):
        with refused("other_tenant"):
            site.call(routes.NEW_KEY, admin, name="x", **asked)
    assert site.call(routes.NEW_KEY, admin, name="x", roles=["agent"]).tenant == "theirs"


def test_each_key_has_its_own_rate(site):
    limited, other = site.agent(rate_per_minute=2), site.agent(rate_per_minute=2)
    limited.list()
    limited.list()
    with pytest.raises(RateLimited) as caught:
        limited.list()
    other.list()
    assert caught.value.retry_after == 30
    site.clock.advance(seconds=30)
    limited.list()


@pytest.mark.parametrize(
    ("rights", "code", "attempt"),
    [
        ({}, "role_required", lambda agent: agent.remember("Mia Chen is vegetarian")),
        ({"user_id": "mia"}, "other_user", lambda agent: agent.list(user_id="omar")),
        (
            {},
            "reveal_not_granted",
            lambda agent: agent.list(user_id="mia", reveal=True, purpose="x"),
        ),
    ],
)
def test_the_breaker_suspends_a_key_until_an_officer_restores_it(site, rights, code, attempt):
    key = site.call(routes.NEW_KEY, name="bot", roles=["agent"], **rights)
    agent = site.as_key(key.key)
    for count in (9, 10):
        site.clock.advance(seconds=60)
        for _ in range(count):
            with refused(code):
                attempt(agent)
    site.restart()
    with refused("key_suspended"):
        site.as_key(key.key).list(user_id="mia")
    site.call(routes.REINSTATE, site.key("officer"), id=key.id)
    site.as_key(key.key).list(user_id="mia")
    assert site.actions(action="key.suspend") + site.actions(action="key.restore") == [
        "key.suspend",
        "key.restore",
    ]


def test_the_breakers_limit_is_a_setting(site):
    site.service.settings = replace(site.settings, strikes_per_minute=1)
    agent = site.agent()
    for code in ("role_required", "key_suspended"):
        with refused(code):
            agent.remember("Shared")


def test_an_auditor_sees_every_header_and_no_body(site):
    site.agent(tenant="theirs").remember("I row", user_id="mia")
    auditor = site.as_key(site.key("auditor"))
    entries = auditor.trail()
    assert len(entries) == site.size()
    assert not any(entry.body or entry.actor_name for entry in entries)
    with refused("role_required"):
        auditor.trail(user_id="mia")


def test_editing_a_keys_row_grants_nothing(site):
    site.key("officer")
    agent = site.agent()
    site.sql("UPDATE api_keys SET rights=(SELECT rights FROM api_keys ORDER BY entry LIMIT 1)")
    with refused("key_damaged"):
        agent.trail()


@pytest.mark.parametrize("turn", [{"kind": "message"}, {"session_id": "s1"}])
def test_a_conversation_with_no_user_stays_out_of_the_system_core(site, turn):
    careless = site.agent("curator")
    assert careless.remember("The desk opens at 9", session_id="s1", kind="faq").core == "system"
    for _ in range(10):
        with refused("user_needed"):
            careless.remember("I was diagnosed with asthma", user_id=None, **turn)
    with refused("key_suspended"):
        careless.list()


def test_a_name_is_one_actor_only_within_its_tenant(site):
    keys = [site.key("agent", name="bo"), site.key("agent", "officer", name="BO", tenant="t2")]
    for key in keys:
        site.as_key(key).remember("likes tea", user_id="u1")
    (theirs, *_), (ours, *_) = site.as_key(keys[1]).trail(actor="bo"), site.memory.trail(actor="bo")
    assert theirs.actor != ours.actor
    assert (ours.actor_name, theirs.actor_name) == ("bo", "BO")


def test_a_label_cannot_carry_a_number(site):
    site.memory.remember("likes tea", user_id="u1", purpose="sale_20260101")
    with refused("invalid"):
        site.memory.remember("likes tea", user_id="u1", purpose="mia_p4155550142")


def test_a_write_under_way_does_not_outlast_its_key(site, monkeypatch):
    key, encode = site.call(routes.NEW_KEY, name="bot", roles=["agent"]), pipeline.encode

    def revoke_meanwhile(*arguments):
        site.call(routes.REVOKE, id=key.id)
        return encode(*arguments)

    monkeypatch.setattr(pipeline, "encode", revoke_meanwhile)
    with refused("key_revoked"):
        site.as_key(key.key).remember("I row", user_id="mia")
    assert site.texts("mia") == []
