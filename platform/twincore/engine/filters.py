"""What a filter means. The service matches it, since no core holds metadata or times."""

import operator
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Protocol

RANGES: dict[str, Callable[[Any, Any], bool]] = {
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
}
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[Tt ]\d.{,40})?", re.ASCII)
_DATE_LENGTH = 10
Comparable = tuple[bool, object]


class Described(Protocol):
    @property
    def metadata(self) -> Mapping[str, Any]: ...
    @property
    def session(self) -> str | None: ...
    @property
    def occurred_at(self) -> float: ...


def instant(value: object) -> datetime | None:
    """A time with no zone is in UTC, and a date stands for its first moment."""
    if not (isinstance(value, str) and _DATE.fullmatch(value)):
        return None
    try:
        time = datetime.fromisoformat(value.upper())
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _tests(condition: Any) -> dict[str, Any]:
    return condition if isinstance(condition, dict) else {"eq": condition}


def _operands(name: str, operand: Any) -> list[Any]:
    return [] if name in RANGES else operand if name == "in" else [operand]


def comparable(values: Iterable[object]) -> Iterator[Comparable]:
    """The scalars among `values`. Python has True == 1, and JSON does not."""
    for value in values:
        if isinstance(value, str) and len(value) > _DATE_LENGTH:
            yield False, instant(value) or value
        elif not isinstance(value, dict | list):
            yield isinstance(value, bool), value


def for_guard(filters: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The keys and the values to be equalled, shaped like metadata, so that they mask alike."""
    return {
        key: [v for name, operand in _tests(condition).items() for v in _operands(name, operand)]
        for key, condition in filters.items()
    }


@dataclass(frozen=True)
class Test:
    keys: tuple[str, ...]
    name: str
    bound: Any
    equals: frozenset[Comparable]

    def passes(self, memory: Described) -> bool:
        return self.passes_metadata(memory.metadata)

    def passes_metadata(self, metadata: Mapping[str, Any]) -> bool:
        found = [metadata[key] for key in self.keys if key in metadata]
        values = [v for one in found for v in (one if isinstance(one, list) else [one])]
        if self.name in RANGES:
            return any(map(self._is_in_range, values))
        differs = self.equals.isdisjoint(comparable(values))
        return differs if self.name == "ne" else not differs

    def _is_in_range(self, value: object) -> bool:
        if bound := instant(self.bound):
            if time := instant(value):
                return RANGES[self.name](time, bound)
            # As text, a word or a masked date would come after every time.
            if not (isinstance(value, str) and value[:1].isdecimal()):
                return False
        types = (str,) if isinstance(self.bound, str) else (int, float)
        return type(value) in types and RANGES[self.name](value, self.bound)


@dataclass(frozen=True)
class Within:
    """A conversation, by its hashes, and a period."""

    sessions: Collection[str] | None
    since: float
    until: float

    def passes(self, memory: Described) -> bool:
        is_of_session = self.sessions is None or memory.session in self.sessions
        return is_of_session and self.since <= memory.occurred_at < self.until


def compile_filters(filters: Mapping[str, Any], masked: Mapping[str, Any]) -> list[Test]:
    """`masked` is `for_guard(filters)` after the guard.

    A key or value matches in either form, because a memory may predate the vault's knowing it.
    """
    tests = []
    for (key, condition), (masked_key, values) in zip(filters.items(), masked.items(), strict=True):
        remaining = iter(values)
        for name, operand in _tests(condition).items():
            forms = [form for raw in _operands(name, operand) for form in (raw, next(remaining))]
            equals = frozenset(comparable(forms))
            tests.append(Test(tuple({key, masked_key}), name, operand, equals))
    return tests


def equal_to(key: str, value: object) -> Test:
    values = value if isinstance(value, list) else [value]
    return Test((key,), "in", None, frozenset(comparable(values)))
