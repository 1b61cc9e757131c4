import json
import re
from importlib import resources
from pathlib import Path

import pytest

from twincore_routing import (
    MAX_TABLE_BYTES,
    TYPES,
    TableError,
    Traits,
    default_table,
    json_schema,
    lint,
    parse,
)

STOP = "id: stop, refuse: No."


def errors(text):
    return [(p.line, p.message) for p in lint(text) if p.severity == "error"]


def assert_error(text, line, words):
    assert any(at == line and words in message for at, message in errors(text)), errors(text)
    with pytest.raises(TableError):
        parse(text)


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("id: a, core: system", "user's data to the system core"),
        ("id: a, when: {operation: write}, core: system", "user's data to the system core"),
        ("id: a, when: {user: true}, core: both", "user's data to the system core"),
        ("id: a, when: {operation: recall}, core: both", "user core with no user"),
        ("id: a, when: {user: false}, core: user", "user core with no user"),
        ("id: a", "either `core` or `refuse`"),
        ("id: a, when: {user: true}, core: user, refuse: No.", "not both"),
        ("id: a, refuse: ' '", "a reason"),
        ("id: a, refuse: true", "must be text"),
        ("id: a, refuse: No., retention_days: 3", "no effect"),
        ("id: a, when: {operation: recall}, core: system, readers: x", "no effect"),
        ("id: a, when: {user: true}, core: user, join: {field: f, kind: k}", "core: both"),
        ("id: a, refuse: No., retension_days: 3", "Did you mean `retention_days`?"),
        ("id: A, refuse: No.", "slug"),
        ("refuse: No.", "`id` is required"),
        ("id: a, refuse: No., when: {user: no}", "`true` or `false`"),
        ("id: a, refuse: No., when: {user: }", "has no value"),
        ("id: a, refuse: No., when: {kind: []}", "empty list"),
        ("id: a, refuse: No., when: {keywords: [911]}", "in quotes"),
        ("id: a, refuse: No., when: {keywords: ['--']}", "letter or digit"),
        ("id: a, refuse: No., when: {pii: PHONE_NUMBR}", "Did you mean `PHONE_NUMBER`?"),
        ("id: a, refuse: No., when: {category: medical}", "one of health"),
        ("id: a, when: {user: true}, core: user, retention_days: 010", "leading zeros"),
        ("id: a, when: {user: true}, core: user, retention_days: 1:30", "whole number"),
        ("id: a, when: {user: true}, core: user, retention_days: true", "whole number"),
        ("id: a, when: {user: true}, core: user, retention_days: 0", "greater than"),
        ("id: a, when: {user: true}, core: user, decay: {half_life_days: .inf}", "a number"),
        ("id: a, when: {user: false}, core: system, tiers: {cold_after_days: 9}", "never goes"),
        ("id: a, when: {user: true}, core: user, tiers: {warm_importance: 1}", "needs `cold_after"),
        ("id: a, when: {user: true}, core: user, tiers: {cold_after_day: 9}", "Did you mean"),
    ],
)
def test_a_bad_rule_is_named_by_line(written, rule, words):
    assert_error(written("id: first, when: {kind: x}, refuse: No.", rule), 5, words)


@pytest.mark.parametrize(
    ("tiers", "words"),
    [
        ("cold_after_days: 90", "expire before"),
        ("cold_after_days: 9, warm_importance: 0.5", "most will stay warm"),
        ("cold_after_days: 9, warm_importance: 0.6", ""),
    ],
)
def test_tiers_that_would_do_nothing_get_a_warning(tiers, words):
    text = default_table().replace("days: 90\n", f"days: 90\n    tiers: {{{tiers}}}\n")
    said = " ".join(one.message for one in lint(text) if one.severity == "warning")
    assert words in said and bool(words) == bool(said)


def test_the_line_is_the_field_s_own():
    lines = default_table().splitlines()
    line = lines.index("    retention_days: 90") + 1
    assert_error(default_table().replace(": 90", ": 90d"), line, "whole number")


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 1, "empty"),
        ("# nothing\n", 1, "empty"),
        ("- a\n", 1, "must hold fields"),
        ("schema: 2\nrules: [{id: a, refuse: b}]", 1, "schema: 1"),
        ("schema: 1\nrules: []\nrules: []\n", 3, "already set on line 2"),
        ("schema: 1\nrules:\n\t- id: a\n", 3, "tab"),
        ("schema: 1\n---\nschema: 1\n", 2, "one YAML document"),
        ("schema: 1\nrules: !!python/object/apply:os.getcwd []\n", 2, "tags"),
        ("schema: 1\nrules: !x!y []\n", 2, "tags"),
        ("schema: 1\nrules: &a [*a]\n", 2, "its own anchor"),
        ("a: &a {b: 1}\nc: {<<: *a}\n", 2, "merge keys"),
        ("schema: 1\n? [a]\n: b\n", 2, "plain name"),
        ("schema: 1\nrules: 'open\n\nmore\n", 2, "not valid YAML"),
        ('schema: 1\nrules: "\\d"\n', 2, "single quotes"),
        ('schema: 1\nrules: "\\ud800"\n', 2, "invisible"),
        ('schema: 1\nrules: "\\e[2J"\n', 2, "invisible"),
        ('rules: "\\Uffffffff"\n', 1, "out of range"),
        ("schema: 1\r\n# harmless\u2028approvers: 1\n", 2, "U+2028"),
        ("schema: 1\n\ud800", 2, "U+D800"),
        ("rules: " + "[" * 100_000, 1, "nested"),
        ("a: &a x\nb: [" + "*a," * 201 + "]", 2, "200 aliases"),
        ("#" + "工" * (MAX_TABLE_BYTES // 3 + 1), 1, "larger than"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_yaml_traps(text, line, words):
    assert_error(text, line, words)


def test_aliases_cannot_multiply():
    levels = [f"k{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]" for n in range(9)]
    assert_error("\n".join(["k0: &a0 x", *levels]), 6, "20,000 values")


def test_yaml_1_1_words_stay_words_and_aliases_work(table):
    rules = table(
        "id: a, when: {kind: x, keywords: &words [no, on, 010, 2024-01-01]}, refuse: no",
        "id: b, when: {keywords: *words}, refuse: no",
    )
    for text in ("No", "it is on", "dial 010", "2024-01-01"):
        assert rules.decide(Traits("write", True, text=text)).rule == "b"
    assert rules.decide(Traits("write", True, text="false true 8")).rule is None


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_bom_and_other_line_ends_read_the_same_but_are_digested_as_they_are(ending):
    text = "\ufeff" + default_table().replace("\n", ending)
    saved, clean = parse(text), parse(default_table())
    assert (saved.rules, saved.text) == (clean.rules, text)
    assert saved.digest != clean.digest
    assert errors(text.replace(": 90", ": x")) == errors(default_table().replace(": 90", ": x"))


def test_a_duplicate_id(written):
    assert_error(written("id: stop, when: {kind: a}, refuse: No.", STOP), 5, "used on line 4")


@pytest.mark.parametrize(
    ("earlier", "later", "shadowed"),
    [
        (["{}"], "{kind: a}", True),
        (["{kind: a}"], "{}", False),
        (["{user: true}", "{user: false}"], "{role: x}", True),
        (["{kind: a}", "{kind: b}"], "{kind: [a, b]}", True),
        (["{kind: a}", "{kind: b}"], "{kind: [a, b, c]}", False),
        (["{pii: any}"], "{pii: PERSON}", True),
        (["{pii: PERSON}"], "{pii: any}", False),
        (["{keywords: [pay, 工资]}"], "{keywords: [PAY rise, 发工资了]}", True),
        (["{keywords: pay}"], "{keywords: payment}", False),
    ],
)
def test_shadowed_rules(written, earlier, later, shadowed):
    rules = [f"id: r{n}, when: {when}, refuse: No." for n, when in enumerate([*earlier, later])]
    if shadowed:
        assert_error(written(*rules), 4 + len(earlier), "r0 (line 4)")
    else:
        assert lint(written(*rules)) == []


@pytest.mark.parametrize(
    ("guard", "words"),
    [
        ("actions: {SECRET: keep}", "never stored"),
        ("actions: {SECRET: token}", "never stored"),
        ("actions: {CREDIT_CARD: token}", "never stored"),
        ("actions: {NATIONAL_ID: keep}", "always masked"),
        ("actions: {" + ", ".join(f"{type}: keep" for type in TYPES) + "}", "at most 4"),
        ("actions: {PERSON: off}", "'keep', 'partial', 'token'"),
        ("actions: {PERSONS: redact}", "Did you mean `PERSON`?"),
        ("enabled: false", "unknown field"),
        ("allow: ['']", "empty"),
        ("allow: ['*']", "exact value"),
        ("allow: ['*@example.com']", "wildcards"),
        ("actions: {ALL: keep}, patterns: [{type: ALL, regex: '.+'}]", "always masked"),
        ("actions: {HANDLE: keep}, patterns: [{type: HANDLE, regex: '.+'}]", "mask nothing"),
        ("patterns: [{type: ID_1, regex: a}]", "ends with a letter"),
        ("patterns: [{type: ID, regex: '(a'}]", "does not compile"),
        ("patterns: [{type: ID, regex: '(?V0)(?V1)a'}]", "does not compile"),
        ("patterns: [{type: ID, regex: '\\d*'}]", "empty string"),
        ("patterns: [{type: ID, regex: 'a|\\b'}]", "empty string"),
        ("patterns: [{type: ID, regex: '((a{999}){999}){999}'}]", "repeats too much"),
    ],
)
def test_the_guard_cannot_be_switched_off(written, guard, words):
    assert_error(written(STOP, top=f"guard: {{{guard}}}"), 2, words)


def test_a_guard_policy_is_handed_on(table):
    guard = table(
        "id: a, when: {pii: STAFF_ID}, refuse: No.",
        top="guard: {actions: {IP_ADDRESS: keep, STAFF_ID: redact}, allow: [help@example.com],"
        r" patterns: [{type: STAFF_ID, regex: '\p{Lu}-\d{6}'}]}",
    ).guard
    assert guard.actions == {"IP_ADDRESS": "keep", "STAFF_ID": "redact"}
    assert guard.allow == ("help@example.com",)
    assert guard.patterns == (("STAFF_ID", r"\p{Lu}-\d{6}"),)


def test_review_cannot_be_switched_off(written):
    assert_error(written(STOP, top="approvers: 0"), 2, "`approvers`")


@pytest.mark.parametrize(
    ("request_", "rule", "fault"),
    [
        ("{operation: write, user: true, text: my pay}", "stop", None),
        ("{operation: write, user: false, text: my pay}", "null", None),
        ("{operation: write, user: true, text: tea}", "stop", "but no rule matches"),
        ("{operation: write, user: true, text: my pay}", "null", "but rule stop matches"),
        ("{operation: write, user: true}", "stopp", "Did you mean `stop`?"),
    ],
)
def test_examples_must_pass(written, request_, rule, fault):
    text = written(
        "id: stop, when: {kind: message, keywords: pay}, refuse: No.",
        top=f"examples: [{{request: {request_}, rule: {rule}}}]",
    )
    if fault:
        assert_error(text, 2, fault)
    else:
        assert lint(text) == []


def test_warnings_do_not_stop_a_table(written):
    text = written("id: a, when: {user: true, keywords: 工资，奖金}, core: user")
    assert [problem.severity for problem in lint(text)] == ["warning"] * 3
    assert parse(text).rules[0].id == "a"


def test_messages_do_not_repeat_values(written):
    text = written("id: a, refuse: No., mia@example.com: 1, when: {kind: mia@example.com}")
    assert len(errors(text)) == 2
    assert "mia" not in str(errors(text))


def test_the_published_schema_is_the_code_s():
    published = resources.files("twincore_routing").joinpath("table.schema.json")
    assert json.loads(published.read_text(encoding="utf-8")) == json_schema()


def test_the_reference_has_a_valid_table_and_every_field():
    page = (Path(__file__).parents[2] / "docs/table.md").read_text(encoding="utf-8")
    assert lint(re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)[0]) == []
    for part in (json_schema(), *json_schema()["$defs"].values()):
        assert [field for field in part["properties"] if f"`{field}`" not in page] == []


def test_a_no_break_space_is_named_on_its_own_line():
    assert_error("schema:\u00a01\n\n# Who approves.\napprovers: 1\n", 1, "no-break space")
