"""Lint for the guard's policy: a table may tune the guard, and may never switch it off."""

import math
import unicodedata
from collections.abc import Iterator
from typing import get_args

import regex
from stdnum import luhn

from twincore_routing._message import Message, sentences
from twincore_routing._problems import Problem
from twincore_routing._schema import Action, GuardSpec
from twincore_routing._shape import suggestion
from twincore_routing._vocabulary import NEVER_STORED, RECOGNIZERS, TYPES
from twincore_routing._yaml import Source, named

NEVER_KEPT = frozenset({"NATIONAL_ID", "PASSPORT", "DRIVER_LICENSE", "BANK_ACCOUNT", "IBAN_CODE"})
# The end of one of these is no number's tail, and the end of a secret helps to guess the rest.
NEVER_PARTIAL = frozenset(
    {"SECRET", "PERSON", "HANDLE", "EMAIL_ADDRESS", "STREET_ADDRESS", "BIRTH_DATE"}
    | {"IP_ADDRESS", "MAC_ADDRESS"}
)
MAX_KEPT = 4
MAX_REPEATS = 10_000

_PROBES = ("", "Ab cd, EF-12_3 x@y.z\n中文。 45")
_REPEAT = regex.compile(r"(\)?)(?:\{([0-9]+)|\+)")
# Not the tail of a longer code, such as an IBAN, nor an international phone number.
_CARD = regex.compile(r"(?<![A-Za-z0-9+]|[0-9][ .-])[2-6](?:[ .-]?[0-9]){12,18}(?![ .-]?[0-9])")


def holds_card(entry: str) -> bool:
    numbers = _CARD.findall(unicodedata.normalize("NFKC", entry))
    return any(luhn.is_valid(regex.sub("[^0-9]", "", number)) for number in numbers)


def unknown_type(type: str, known: set[str]) -> Message:
    if type in RECOGNIZERS:
        return Message(
            "`%(type)s` is not a known type. Turn it on under `guard.recognizers`.", type=type
        )
    hint = suggestion(type, sorted(known)) or Message("Define it under `guard.patterns`.")
    return sentences(Message("`%(type)s` is not a known type.", type=type), hint)


def allowed_actions(type: str) -> list[str]:
    return [action for action in get_args(Action) if not _action_fault(type, action)]


def _action_fault(type: str, action: str) -> Message | None:
    if type in NEVER_STORED and action in ("keep", "token"):
        return Message("%(type)s is never stored, even sealed: use `redact` or `refuse`", type=type)
    if action == "partial" and type in NEVER_PARTIAL:
        return Message("`partial` is for numbers such as a card's, and not for %(type)s", type=type)
    if action == "keep" and (type in NEVER_KEPT or type not in TYPES):
        return Message("%(type)s is always masked: use `token`, `redact` or `refuse`", type=type)
    return None


def check(guard: GuardSpec, source: Source, known: set[str]) -> Iterator[Problem]:
    kept = 0
    for type, action in guard.actions.items():
        line = source.line_of("guard", "actions", type)
        kept += action == "keep"
        if type not in known:
            yield Problem(line, unknown_type(type, known))
        elif fault := _action_fault(type, action):
            yield Problem(line, fault)
        elif action == "keep" and kept > MAX_KEPT:
            yield Problem(
                line,
                Message(
                    "at most %(most_kept)s types may be kept: the guard has to stay on",
                    most_kept=MAX_KEPT,
                ),
            )

    for n, value in enumerate(guard.allow):
        line = source.line_of("guard", "allow", n)
        if sum(map(str.isalnum, value)) < 2:
            yield Problem(
                line, Message("an `allow` entry is one exact value, of two or more characters")
            )
        elif "*" in value or value.startswith("^"):
            yield Problem(line, Message("`allow` takes exact values, not wildcards or patterns"))
        elif holds_card(value):
            message = Message(
                "a card number cannot be allowed: the guard ignores this, and masks it"
            )
            yield Problem(line, message, "warning")

    for n, name in enumerate(guard.recognizers):
        if name not in RECOGNIZERS:
            hint = suggestion(name.upper().removesuffix("RECOGNIZER"), RECOGNIZERS)
            hint = hint or Message("The reference for the table lists them.")
            message = sentences(
                Message("%(key)s is not one of the country recognizers.", key=named(name)), hint
            )
            yield Problem(source.line_of("guard", "recognizers", n), message)

    for n, pattern in enumerate(guard.patterns):
        line = source.line_of("guard", "patterns", n, "regex")
        if guard.actions.get(pattern.type) == "keep" and pattern.type in TYPES:
            yield Problem(
                line,
                Message(
                    "%(type)s is kept, so a pattern for it would mask nothing", type=pattern.type
                ),
            )
        elif fault := _pattern_fault(pattern.regex):
            yield Problem(
                line, Message("the pattern for %(type)s %(fault)s", type=pattern.type, fault=fault)
            )


def _pattern_fault(pattern: str) -> Message | None:
    if _unrolled(pattern) > MAX_REPEATS:
        return Message(
            "repeats too much: its counts multiply to more than %(most_repeats)s",
            most_repeats=f"{MAX_REPEATS:,}",
        )
    try:
        compiled = regex.compile(pattern, cache_pattern=False)
    except regex.error as error:
        at = (getattr(error, "pos", 0) or 0) + 1
        return Message(
            "does not compile: look at its brackets, repeats and escapes, near character %(at)s",
            at=at,
        )
    except (ValueError, KeyError, OverflowError, RecursionError):  # `regex` raises these too
        return Message("does not compile")
    try:
        for probe in _PROBES:
            if any(not match[0] for match in compiled.finditer(probe, timeout=0.25)):
                return Message("matches the empty string: make it need at least one character")
    except (TimeoutError, MemoryError):
        return Message("is too slow even on a short text")
    return None


def _unrolled(pattern: str) -> int:
    """An upper bound on the copies that `regex` makes, as it writes out each minimum count."""
    repeats = _REPEAT.findall("".join(pattern.split()))
    groups = math.prod(int(count or 1) + 1 for group, count in repeats if group)
    return groups * max([1, *(int(count or 1) for group, count in repeats if not group)])
