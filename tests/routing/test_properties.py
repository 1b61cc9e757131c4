"""Seeded random tables, checked against every request of a small world."""

import json
import random
from collections import Counter
from itertools import product

import pytest

from twincore_routing import Table, TableError, Traits, default_table, diff, lint, parse
from twincore_routing._schema import Document

CONDITIONS = {
    "operation": ["write", "recall"],
    "user": [True, False],
    "kind": ["a", "b", ["a", "b"]],
    "role": ["x", "y", ["x", "y"]],
    "pii": ["PERSON", "any"],
    "keywords": ["pay", "pay rise", "工资", ["pay", "工资"]],
}
REQUESTS = [
    Traits(operation, user, kind=kind, roles=frozenset(roles), pii=frozenset(pii), text=text)
    for operation, user, kind, roles, pii, text in product(
        ["write", "recall"],
        [True, False],
        ["a", "b", None],
        ["", "x", "y", "xy"],
        [(), ["PERSON"], ["SECRET"]],
        ["", "pay", "pay rise", "工资", "pay, 工资", "pay rise, 工资"],
    )
]


def any_rule(rng, id):
    when = {
        name: rng.choice(values)
        for name, values in CONDITIONS.items()
        if rng.random() < (0.75 if name in ("operation", "user") else 0.3)
    }
    core = rng.choice(["user", "system", "both", None])
    rule = {"id": id, "when": when} | ({"core": core} if core else {"refuse": "No."})
    if core and when.get("operation") != "recall":
        rule["retention_days"] = rng.choice([1, 2])
    return rule


def valid_rule(rng, id):
    while not passes([rule := any_rule(rng, id)]):
        pass
    return rule


def as_text(rules):
    return json.dumps({"schema": 1, "rules": rules})


def passes(rules):
    try:
        return parse(as_text(rules))
    except TableError:
        return None


def unlinted(rules):
    return Table(as_text(rules), Document.model_validate({"schema": 1, "rules": rules}))


def crosses_the_wall(traits, core):
    if traits.has_user:
        return traits.operation == "write" and core in ("system", "both")
    return core in ("user", "both")


def test_no_table_that_passes_lint_routes_a_user_s_write_to_the_system_core():
    rng, seen = random.Random(1), Counter()
    for _ in range(500):
        rules = [any_rule(rng, f"r{n}") for n in range(rng.randint(1, 3))]
        table, cores = unlinted(rules), {rule["id"]: rule.get("core") for rule in rules}
        decisions = [(traits, table.decide(traits)) for traits in REQUESTS]
        # Judge by the core that the rule names, since decide() would hide a gap in lint.
        crossing = {f.has_user for f, d in decisions if crosses_the_wall(f, cores.get(d.rule))}
        errors = " ".join(p.message for p in lint(table.text) if p.severity == "error")
        if True in crossing:
            assert "write a user's data to the system core" in errors, rules
        if False in crossing:
            assert "reach the user core with no user" in errors, rules
        assert not any(crosses_the_wall(f, d.core) for f, d in decisions), rules
        seen.update(crossing if errors else ["passed"])
    assert min(seen[True], seen[False], seen["passed"]) > 80, seen


def test_a_rule_is_called_shadowed_exactly_when_no_request_reaches_it():
    rng, shadowed = random.Random(2), 0
    for _ in range(150):
        rules = [any_rule(rng, f"r{n}") for n in range(7)]
        table = unlinted(rules)
        unreached = {rule["id"] for rule in rules} - {table.decide(f).rule for f in REQUESTS}
        named = {p.message.split()[1] for p in lint(table.text) if "shadowed" in p.message}
        assert named == unreached, rules
        shadowed += len(named)
    assert shadowed > 100


def is_weaker(old, new):
    if new.core is None:
        return False
    if old.core not in (new.core, "both"):
        return True
    return (new.retention_days or 99) > (old.retention_days or 99)


def edited(rng, rules):
    rules, n = list(rules), rng.randrange(len(rules))
    match rng.randrange(4):
        case 0:
            rules.insert(n, valid_rule(rng, f"new{rng.randrange(10**6)}"))
        case 1:
            del rules[n]
        case 2:
            rng.shuffle(rules)
        case 3:
            rules[n] = rules[n] | {"when": any_rule(rng, "")["when"]}
    return rules


@pytest.mark.slow
def test_diff_flags_exactly_the_edits_that_treat_some_request_worse():
    rng, seen = random.Random(3), Counter()
    while seen.total() < 200:
        rules = [valid_rule(rng, f"r{n}") for n in range(4)]
        if not (old := passes(rules)):
            continue
        for changed in (edited(rng, rules), edited(rng, rules), edited(rng, edited(rng, rules))):
            if new := passes(changed):
                weaker = any(is_weaker(old.decide(f), new.decide(f)) for f in REQUESTS)
                assert any(c.weakens for c in diff(old, new)) == weaker, (rules, changed)
                seen[weaker] += 1
    assert min(seen[True], seen[False]) > 50, seen


def test_lint_answers_for_any_damage_to_a_table():
    rng, text, rejected = random.Random(4), default_table(), 0
    for _ in range(300):
        at = rng.randrange(len(text))
        junk = rng.choice([*"{}[]:,&*!|>'\"%?-\t\n", "\n---\n", "null", ": ", "\n  - ", "1"])
        problems = lint(text[:at] + junk + text[at + rng.randrange(12) :])
        assert all(1 <= problem.line <= text.count("\n") + 3 for problem in problems)
        rejected += bool(problems)
    assert rejected > 100
