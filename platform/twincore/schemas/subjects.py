"""Data-subject requests, receipts and legal holds."""

from datetime import datetime
from typing import Any, Literal, Self, TypedDict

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
EXPORTS: tuple[RequestType, ...] = ("access", "portability")
CHOICES: tuple[RequestType, ...] = ("withdrawal", "consent")

_OWN_FIELDS = {
    "block": ("erasure",),
    "purpose": CHOICES,
    "memory_id": ("rectification",),
    "text": ("rectification",),
}


class Particulars(Request):
    """`contact` is the address that the request came from, and `reference` your own case number."""

    user_id: Name | None = None
    contact: Name | None = None
    reference: Name | None = None
    note: Note | None = None


class NewRequest(Particulars):
    type: RequestType
    received_at: Time | None = None
    defer: StrictBool = False
    block: StrictBool = False
    purpose: Slug | None = None
    memory_id: Name | None = None
    text: Text | None = None

    @property
    def waits(self) -> bool:
        """Without a user id, somebody must first find out whose request it is."""
        return self.defer or self.user_id is None

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.user_id is None and (self.contact is None or self.type == "lift_block"):
            raise ValueError("needs `user_id`, or else `contact` if it can wait")
        for field, types in _OWN_FIELDS.items():
            if getattr(self, field) and self.type not in types:
                raise ValueError(f"`{field}` belongs to a request of type {' or '.join(types)}")
        if self.type in _OWN_FIELDS["purpose"] and self.purpose is None:
            raise ValueError(f"a request of type {self.type} needs `purpose`")
        if (self.memory_id is None) != (self.text is None):
            raise ValueError("`memory_id` and `text` go together")
        if self.defer and self.type == "lift_block":
            raise ValueError("a request of type lift_block cannot be deferred")
        if self.waits and self.text is not None:
            raise ValueError("a deferred request cannot keep `text`")
        return self


class Amendment(Particulars, ById):
    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.user_id or self.contact or self.reference or self.note):
            raise ValueError("needs `user_id`, `contact`, `reference` or `note`")
        return self


class RequestSearch(Request):
    """Each word of `query` must be in the id, user id, contact, reference, notes or reasons."""

    status: Status | None = None
    user_id: Name | None = None
    query: Name | None = None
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


class RequestNote(Answer):
    time: datetime
    by: str
    text: str


class SubjectRequest(Answer):
    """An erasure takes out `user_id`, `contact`, `reference`, `notes` and the reasons."""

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
    user_id: str | None = None
    contact: str | None = None
    reference: str | None = None
    notes: list[RequestNote] = Field(default_factory=list)
    block: bool = False  # an open erasure will also block the user id
    closed_by_erasure: bool = False  # it was never answered, and its status is `refused`
    warnings: list[str] = Field(default_factory=list)  # not given in a list
    subjects: list[str] = Field(default_factory=list)  # from whose memories it erases a value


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
    awaits_erasure: bool = False
    open_requests: list[SubjectRequest] = Field(default_factory=list)


# The library's keyword arguments for these requests.
class AmendOptions(TypedDict, total=False):
    user_id: str | None
    contact: str | None
    reference: str | None
    note: str | None


class RequestOptions(AmendOptions, total=False):
    received_at: datetime | str | None
    defer: bool
    block: bool
    purpose: str | None
    memory_id: str | None
    text: str | None


class RegisterOptions(TypedDict, total=False):
    status: Status | None
    user_id: str | None
    query: str | None
    limit: int
    cursor: str | None
