"""Rules in plain words, for the people who review them."""

from collections.abc import Callable, Iterable
from typing import Any

from twincore_routing._decision import Decay, Tiers
from twincore_routing._message import Message, Series, Term, either, listed
from twincore_routing._rule import Outcome, Rule
from twincore_routing._schema import When
from twincore_routing._vocabulary import ANY

CORES = {
    "user": Message("the user core"),
    "system": Message("the system core"),
    "both": Message("both cores"),
}
OPERATIONS = {
    "write": Message("writes"),
    "recall": Message("recalls"),
    None: Message("writes and recalls"),
}
_USERS = {
    True: Message("with a user"),
    False: Message("with no user"),
    None: Message("with or without a user"),
}
_NOUNS = {
    "day": (Message("day"), Message("days")),
    "hour": (Message("hour"), Message("hours")),
    "minute": (Message("minute"), Message("minutes")),
    "approver": (Message("approver"), Message("approvers")),
    "state": (Message("state"), Message("states")),
    "variable": (Message("variable"), Message("variables")),
}


def counted(number: float, noun: str) -> Message:
    return Message("%(number)s %(noun)s", number=f"{number:,g}", noun=_NOUNS[noun][number != 1])


def _terms(words: Iterable[str], kind: str = "pii") -> list[Term]:
    return [Term(word, kind) for word in words]


def requests(when: When) -> Message:
    """For example: writes with a user where the kind is note."""
    clauses = []
    if when.kind:
        clauses.append(Message("the kind is %(one)s", one=either(when.kind)))
    if when.intent:
        clauses.append(Message("the intent is %(one)s", one=either(when.intent)))
    if when.role:
        clauses.append(Message("the caller has the role %(one)s", one=either(when.role)))
    if when.purpose:
        clauses.append(Message("the purpose is %(one)s", one=either(when.purpose)))
    if when.pii:
        found = Message("any personal data") if ANY in when.pii else either(_terms(when.pii))
        clauses.append(Message("the guard finds %(one)s", one=found))
    if when.category:
        named = either(_terms(when.category, "category"))
        found = Message("any at all") if ANY in when.category else named
        clauses.append(Message("the special category is %(one)s", one=found))
    if when.keywords:
        quoted = (Message('"%(words)s"', words=keyword) for keyword in when.keywords)
        clauses.append(Message("the text has %(one)s", one=either(quoted)))
    which = Message("%(kind)s %(whose)s", kind=OPERATIONS[when.operation], whose=_USERS[when.user])
    where = Series("%(clause)s and %(next)s", clauses)
    return Message("%(which)s where %(where)s", which=which, where=where) if clauses else which


def _decay(decay: Decay | None) -> Message:
    if decay is None:
        return Message("no decay")
    days = counted(decay.half_life_days, "day")
    if below := decay.forget_below:
        return Message("a half-life of %(days)s, forgotten below %(below)s", days=days, below=below)
    return Message("a half-life of %(days)s, never forgotten", days=days)


def _tiers(tiers: Tiers) -> Message:
    days, importance = tiers.cold_after_days, tiers.warm_importance
    told = Message("never cold")
    if days:
        told = Message("cold after %(days)s idle", days=counted(days, "day"))
    if days and importance:
        told = Message(
            "%(cold)s unless its importance is %(least)s or more", cold=told, least=importance
        )
    if not tiers.hot_minutes:
        return told
    minutes = counted(tiers.hot_minutes, "minute")
    return Message("hot for %(minutes)s and %(cold)s", minutes=minutes, cold=told)


def _revealed(types: tuple[str, ...] | None) -> Message:
    if types is None:
        return Message("any type may be revealed")
    if types:
        return Message("only %(types)s may be revealed", types=either(_terms(types)))
    return Message("nothing may be revealed")


def _filled_tools(fields: tuple[tuple[str, str], ...]) -> Message:
    if not fields:
        return Message("values from memory filled into no tool")
    places = (Message("`%(field)s` of %(tool)s", field=field, tool=tool) for tool, field in fields)
    return Message("values from memory filled into %(places)s", places=either(places))


# One phrase for each field of an Outcome.
TERMS: dict[str, Callable[[Any], Message]] = {
    "core": lambda core: (
        Message("sent to %(core)s", core=CORES[core]) if core else Message("refused")
    ),
    "retention_days": lambda days: (
        Message("kept %(days)s", days=counted(days, "day"))
        if days
        else Message("kept with no limit")
    ),
    "legal_basis": lambda basis: (
        Message("legal basis %(basis)s", basis=Term(basis, "basis"))
        if basis
        else Message("no legal basis")
    ),
    "readers": lambda roles: (
        Message("read only by %(roles)s", roles=either(roles))
        if roles
        else Message("read by any role")
    ),
    "join": lambda join: (
        Message('joined to %(kind)s on "%(field)s"', **vars(join)) if join else Message("no join")
    ),
    "decay": _decay,
    "tiers": _tiers,
    "skip_chatter": lambda skip: Message("chatter skipped") if skip else Message("chatter stored"),
    "keep": lambda types: (
        Message("%(types)s left in clear", types=listed(_terms(types)))
        if types
        else Message("masked as usual")
    ),
    "reveal": _revealed,
    "fill_urls": lambda urls: (
        Message("tokens filled in %(urls)s", urls=either(urls))
        if urls
        else Message("tokens filled in no URL")
    ),
    "fill_tools": _filled_tools,
    "upstream": lambda allowed: (
        Message("may be sent upstream") if allowed else Message("never sent upstream")
    ),
}


def changed(term: str, old: Outcome, new: Outcome) -> Message:
    """For example: kept 90 days (was: kept 30 days)."""
    was, now = (TERMS[term](getattr(outcome, term)) for outcome in (old, new))
    return Message("%(now)s (was: %(was)s)", now=now, was=was)


def treatment(rule: Rule) -> Message:
    """For example: sent to the user core, kept 90 days."""
    outcome, writes = rule.outcome, "write" in rule.when.operations
    always = {"core", "retention_days"} if writes and outcome.core else {"core"}
    phrases = (
        phrase(getattr(outcome, term))
        for term, phrase in TERMS.items()
        if term in always or getattr(outcome, term) != getattr(Outcome, term)
    )
    return Series("%(phrase)s, %(next)s", phrases)
