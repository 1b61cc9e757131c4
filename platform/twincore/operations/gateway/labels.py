"""Ids, and the names in a program. An upstream matches them exactly, so they can hold no token."""

import re
from collections.abc import Callable, Collection, Iterable

from twincore.errors import Invalid
from twincore_guard import Guard, VaultValue

_KIND = r"(?:call|fc|fco|ctc|ctco|msg|rs|ws|cmp|tool|toolu|tooluse|chatcmpl-tool)[_-]"
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# Cases and digits that alternate more often than in a person's name or number.
_RANDOM = r"(?=(?:[A-Za-z0-9]*?(?:[a-z][A-Z0-9]|[0-9][a-z])){5})[A-Za-z0-9]{16,}"
_MADE_ID = re.compile(rf"(?:{_KIND})?(?:[0-9]{{1,4}}|[a-z]|{_UUID}|{_RANDOM})")
# Kimi's models read a call's tool from its id.
_COUNTED_CALL = re.compile(r"functions\.([\w-]+):[0-9]{1,4}")
_PREFIX = re.compile(_KIND)
_MADE_PART = re.compile(rf"(?<![A-Za-z0-9])(?:{_UUID}|{_RANDOM})")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_DIGIT = re.compile(r"[0-9]")
# Mistral takes ids of just this length.
_SHORTEST_ID = 9
_LONGEST_ID = 32
_SHORTEST_VALUE = 5


def sendable_id(given: str, names: Collection[str], pseudonym: Callable[[str], str]) -> str:
    """The id if a machine made it up, or a hash, which pairs a call with its result as well."""
    counted = _COUNTED_CALL.fullmatch(given)
    if (counted and counted[1] in names) or (len(given) < 256 and _MADE_ID.fullmatch(given)):
        return given
    prefix = kind[0] if (kind := _PREFIX.match(given)) else ""
    return prefix + pseudonym(given)[: _SHORTEST_ID if len(given) == _SHORTEST_ID else _LONGEST_ID]


def require_impersonal(names: Iterable[str], guard: Guard, known: Iterable[VaultValue]) -> None:
    """Raises `Invalid` if a name holds an identifier, or one of the user's values.

    Only what has a digit counts, or a user called Mark would lose the tool `mark_done`.
    """
    numbered = [name for name in names if _DIGIT.search(name)]
    if not numbered:
        return
    values = {_spaced(one.value) for one in known if _DIGIT.search(one.value)}
    values = {value for value in values if len(value.replace(" ", "")) >= _SHORTEST_VALUE}
    for name in numbered:
        plain = _MADE_PART.sub("", name)
        spaced = _spaced(plain)
        if guard.holds_identifier(plain) or any(value in spaced for value in values):
            raise Invalid(
                "The name of a tool, a schema or a field holds personal data, such as a phone "
                "number. A name cannot be masked, so pass the value as an argument.",
                code="personal_name",
            )


def _spaced(text: str) -> str:
    return f" {' '.join(_WORD.findall(text)).lower()} "
