"""How a file's faults are reported: by place and cause, never by value."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from twincore.errors import Invalid

_COLUMN_NAME = re.compile(r"(?:[^\W\d]|[ .-]){1,40}\d{0,2}")


class ImportProblem(Invalid):
    """The file cannot be read as it is. The message says where, why and what to do."""

    code = "invalid_file"


class BadValue(Exception):
    """The cause of a fault, raised by code that does not know the row."""


def shown(name: str) -> str | None:
    """A column's name for a message, unless it looks more like data than like a name."""
    return f"`{name}`" if _COLUMN_NAME.fullmatch(name) else None


def list_at(document: dict[str, Any], name: str, beside: Iterable[str] = ()) -> list[Any]:
    """Any other key is refused: were a `user_id` lost, the items would go to system memory."""
    for key in document.keys() - {name, *beside}:
        raise ImportProblem(
            f"{shown(key) or 'a key'} stands beside `{name}`: move it into each item, or remove it"
        )
    if not isinstance(items := document.get(name), list):
        raise ImportProblem(f"`{name}` must be a list")
    return items


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ImportProblem(f"the file cannot be read: {error.strerror}") from None


@contextmanager
def parsing(format: str) -> Iterator[None]:
    """A parser fails on a damaged file in any way at all, and its message may quote the file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (ImportProblem, ImportError):
        raise
    except Exception:  # noqa: BLE001
        raise ImportProblem(f"it cannot be read as {format}: open it and save it again") from None
