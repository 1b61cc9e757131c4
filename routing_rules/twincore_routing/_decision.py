"""What the router is told, and what it answers."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import InitVar, dataclass
from typing import NamedTuple

from twincore_routing._schema import Core, Operation

MADE_BY_TABLE = object()


@dataclass(frozen=True)
class Traits:
    """What routing may know of a request. `text` is masked, or None where it was not kept."""

    operation: Operation
    has_user: bool
    kind: str | None = None
    intent: str | None = None
    roles: frozenset[str] = frozenset()
    purpose: str | None = None
    pii: frozenset[str] = frozenset()
    categories: frozenset[str] = frozenset()
    text: str | None = ""


@dataclass(frozen=True)
class Join:
    """The value of `field` in the user's memories selects system memories of `kind`."""

    field: str
    kind: str


@dataclass(frozen=True)
class Decay:
    half_life_days: float
    forget_below: float | None = None


class Tiers(NamedTuple):
    """None puts no limit on a tier."""

    hot_minutes: float | None = None
    cold_after_days: float | None = None
    warm_importance: float | None = None

    def days_warm(self, importance: float) -> float:
        is_kept = self.warm_importance is not None and importance >= self.warm_importance
        return math.inf if is_kept else self.cold_after_days or math.inf

    @property
    def minutes_hot(self) -> float:
        """What has gone cold is open in no process either."""
        return min(self.hot_minutes or math.inf, (self.cold_after_days or math.inf) * 24 * 60)


@dataclass(frozen=True, slots=True)
class Decision:
    """Where a request goes; `core` is None when it is refused. Only `Table.decide` makes one."""

    maker: InitVar[object]
    core: Core | None
    rule: str | None
    table: str
    reason: str
    retention_days: int | None = None
    legal_basis: str | None = None
    readers: tuple[str, ...] = ()
    join: Join | None = None
    decay: Decay | None = None
    skip: bool = False
    keep: tuple[str, ...] = ()
    reveal: tuple[str, ...] | None = None  # None puts no limit on the types
    fill_urls: tuple[str, ...] = ()
    fill_tools: tuple[tuple[str, str], ...] = ()  # each a tool and a field
    upstream: bool = True

    def __post_init__(self, maker: object) -> None:
        if maker is not MADE_BY_TABLE:
            raise TypeError("only Table.decide makes a Decision")

    def __init_subclass__(cls) -> None:
        raise TypeError("a subclass could skip the check on who makes a Decision")

    def may_reveal(self, type: str) -> bool:
        return self.reveal is None or type in self.reveal

    def may_fill(self, tool: str, keys: Sequence[str]) -> bool:
        """Whether a value from memory may go into the tool's arguments, under these keys."""
        return is_listed(self.fill_tools, tool, keys)


def is_listed(fields: Iterable[tuple[str, str]], tool: str, keys: Sequence[str]) -> bool:
    """A field covers all that is below it."""
    paths = (field.split(".") for name, field in fields if name == tool)
    return any(list(keys[: len(path)]) == path for path in paths)
