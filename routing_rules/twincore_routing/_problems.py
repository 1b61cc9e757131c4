"""What lint reports."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from twincore_routing._message import Message


@dataclass(frozen=True)
class Problem:
    """One fault in a table. Lines count from 1. Only an error stops the table from being used."""

    line: int
    message: Message
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        return f"line {self.line}: {self.severity}: {self.message}"


def duplicate_ids(ids: Iterable[tuple[str, int]]) -> Iterator[Problem]:
    """Takes each id with its line."""
    first: dict[str, int] = {}
    for id, line in ids:
        if id in first:
            told = Message(
                "duplicate id: %(id)s is already used on line %(value)s", id=id, value=first[id]
            )
            yield Problem(line, told)
        first.setdefault(id, line)


class TableError(Exception):
    """The table does not pass lint."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))
