"""An item's value: the text that it is found by, and LangGraph's filters on it."""

import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

from langgraph.store.base import get_text_at_path

from twincore.errors import Invalid

_NO_TEXT = "(no text)"
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "$eq": operator.eq,
    "$ne": operator.ne,
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
    "$in": lambda value, among: value in among,
}


def text_of(value: dict[str, Any], index: Literal[False] | list[str] | None) -> str:
    if index is None:
        lines = list(_lines(value, ""))
    else:
        lines = [text for path in index or () for text in get_text_at_path(value, path)]
    return "\n".join(lines).strip() or _NO_TEXT


def _lines(value: Any, label: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _lines(inner, f"{key}: ")
    elif isinstance(value, list):
        for position, inner in enumerate(value):
            yield from _lines(inner, "" if position else label)
    elif value is not None:
        yield f"{label}{value}"


def split(filter: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """What the service can test, which finds masked values too, and what is left for `matches`."""
    for_service, rest = {}, {}
    for key, condition in filter.items():
        tests = _tests(condition)
        plain = tests is not None and all(
            isinstance(operand, list) if name == "$in" else isinstance(operand, str | int | float)
            for name, operand in tests.items()
        )
        if tests and plain:
            for_service[key] = {name[1:]: operand for name, operand in tests.items()}
        else:
            rest[key] = condition
    return for_service, rest


def _tests(condition: Any) -> dict[str, Any] | None:
    """None for a condition on the fields of an object."""
    if not isinstance(condition, dict):
        return {"$eq": list(condition) if isinstance(condition, tuple) else condition}
    if not any(str(name).startswith("$") for name in condition):
        return None
    if not condition.keys() <= _OPERATORS.keys():
        raise Invalid(f"filter: unknown operator; use {', '.join(_OPERATORS)}")
    return condition


def matches(value: Any, condition: Any) -> bool:
    tests = _tests(condition)
    if tests is None:
        return isinstance(value, dict) and all(
            matches(value.get(key), inner) for key, inner in condition.items()
        )
    try:
        return all(_OPERATORS[name](value, operand) for name, operand in tests.items())
    except TypeError:  # a range on a missing field, or on one of another type
        return False
