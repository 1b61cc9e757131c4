"""Metadata filters, matched in the service since neither core holds metadata."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

_RANGES: dict[str, Callable[[Any, Any], bool]] = {
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
}
Comparable = tuple[bool, object]


def _tests(condition: Any) -> dict[str, Any]:
    return condition if isinstance(condition, dict) else {"eq": condition}


def _operands(name: str, operand: Any) -> list[Any]:
    return [] if name in _RANGES else operand if name == "in" else [operand]


def _comparable(values: Iterable[object]) -> Iterator[Comparable]:
    """The scalars among `values`. Python has True == 1, and JSON does not."""
    return ((isinstance(v, bool), v) for v in values if not isinstance(v, dict | list))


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

    def passes(self, metadata: Mapping[str, Any]) -> bool:
        found = [metadata[key] for key in self.keys if key in metadata]
        values = [v for one in found for v in (one if isinstance(one, list) else [one])]
        if self.name in _RANGES:
            types = (str,) if isinstance(self.bound, str) else (int, float)
            return any(type(v) in types and _RANGES[self.name](v, self.bound) for v in values)
        differs = self.equals.isdisjoint(_comparable(values))
        return differs if self.name == "ne" else not differs


def compile_filters(filters: Mapping[str, Any], masked: Mapping[str, Any]) -> list[Test]:
    """`masked` is `for_guard(filters)` after the guard.

    A key or value matches in either form, because a memory may predate the vault's knowing it.
    """
    tests = []
    for (key, condition), (masked_key, values) in zip(filters.items(), masked.items(), strict=True):
        remaining = iter(values)
        for name, operand in _tests(condition).items():
            forms = [form for raw in _operands(name, operand) for form in (raw, next(remaining))]
            equals = frozenset(_comparable(forms))
            tests.append(Test(tuple({key, masked_key}), name, operand, equals))
    return tests


def equal_to(key: str, value: object) -> Test:
    values = value if isinstance(value, list) else [value]
    return Test((key,), "in", None, frozenset(_comparable(values)))
