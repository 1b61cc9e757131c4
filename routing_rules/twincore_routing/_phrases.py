"""Rules in plain words, for the people who review them."""

from collections.abc import Callable, Iterable
from typing import Any

from twincore_routing._decision import Decay
from twincore_routing._rule import Outcome, Rule
from twincore_routing._schema import When
from twincore_routing._vocabulary import ANY

CORES = {"user": "the user core", "system": "the system core", "both": "both cores"}


def either(words: Iterable[str]) -> str:
    *rest, last = words
    return f"{', '.join(rest)} or {last}" if rest else last


def counted(number: float, noun: str) -> str:
    return f"{number:,g} {noun}{'' if number == 1 else 's'}"


def requests(when: When) -> str:
    """For example: writes with a user where the kind is note."""
    subject = f"{when.operation}s" if when.operation else "writes and recalls"
    user = {True: "with a user", False: "with no user", None: "with or without a user"}[when.user]
    clauses = [
        f"{lead} {either(values)}"
        for lead, values in (
            ("the kind is", when.kind),
            ("the intent is", when.intent),
            ("the caller has the role", when.role),
            ("the purpose is", when.purpose),
            ("the guard finds", ["any personal data"] if ANY in when.pii else when.pii),
            ("the special category is", ["any at all"] if ANY in when.category else when.category),
            ("the text has", [f'"{keyword}"' for keyword in when.keywords]),
        )
        if values
    ]
    return f"{subject} {user}" + (f" where {' and '.join(clauses)}" if clauses else "")


def _decay(decay: Decay | None) -> str:
    if decay is None:
        return "no decay"
    end = f"forgotten below {decay.forget_below}" if decay.forget_below else "never forgotten"
    return f"a half-life of {counted(decay.half_life_days, 'day')}, {end}"


def _revealed(types: tuple[str, ...] | None) -> str:
    if types is None:
        return "any type may be revealed"
    return f"only {either(types)} may be revealed" if types else "nothing may be revealed"


def _filled_tools(fields: tuple[tuple[str, str], ...]) -> str:
    places = [f"`{field}` of {tool}" for tool, field in fields] or ["no tool"]
    return f"values from memory filled into {either(places)}"


# One phrase for each field of an Outcome.
TERMS: dict[str, Callable[[Any], str]] = {
    "core": lambda core: f"sent to {CORES[core]}" if core else "refused",
    "retention_days": lambda days: f"kept {counted(days, 'day')}" if days else "kept with no limit",
    "legal_basis": lambda basis: f"legal basis {basis}" if basis else "no legal basis",
    "readers": lambda roles: f"read only by {either(roles)}" if roles else "read by any role",
    "join": lambda join: f'joined to {join.kind} on "{join.field}"' if join else "no join",
    "decay": _decay,
    "skip_chatter": lambda skip: "chatter skipped" if skip else "chatter stored",
    "keep": lambda types: f"{', '.join(types)} left in clear" if types else "masked as usual",
    "reveal": _revealed,
    "fill_urls": lambda urls: f"tokens filled in {either(urls) if urls else 'no URL'}",
    "fill_tools": _filled_tools,
    "upstream": lambda allowed: "may be sent upstream" if allowed else "never sent upstream",
}


def changed(term: str, old: Outcome, new: Outcome) -> str:
    """For example: kept 90 days (was: kept 30 days)."""
    return f"{TERMS[term](getattr(new, term))} (was: {TERMS[term](getattr(old, term))})"


def treatment(rule: Rule) -> str:
    """For example: sent to the user core, kept 90 days."""
    outcome, writes = rule.outcome, "write" in rule.when.operations
    always = {"core", "retention_days"} if writes and outcome.core else {"core"}
    return ", ".join(
        phrase(getattr(outcome, term))
        for term, phrase in TERMS.items()
        if term in always or getattr(outcome, term) != getattr(Outcome, term)
    )
