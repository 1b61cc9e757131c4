"""What the router is told, and what it answers."""

from dataclasses import InitVar, dataclass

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

    def __post_init__(self, maker: object) -> None:
        if maker is not MADE_BY_TABLE:
            raise TypeError("only Table.decide makes a Decision")

    def __init_subclass__(cls) -> None:
        raise TypeError("a subclass could skip the check on who makes a Decision")
