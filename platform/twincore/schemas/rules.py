"""Reviewing the routing table."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StrictInt

from twincore.schemas.fields import MAX_INDEX, Answer, ById, Note, Request, Text


class NewProposal(Request):
    table: Text
    reason: Note


class Rollback(Request):
    version: Annotated[StrictInt, Field(ge=1, le=MAX_INDEX)]
    reason: Note


class Approval(ById):
    comment: Note | None = None
    digest: Note | None = None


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


class Change(Answer):
    text: str
    weakens: bool


class Move(Answer):
    before: str
    after: str
    count: int


class Impact(Answer):
    """Recent requests, decided again by the proposed table."""

    requests: int
    changed: int
    unknown: int
    moves: list[Move]
    limits: list[str]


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
