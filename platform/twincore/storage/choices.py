"""The choices that the journal records, which a restore must not undo."""

from typing import Annotated, Literal

from pydantic import Field

from twincore.schemas.stored import Stored
from twincore.storage.tables import api_keys


class _Choice(Stored):
    # The journal sets these three. Its lines begin with the first two.
    epoch: str = ""
    number: int = 0
    time: float = 0


class Erasure(_Choice):
    """Enough of a request to make it again in a backup that predates it."""

    kind: Literal["erasure"] = "erasure"
    subject: str
    id: str
    state: Literal["erased", "held", "refused"]
    tenant: str
    received_at: float
    due_at: float
    block: str | None = None


class ValueChoice(_Choice):
    """A request's erasure of a value in one vault. It names rows, and nothing of the value."""

    kind: Literal["value"] = "value"
    subject: str
    request: str
    state: Literal["erased", "held", "refused"]
    tenant: str
    received_at: float
    due_at: float
    names: list[str]

    @property
    def id(self) -> str:
        return f"{self.request} {self.subject}"


class StatusChange(_Choice):
    kind: Literal["standing"] = "standing"
    subject: str
    restricted: bool
    withdrawn: list[str]


class HoldChange(_Choice):
    kind: Literal["hold"] = "hold"
    subject: str
    id: str
    on: bool


class Merger(_Choice):
    kind: Literal["merge"] = "merge"
    subject: str
    target: str
    # The target's place in the key store and its key. It is sealed under the subject's key, so
    # that it links nothing to a user id once they are erased.
    identity: str


class Deletion(_Choice):
    kind: Literal["delete"] = "delete"
    subject: str | None
    id: str


class RetentionChange(_Choice):
    """The periods, by rule, that the proposal with this id applied to what was stored."""

    kind: Literal["retention"] = "retention"
    subject: None = None
    id: str
    days: dict[str, int]


class KeyChange(_Choice):
    kind: Literal["key"] = "key"
    subject: None = None
    id: str
    state: api_keys.State


class BlocklistChange(_Choice):
    kind: Literal["block"] = "block"
    subject: None = None
    id: str
    on: bool


Choice = Annotated[
    Erasure
    | ValueChoice
    | StatusChange
    | HoldChange
    | Merger
    | Deletion
    | RetentionChange
    | KeyChange
    | BlocklistChange,
    Field(discriminator="kind"),
]


def topic(choice: Choice) -> tuple[str, str]:
    """A later choice on the same topic replaces an earlier one."""
    return choice.kind, choice.subject if isinstance(choice, StatusChange | Merger) else choice.id


def is_final(choice: Choice | None) -> bool:
    """An erasure and a revocation are for good, whatever a copy of the deployment did later."""
    if not isinstance(choice, Erasure | ValueChoice | KeyChange):
        return False
    return choice.state in ("erased", "revoked")
