"""The JSON that is stored in entries' bodies, sealed rows and the journal, as typed values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, Self, dataclass_transform

from pydantic import TypeAdapter

adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
class Stored:
    """A frozen dataclass whose fields' names are part of the stored format.

    A field that is added needs a default, since what earlier releases stored lacks it.
    """

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True)(cls)

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        loaded: Self = adapter(cls).validate_python(stored)
        return loaded

    def but(self, **changes: Any) -> Self:
        """`dataclasses.replace` in a tenth of the time, for use while the chain is held."""
        made = object.__new__(type(self))
        vars(made).update(vars(self), **changes)
        return made

    def dump(self) -> dict[str, Any]:
        return dict(adapter(type(self)).dump_python(self, mode="json"))


class Operation(Stored):
    """What is read back from the body of an operation entry. Each action has some of these."""

    outcome: str | None = None
    purpose: str | None = None
    returned: list[str] = field(default_factory=list)  # the memories that a read showed
    entries: list[int] = field(default_factory=list)  # the entries that an officer was shown
    types: list[str] = field(default_factory=list)  # of the values that a read showed or sent
    upstream: str | None = None  # where the gateway sent them, as tokens

    @property
    def is_withheld(self) -> bool:
        """A read that met a restriction. A sending still took the user's own message out."""
        return self.outcome == "restricted" and self.upstream is None


class Compliance(Stored):
    """The body of a stored version's compliance entry."""

    verdict: Literal["clean", "kept", "masked", "unmasked", "derived"]
    guard: str
    masked: dict[str, int]
    kept: dict[str, int]
    special_categories: list[str]
    legal_basis: str | None
    retention_days: int | None
    # The code of a language in the text that the guard does not cover, so `clean` says little.
    uncovered_language: str | None = None
