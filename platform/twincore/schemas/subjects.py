"""Data-subject requests, receipts and legal holds."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, StrictBool, model_validator

from twincore.schemas.fields import (
    Answer,
    ById,
    Cursor,
    Limit,
    Name,
    Note,
    Request,
    Slug,
    Text,
    Time,
)

RequestType = Literal[
    "erasure",
    "access",
    "portability",
    "rectification",
    "restriction",
    "lift_restriction",
    "withdrawal",
    "consent",
    "lift_block",
]
Status = Literal["pending", "completed", "held", "no_data", "refused"]
OPEN: tuple[Status, ...] = ("pending", "held")

_OWN_FIELDS = {
    "block": ("erasure",),
    "purpose": ("withdrawal", "consent"),
    "memory_id": ("rectification",),
    "text": ("rectification",),
}


class NewRequest(Request):
    type: RequestType
    user_id: Name
    received_at: Time | None = None
    defer: StrictBool = False
    block: StrictBool = False
    purpose: Slug | None = None
    memory_id: Name | None = None
    text: Text | None = None

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        for field, types in _OWN_FIELDS.items():
            if getattr(self, field) and self.type not in types:
                raise ValueError(f"`{field}` belongs to a request of type {' or '.join(types)}")
        if self.type in _OWN_FIELDS["purpose"] and self.purpose is None:
            raise ValueError(f"a request of type {self.type} needs `purpose`")
        if (self.memory_id is None) != (self.text is None):
            raise ValueError("`memory_id` and `text` go together")
        if self.defer and self.type == "lift_block":
            raise ValueError("a request of type lift_block cannot be deferred")
        if self.defer and self.text is not None:
            raise ValueError("a deferred request cannot keep `text`")
        return self


class RequestSearch(Request):
    status: Status | None = None
    user_id: Name | None = None
    limit: Limit = 100
    cursor: Cursor | None = None


class Reasoned(ById):
    reason: Note


class Receipt(Answer):
    """The outcome of an erasure. Only a `completed` one is signed, and so has a `proof`."""

    # The signature covers every field, so a field from a later release must survive here.
    model_config = ConfigDict(extra="allow")

    request: str
    status: Status
    subject: str | None = None
    received_at: str | None = None
    completed_at: str | None = None
    removed: list[dict[str, Any]] = Field(default_factory=list)
    remains: list[dict[str, Any]] = Field(default_factory=list)
    proof: dict[str, Any] | None = None


class SubjectRequest(Answer):
    id: str
    type: RequestType
    status: Status
    subject: str | None
    received_at: datetime
    due_at: datetime
    closed_at: datetime | None
    purpose: str | None = None
    extension_reason: str | None = None
    refusal_reason: str | None = None
    receipt: Receipt | None = None
    export: dict[str, Any] | None = None


class User(Request):
    user_id: Name


class NewHold(User):
    reason: Note


class Hold(Answer):
    id: str
    subject: str
    placed_at: datetime
    reason: str | None


class SubjectSummary(Answer):
    """Where one user stands, and so what an erasure would meet."""

    subject: str
    memories: int
    restricted: bool
    withdrawn_purposes: list[str]
    holds: list[Hold]
