"""Routing tables for tests: the shipped one, with some rules put first."""

import yaml

import twincore_routing

ERRAND = {
    "id": "errand",
    "start": "open",
    "states": {"open": {"to": "done"}, "done": {"back": "open"}},
    "variables": {"note": "open"},
}


def user_rule(id="user-write", when="", **tiers):
    """Users' writes, with these tiers."""
    when = f"{{operation: write, user: true, {when}}}"
    return f"{{id: {id}, when: {when}, core: user, legal_basis: contract, tiers: {tiers}}}"


def table_with(*rules, **settings):
    table = yaml.safe_load(twincore_routing.default_table())
    del table["examples"]
    first = [yaml.safe_load(rule) for rule in rules]
    replaced = {rule["id"] for rule in first}
    kept = [rule for rule in table["rules"] if rule["id"] not in replaced]
    return yaml.safe_dump({**table, **settings, "rules": first + kept}, allow_unicode=True)
