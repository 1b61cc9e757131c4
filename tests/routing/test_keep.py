"""What a table may leave in clear: a rule's `keep`, allowed values and partial masks."""

import pytest

from twincore_routing import Traits, _lint, diff, lint, parse

PUBLISH = "id: pub, when: {operation: write, user: false}, core: system"
STOP = "id: stop, refuse: No."


def said(text):
    return [(problem.severity, problem.message) for problem in lint(text)]


def test_a_rule_may_keep_more_than_the_guards_policy_may(table):
    types = "PERSON, HANDLE, EMAIL_ADDRESS, PHONE_NUMBER, STREET_ADDRESS, IBAN_CODE"
    decision = table(f"{PUBLISH}, keep: [{types}]").decide(Traits("write", False))
    assert decision.keep == tuple(sorted(types.split(", ")))


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (f"{PUBLISH}, keep: SECRET", "would keep SECRET in clear"),
        (f"{PUBLISH}, keep: [PERSON, CREDIT_CARD]", "would keep CREDIT_CARD in clear"),
        (f"{PUBLISH}, keep: PERSONS", "PERSON"),
        (f"{PUBLISH}, keep: UK_NHS", "Turn it on under `guard.recognizers`"),
        ("id: a, when: {operation: write, user: true}, core: user, keep: PERSON", "a user's data"),
        ("id: a, when: {operation: write}, core: system, keep: PERSON", "a user's data"),
        ("id: a, when: {operation: recall, user: false}, core: system, keep: PERSON", "keep"),
        ("id: a, when: {user: false}, refuse: No., keep: PERSON", "keep"),
    ],
)
def test_lint_refuses_a_keep_that_reaches_too_far_or_nowhere(written, rule, words):
    assert any(level == "error" and words in message for level, message in said(written(rule)))


@pytest.mark.parametrize(
    ("rule", "user"),
    [
        ("id: a, when: {user: true}, core: user, keep: PERSON", True),
        (f"{PUBLISH}, keep: SECRET", False),
    ],
)
def test_the_router_refuses_it_without_lint(written, monkeypatch, rule, user):
    monkeypatch.setattr(_lint, "_check_keep", lambda *_: ())
    decision = parse(written(rule)).decide(Traits("write", user))
    assert (decision.core, decision.keep) == (None, ())


@pytest.mark.parametrize(
    ("guard", "level", "words"),
    [
        ("allow: [4111-1111-1111-1111]", "warning", "a card number cannot be allowed"),
        ("allow: [test card 4111 1111 1111 1111]", "warning", "a card number cannot be allowed"),
        ("actions: {SECRET: partial}", "error", "not for SECRET"),
        ("actions: {PERSON: partial}", "error", "not for PERSON"),
        ("recognizers: [uk_nhs]", "error", "UK_NHS"),
        ("recognizers: [UkNinoRecognizer]", "error", "UK_NINO"),
        ("recognizers: [UK_NHS], actions: {UK_NHS: keep}", "error", "always masked"),
    ],
)
def test_lint_on_the_guards_policy(written, guard, level, words):
    ((severity, message),) = said(written(STOP, top=f"guard: {{{guard}}}"))
    assert (severity, words in message) == (level, True), message


def test_an_allowed_iban_or_phone_is_not_taken_for_a_card(written):
    allow = "[DE89 3704 0044 0532 0130 00, +49 30 5557 0100, Emma mattress]"
    assert said(written(STOP, top=f"guard: {{allow: {allow}}}")) == []


def flagged(old, new):
    return [change.text for change in diff(old, new) if change.weakens]


def test_the_diff_flags_keeping_more_and_not_keeping_less(table):
    none, one = table(PUBLISH), table(f"{PUBLISH}, keep: PERSON")
    assert "PERSON left in clear" in flagged(none, one)[0]
    assert flagged(one, table(f"{PUBLISH}, keep: HANDLE"))
    assert flagged(one, none) == []


def test_the_diff_flags_a_rule_that_keeps_when_it_is_added_or_widened(table):
    rule = "id: a, core: system, keep: PERSON, when: {operation: write, user: false, kind: %s}"
    narrow, wide = (table(rule % kinds, PUBLISH) for kinds in ("x", "[x, y]"))
    assert "PERSON left in clear" in flagged(table(PUBLISH), narrow)[0]
    assert flagged(narrow, wide)
    assert flagged(wide, narrow) == []


@pytest.mark.parametrize(
    ("old", "new", "weakens"),
    [
        ("", "actions: {CREDIT_CARD: partial}", True),
        ("actions: {CREDIT_CARD: partial}", "", False),
        ("", "actions: {IBAN_CODE: partial}", True),
        ("actions: {IBAN_CODE: partial}", "", True),
        ("", "recognizers: [UK_NHS]", False),
        ("recognizers: [UK_NHS]", "", True),
    ],
)
def test_the_diff_on_partial_masks_and_recognizers(table, old, new, weakens):
    (change,) = diff(*(table(STOP, top=f"guard: {{{guard}}}") for guard in (old, new)))
    assert change.weakens is weakens
