"""JSON without the standard parser's silent losses."""

import json
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any


class BadJson(Exception):
    """The syntax is right, but the value would be misread. The message quotes no value."""


def loads(text: str | bytes, label: Callable[[str], str | None] = lambda key: None) -> Any:
    """Raises `json.JSONDecodeError`, `UnicodeDecodeError` or `BadJson`.

    `label` says how a message may name a key. By default none is named.
    """
    try:
        return json.loads(
            text,
            object_pairs_hook=partial(_object, label),
            parse_float=_finite,
            parse_constant=_finite,
            parse_int=_integer,
        )
    except RecursionError:
        raise BadJson("the JSON is nested too deeply") from None


def _object(label: Callable[[str], str | None], pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result:
            raise BadJson(f"{label(key) or 'a key'} appears twice in one object: remove one")
        result[key] = value
    return result


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise BadJson("NaN and infinity are not JSON numbers: write null, or leave the field out")
    return number


def _integer(text: str) -> int:
    if len(text) > 1000:
        raise BadJson("a number has more than 1,000 digits: put it in quotes")
    return int(text)
