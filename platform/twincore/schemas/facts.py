"""Facts, scenes and the profile."""

from datetime import datetime
from typing import Annotated, Literal, Self, TypedDict

from pydantic import Field, StrictBool, StrictFloat, StrictInt, model_validator

from twincore.schemas.fields import (
    Answer,
    Cursor,
    Limit,
    Name,
    Note,
    Request,
    Roles,
    Seconds,
    Slug,
    Time,
)
from twincore.schemas.memories import PageOptions, Read

Origin = Literal["stated", "inferred"]
Confidence = Annotated[StrictFloat, Field(ge=0, le=1)]


class UserWrite(Request):
    """What every write of a record has. A key that is bound to a user need not name one."""

    user_id: Name | None = None
    purpose: Slug | None = None
    readers: Roles = Field(default_factory=list)
    bind_tokens: StrictBool = False


class UserRead(Read):
    user_id: Name | None = None


class NewFact(UserWrite):
    subject: Name = "user"
    relation: Slug
    value: Note
    single: StrictBool | None = None
    valid_from: Time | None = None
    valid_to: Time | None = None
    confidence: Confidence = 1.0
    origin: Origin = "stated"
    sources: Annotated[list[Name], Field(max_length=32)] = Field(default_factory=list)
    ttl_seconds: Seconds | None = None

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        if self.valid_from and self.valid_to and self.valid_to <= self.valid_from:
            raise ValueError("`valid_to` must be after `valid_from`")
        return self


class FactQuestion(UserRead):
    entity: Name | None = None
    relation: Slug | None = None
    hops: Annotated[StrictInt, Field(ge=1, le=2)] = 1
    as_of: Time | None = None
    history: StrictBool = False
    stale_days: Annotated[StrictInt, Field(ge=0, le=36_500)] | None = None
    limit: Limit = 100
    cursor: Cursor | None = None

    @model_validator(mode="after")
    def _is_one_question(self) -> Self:
        if self.hops > 1 and self.entity is None:
            raise ValueError("`hops` counts from an `entity`")
        if self.history and (self.as_of or self.stale_days is not None):
            raise ValueError("`history` takes neither `as_of` nor `stale_days`")
        return self


class SceneListing(UserRead):
    session_id: Name | None = None
    limit: Annotated[StrictInt, Field(ge=1, le=100)] = 20
    cursor: Cursor | None = None


class Fact(Answer):
    """`sources` are the memories that state or confirm it, and `scenes` where those lie."""

    id: str
    subject: str
    relation: str
    value: str
    valid_from: datetime
    valid_to: datetime | None
    confidence: float
    origin: Origin
    confirmed_at: datetime
    sources: list[str]
    scenes: list[str]
    # Something said since makes a change likely, so it should be reconfirmed.
    doubted: bool = False


class Scene(Answer):
    """A stretch of one conversation. Its `id` is that of its first message."""

    id: str
    started_at: datetime
    ended_at: datetime
    summary: str
    facts: list[str]
    sources: list[str]


class Profile(Answer):
    """What is true now: a line of `text` for each subject and relation, and the facts behind it."""

    text: str
    facts: list[Fact]


# The library's keyword arguments for these requests.
class UserWriteOptions(TypedDict, total=False):
    user_id: str | None
    purpose: str | None
    readers: list[str] | None
    bind_tokens: bool


class NewFactOptions(UserWriteOptions, total=False):
    subject: str
    single: bool | None
    valid_from: datetime | str | None
    valid_to: datetime | str | None
    confidence: float
    origin: Origin
    sources: list[str]
    ttl_seconds: int | None


class FactOptions(PageOptions, total=False):
    entity: str | None
    relation: str | None
    hops: int
    as_of: datetime | str | None
    history: bool
    stale_days: int | None


class SceneOptions(PageOptions, total=False):
    session_id: str | None
