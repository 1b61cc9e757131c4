"""A rule's limits on what is revealed, filled and sent upstream."""

import pytest

from twincore_routing import Traits, diff, lint

READ = "id: read, when: {operation: recall, user: true}, core: user"
DESK = "id: desk, when: {operation: recall, user: true, role: desk}, core: user"
CRM = "https://crm.example.com/"


def flagged(old, new):
    return " ".join(change.text for change in diff(old, new) if change.weakens)


def problems(rule):
    return [(one.severity, one.message) for one in lint(f"schema: 1\nrules: [{{{rule}}}]")]


def test_by_default_any_type_is_revealed_and_no_tool_or_url_is_filled(table):
    decision = table(READ).decide(Traits("recall", True))
    assert decision.may_reveal("PASSPORT") and decision.upstream
    assert not decision.fill_urls and not decision.may_fill("send", ["to"])


def test_a_field_covers_what_is_below_it_and_nothing_beside_it(table):
    rule = READ + ", reveal: PERSON, fill_tools: {send: [to, customer.email]}"
    decision = table(rule).decide(Traits("recall", True))
    assert decision.may_reveal("PERSON") and not decision.may_reveal("PASSPORT")
    for keys in (["to"], ["to", "name"], ["customer", "email"]):
        assert decision.may_fill("send", keys) and not decision.may_fill("post", keys)
    for keys in ([], ["topic"], ["customer"], ["customer.email"], ["body", "to"]):
        assert not decision.may_fill("send", keys)


@pytest.mark.parametrize(
    ("strict", "loose"),
    [
        (", reveal: []", ""),
        (", reveal: []", ", reveal: PERSON"),
        (", reveal: PERSON", ", reveal: [PERSON, PASSPORT]"),
        ("", f", fill_urls: '{CRM}'"),
        (f", fill_urls: '{CRM}people/'", f", fill_urls: '{CRM}'"),
        ("", ", fill_tools: {send: to}"),
        (", fill_tools: {send: to}", ", fill_tools: {send: to, post: to}"),
        (", fill_tools: {send: to.email}", ", fill_tools: {send: to}"),
        (", upstream: false", ""),
    ],
)
def test_a_widening_is_flagged_within_a_rule_and_between_two(table, strict, loose):
    assert flagged(table(READ + strict), table(READ + loose))
    assert not flagged(table(READ + loose), table(READ + strict))
    assert flagged(table(READ + strict), table(DESK + loose, READ + strict))
    assert flagged(table(DESK + strict, READ + loose), table(READ + loose))
    assert not flagged(table(READ + loose), table(DESK + strict, READ + loose))


def test_a_diff_says_it_in_words(table):
    assert flagged(table(READ + ", reveal: []"), table(READ + ", reveal: PERSON")) == (
        "Rule read: only PERSON may be revealed (was: nothing may be revealed)."
    )
    (added,) = diff(table(READ), table(DESK + ", reveal: [], upstream: false", READ))
    assert added.text.endswith("nothing may be revealed, never sent upstream.")


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        (READ + ", reveal: PERSONS", "Did you mean `PERSON`?"),
        (READ + ", reveal: ", "has no value"),
        (READ + ", fill_urls: 'https://crm.example.com'", "with the `/`"),
        (READ + ", fill_urls: 'https://*.example.com/'", "no wildcard"),
        (READ + ", fill_urls: 'https://a.example@b.example/'", "must begin like"),
        (READ + ", fill_tools: {'*': to}", "a tool's name"),
        (READ + ", fill_tools: {send: '*'}", "no wildcard"),
        (READ + ", fill_tools: [send]", "`name: value`"),
        (READ.replace("recall", "write") + ", reveal: []", "no effect on a write"),
        (READ.replace("core: user", "refuse: No.") + ", upstream: false", "on a refusal"),
        ("id: all, when: {user: false}, core: system, upstream: false", "with no user"),
    ],
)
def test_lint_rejects_a_limit_that_would_not_hold(rule, says):
    assert any(severity == "error" and says in message for severity, message in problems(rule))


@pytest.mark.parametrize("terms", ["reveal: SECRET", "upstream: false, fill_tools: {send: to}"])
def test_lint_warns_of_a_grant_that_gives_nothing(terms):
    assert [severity for severity, _ in problems(f"{READ}, {terms}")] == ["warning"]
