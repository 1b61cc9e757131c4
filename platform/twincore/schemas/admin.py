"""API keys and upkeep."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, StrictInt, model_validator

from twincore.schemas.fields import Answer, Name, Note, Request, Roles, Seconds, Slug

ROLES = ("agent", "curator", "officer", "auditor", "reviewer", "admin")


class NewKey(Request):
    name: Name
    roles: Roles
    reveal: StrictBool = False
    read_only: StrictBool = False
    user_id: Name | None = None
    tenant: Name | None = None
    ttl_seconds: Seconds | None = None
    rate_per_minute: Annotated[StrictInt, Field(ge=1, le=10**9)] | None = None

    @model_validator(mode="after")
    def _roles_make_sense(self) -> Self:
        built_in = set(self.roles) & set(ROLES)
        if not built_in or "operator" in self.roles:
            raise ValueError(f"`roles` needs one of {', '.join(ROLES)}, and cannot have operator")
        if self.user_id is not None and built_in != {"agent"}:
            raise ValueError("only an agent's key can be bound to a user")
        return self


class Key(Answer):
    """An API key. `key` is the secret, and is given only when it is made."""

    id: str
    key: str | None = None
    name: str
    tenant: str
    roles: list[Slug]
    reveal: bool
    read_only: bool
    subject: str | None
    rate_per_minute: int | None
    created_at: datetime
    expires_at: datetime | None
    status: Literal["active", "suspended", "expired", "revoked"]
    # When it was last accepted. Null if no use is recorded.
    last_used_at: datetime | None = None


class Fsck(Request):
    repair: StrictBool = False
    lost_keys: StrictBool = False

    @model_validator(mode="after")
    def _is_a_repair(self) -> Self:
        if self.lost_keys and not self.repair:
            raise ValueError("`lost_keys` goes with `repair`")
        return self


class Vacuum(Request):
    trust_clock: StrictBool = False


class Fault(Answer):
    store: str
    problem: str
    repaired: bool = False


class Checked(Answer):
    memories: int
    faults: list[Fault]


class Backup(Request):
    data: Note
    keys: Note


class Reindex(Request):
    embedder: Note | None = None


class Done(Answer):
    message: str
