"""The credential behind a request. Scope comes from here and from nowhere else."""

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field

from twincore.errors import Forbidden, TwincoreError
from twincore.storage.owner import Owner


@dataclass(frozen=True)
class Caller:
    actor: str
    tenant: str
    roles: frozenset[str]
    key: str | None = None
    subject: str | None = None  # set when the key is bound to one user
    reveal: bool = False
    read_only: bool = False
    rate_per_minute: float | None = None
    # For a write: the subject that each of its user ids had when it arrived.
    users: Mapping[str, Owner] = field(default_factory=dict, repr=False, compare=False)

    def has(self, role: str) -> bool:
        return role in self.roles

    def is_among(self, roles: Collection[str]) -> bool:
        """Whether a list of readers or editors lets this caller in. An empty one is no limit.

        Officers are always let in, since they must answer for all of a person's data.
        """
        return not roles or self.has("officer") or not self.roles.isdisjoint(roles)


@dataclass(eq=False, repr=False)
class Refusal(Exception):
    """A refusal that goes into the ledger before the caller gets `error`.

    A `strike` counts towards suspending the key.
    """

    error: TwincoreError
    owner: Owner | None = None
    _: KW_ONLY
    memory: str | None = None
    strike: bool = False
    rule: str | None = None
    facts: dict[str, object] | None = None


def forbid(message: str, code: str, owner: Owner | None = None, *, strike: bool = False) -> Refusal:
    return Refusal(Forbidden(message, code=code), owner, strike=strike)
