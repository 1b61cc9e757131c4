"""The types that the guard finds, and what may be done with each."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType

import regex

from twincore_guard._errors import PolicyError
from twincore_guard._rules import Rule

MAX_TEXT_BYTES = 512 * 1024
ACTIONS = ("token", "redact", "refuse", "keep", "partial")
TYPES: Mapping[str, str] = MappingProxyType(
    {
        "PERSON": "token",
        "HANDLE": "token",
        "EMAIL_ADDRESS": "token",
        "PHONE_NUMBER": "token",
        "IBAN_CODE": "token",
        "BANK_ACCOUNT": "token",
        "NATIONAL_ID": "token",
        "PASSPORT": "token",
        "DRIVER_LICENSE": "token",
        "LICENSE_PLATE": "token",
        "IP_ADDRESS": "token",
        "MAC_ADDRESS": "token",
        "STREET_ADDRESS": "token",
        "BIRTH_DATE": "token",
        "CREDIT_CARD": "redact",
        "SECRET": "redact",
    }
)
_NEVER = {("SECRET", "keep"), ("SECRET", "partial"), ("CREDIT_CARD", "keep")}


@dataclass(frozen=True)
class Policy:
    """`actions` maps a type to one of `ACTIONS`. `allow` lists values and phrases that are never
    masked. `patterns` adds (TYPE, regular expression) pairs, and `countries` the types of
    Presidio's country recognizers. The default action of an added type is token."""

    actions: Mapping[str, str] = field(default_factory=dict)
    allow: Sequence[str] = ()
    patterns: Sequence[tuple[str, str]] = ()
    countries: Sequence[str] = ()


def actions_of(policy: Policy, added_types: Iterable[str]) -> dict[str, str]:
    """The action for every type that can be found."""
    added = [*(kind for kind, _ in policy.patterns), *policy.countries, *added_types]
    for kind in added:
        if not re.fullmatch(r"[A-Z](?:[A-Z0-9_]*[A-Z0-9])?(?<!_\d)", kind):
            raise PolicyError(f"The type {kind!r} must be in capitals, such as EMPLOYEE_ID.")
    actions = dict.fromkeys(added, "token") | dict(TYPES)
    for kind, action in policy.actions.items():
        if kind not in actions:
            raise PolicyError(f"The policy has an action for {kind!r}, which nothing finds.")
        if action not in ACTIONS:
            raise PolicyError(f"The action for {kind} must be one of {', '.join(ACTIONS)}.")
        if (kind, action) in _NEVER:
            raise PolicyError(f"The action for {kind} cannot be {action}.")
    return actions | dict(policy.actions)


def rules_of(policy: Policy) -> list[Rule]:
    for kind, pattern in policy.patterns:
        try:
            regex.compile(pattern)
        except regex.error as error:
            raise PolicyError(f"The pattern for {kind} does not compile: {error}.") from None
    return [Rule(kind, pattern, 0.94, verbatim=True) for kind, pattern in policy.patterns]
