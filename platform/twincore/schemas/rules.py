"""Reviewing the routing table."""

from datetime import datetime
from typing import Annotated, Literal, TypedDict

from pydantic import Field, StrictBool, StrictInt

from twincore.schemas.fields import MAX_INDEX, Answer, ById, Note, Request, Text

Version = Annotated[StrictInt, Field(ge=1, le=MAX_INDEX)]


class NewProposal(Request):
    table: Text
    reason: Note
    apply_to_stored: StrictBool = False
    against: Version | None = None


class Rollback(Request):
    version: Version
    reason: Note


class Approval(ById):
    comment: Note | None = None
    digest: Note | None = None
    apply_to_stored: StrictBool | None = None


class Rejection(ById):
    comment: Note


class Rules(Answer):
    """One version of the table, and who stands behind it."""

    version: int
    digest: str
    table: str
    activated_at: datetime
    proposal: str | None
    author: str | None
    approved_by: list[str]
    apply_to_stored: bool = False
    activated_by: str | None = None


class Change(Answer):
    text: str
    weakens: bool


class Move(Answer):
    before: str
    after: str
    count: int


class StoredImpact(Answer):
    """What `apply_to_stored` would do to the memories that were stored at `counted_at`."""

    counted_at: datetime
    shortened: int = Field(0, description="Would expire sooner than they now do.")
    at_once: int = Field(0, description="Of those, are past the new period and would be destroyed.")
    held: int = Field(0, description="Are past it too, but a hold or a restriction keeps them.")
    unreached: int = Field(0, description="Were stored under a rule that the table lacks.")


class Impact(Answer):
    """Recent requests, decided again by the proposed table."""

    requests: int
    changed: int
    unknown: int
    moves: list[Move]
    limits: list[str]
    stored: StoredImpact | None = None


class Review(Answer):
    reviewer: str
    approved: bool
    comment: str | None
    time: datetime


class Proposal(Answer):
    id: str
    status: Literal["open", "approved", "rejected", "activated", "outdated"]
    author: str
    proposed_at: datetime
    reason: str
    digest: str
    table: str
    diff: list[Change]
    impact: Impact
    approvals_needed: int
    reviews: list[Review]
    apply_to_stored: bool = False
    against: int | None = None
    warnings: list[str] = Field(default_factory=list)
    lapsed: list[Review] = Field(default_factory=list)


# The library's keyword arguments for these requests.
class ProposalOptions(TypedDict, total=False):
    apply_to_stored: bool
    against: int | None


class ApprovalOptions(TypedDict, total=False):
    comment: str | None
    digest: str | None
    apply_to_stored: bool | None
