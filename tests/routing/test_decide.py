import dataclasses
import hashlib

import pytest

from twincore_routing import Decay, Decision, Join, Traits, default_table, lint, parse

STORE = "id: store, when: {operation: write, user: true}, core: user"


@pytest.mark.parametrize(
    ("traits", "rule", "core", "days"),
    [
        (Traits("write", True), "user-write", "user", 90),
        (Traits("write", True, kind="knowledge", intent="answer"), "user-write", "user", 90),
        (Traits("write", False), "system-write", "system", None),
        (Traits("recall", True, intent="answer"), "answer", "both", None),
        (Traits("recall", True), "user-recall", "user", None),
        (Traits("recall", False, intent="answer"), "system-recall", "system", None),
    ],
)
def test_the_shipped_table(traits, rule, core, days):
    decision = parse(default_table()).decide(traits)
    assert (decision.rule, decision.core, decision.retention_days) == (rule, core, days)
    assert decision.table == hashlib.sha256(default_table().encode()).hexdigest()
    assert rule in decision.reason


def test_the_shipped_table_has_no_warning():
    assert lint(default_table()) == []


def test_no_match_is_a_refusal(table):
    decision = table(STORE).decide(Traits("recall", True))
    assert (decision.core, decision.rule) == (None, None)
    assert "No rule" in decision.reason


@pytest.mark.parametrize(
    ("when", "hit", "miss"),
    [
        ("kind: note", {"kind": "note"}, {"kind": "notes"}),
        ("intent: [a, b]", {"intent": "b"}, {}),
        ("purpose: ads", {"purpose": "ads"}, {"intent": "ads"}),
        ("role: payroll", {"roles": {"agent", "payroll"}}, {"roles": {"agent"}}),
        ("pii: [PASSPORT, SECRET]", {"pii": {"SECRET", "PERSON"}}, {"pii": {"PERSON"}}),
        ("pii: any", {"pii": {"FROM_A_PLUGIN"}}, {}),
        ("category: health", {"categories": {"health"}}, {"categories": {"union"}}),
        ("category: any", {"categories": {"union"}}, {"pii": {"PERSON"}}),
        ("kind: a, purpose: b", {"kind": "a", "purpose": "b"}, {"kind": "a"}),
    ],
)
def test_each_condition(table, when, hit, miss):
    rules = table(f"id: stop, when: {{{when}}}, refuse: Not here.", STORE)
    refused = rules.decide(Traits("write", True, **hit))
    assert (refused.core, refused.rule, refused.reason) == (None, "stop", "Not here.")
    assert rules.decide(Traits("write", True, **miss)).rule == "store"


@pytest.mark.parametrize(
    ("keyword", "text", "matches"),
    [
        ("pay", "My PAY, again", True),
        ("pay", "payment and repay", False),
        ("pay", "ｐａｙ", True),
        ("ＰＡＹ", "the pay's late", True),
        ("pay", "我的pay很低", True),
        ("pay", "p\u200ba\u00ady", True),
        ("pay", "pay_slip", True),
        ("pay rise", "a pay\n  rise", True),
        ("pay rise", "a pay-rise", True),
        ("pay rise", "pay. Rise", False),
        ("pay rise", "rise pay " * 200, True),
        ("pay rise", "pay a rise a " * 200, False),
        ("c++", "I write C++ daily", True),
        ("c++", "plan c", False),
        ("caf", "cafe\u0301", False),
        ("straße", "STRASSE", True),
        ("don't", "I don’t", True),
        ("工资", "我的工资单", True),
        ("工资", "员工，资料", False),
        ("b超", "做了Ｂ超检查", True),
        ("secret", "it is <SECRET>", False),
        ("phone", "<PHONE_NUMBER_12>", False),
        ("salary", "<SALARY>", True),
        ("call me", "call <PERSON_1> me", False),
    ],
)
def test_keywords(table, keyword, text, matches):
    rules = table(f'id: stop, when: {{keywords: "{keyword}"}}, refuse: No.', STORE)
    assert (rules.decide(Traits("write", True, text=text)).rule == "stop") is matches


def test_a_keyword_rule_fails_closed_without_the_text(table):
    rules = table("id: stop, when: {keywords: pay}, refuse: No.", STORE)
    assert rules.decide(Traits("write", True, text=None)).core is None


def test_storage_terms_come_with_writes_only(table):
    rules = table(
        "id: all, when: {user: true}, core: user, retention_days: 7, legal_basis: consent,"
        " readers: [payroll, officer], decay: {half_life_days: 30, forget_below: 0.1},"
        " skip_chatter: true"
    )
    write, recall = (
        rules.decide(Traits("write", True, text="tea")),
        rules.decide(Traits("recall", True)),
    )
    assert (write.retention_days, write.readers) == (7, ("officer", "payroll"))
    assert (write.decay, write.legal_basis) == (Decay(30, 0.1), "consent")
    assert (recall.retention_days, recall.readers, recall.decay) == (None, (), None)
    assert not recall.skip


def test_a_join(table):
    rules = table(
        "id: near, when: {operation: recall, user: true}, core: both,"
        " join: {field: geo_hash, kind: store_inventory}"
    )
    assert rules.decide(Traits("recall", True)).join == Join("geo_hash", "store_inventory")


@pytest.mark.parametrize(
    "text",
    ["ok", "OK, thanks!", "Thank you so much", "好的", "嗯嗯，收到。", "哈哈哈", "👍🏽", "..."],
)
def test_chatter_is_skipped_only_where_the_rule_says(table, text):
    traits = Traits("write", True, text=text)
    assert table(STORE + ", skip_chatter: true").decide(traits).skip
    assert not table(STORE).decide(traits).skip


@pytest.mark.parametrize(
    "text", ["no", "yes", "42", "ok, Friday", "好的，周五见", "不好", "不行", "hi <PERSON_1>", "😭"]
)
def test_short_text_that_says_something_is_not_chatter(table, text):
    assert not table(STORE + ", skip_chatter: true").decide(Traits("write", True, text=text)).skip


def test_only_a_table_makes_a_decision(table):
    with pytest.raises(TypeError):
        Decision(object(), core="system", rule="x", table="0", reason="")
    with pytest.raises((TypeError, ValueError)):
        dataclasses.replace(table(STORE).decide(Traits("write", True)), core="system")
