"""Writing, recalling and changing memories."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self, TypedDict

from pydantic import AfterValidator, Field, StrictBool, StrictFloat, StrictStr, model_validator

from twincore.schemas.fields import (
    MAX_BATCH_ITEMS,
    MAX_BATCH_TEXT_BYTES,
    MAX_QUERY_BYTES,
    Answer,
    ById,
    Cursor,
    Document,
    Items,
    Limit,
    Name,
    Note,
    Request,
    Roles,
    Seconds,
    Slug,
    Text,
    Time,
    text_of,
)
from twincore.schemas.kinds import RESERVED_KINDS

# Starts the id that an import makes from a conversation's words, when the file gives it none.
UNNAMED_SESSION = "twincore-unnamed-"
RANGES = ("gt", "gte", "lt", "lte")
OPERATORS = ("eq", "ne", "in", *RANGES)


def _filters(filters: dict[str, Any]) -> dict[str, Any]:
    for condition in filters.values():
        tests = condition if isinstance(condition, dict) else {"eq": condition}
        if not tests or not set(tests) <= set(OPERATORS):
            raise ValueError(f"unknown operator; use {', '.join(OPERATORS)}")
        for operator, operand in tests.items():
            if operator == "in" and not isinstance(operand, list):
                raise ValueError("`in` takes a list")
            if operator in RANGES and type(operand) not in (int, float, str):
                raise ValueError(f"`{operator}` takes a number or a string")
            values = operand if operator == "in" else [operand]
            if any(isinstance(value, dict | list) for value in values):
                raise ValueError("compares with single values; use `in` to give several")
    return filters


def _kind(kind: str) -> str:
    if kind in RESERVED_KINDS:
        slugs = sorted(name for name in RESERVED_KINDS if ":" not in name)
        raise ValueError(f"these kinds are reserved: {', '.join(slugs)}")
    return kind


Filters = Annotated[Document, AfterValidator(_filters)]
Kind = Annotated[Slug, AfterValidator(_kind)]
Query = Annotated[StrictStr, Field(min_length=1), text_of(MAX_QUERY_BYTES)]
Importance = Annotated[StrictFloat, Field(ge=0, le=1)]
Anchor = Literal["constraint", "task"]
Path = Annotated[list[Name], Field(min_length=1, max_length=16)]


class Write(Request):
    text: Text
    user_id: Name | None = None
    kind: Kind | None = None
    intent: Slug | None = None
    speaker: Name | None = None
    session_id: Name | None = None
    source: Note | None = None
    occurred_at: Time | None = None
    metadata: Document = Field(default_factory=dict)
    purpose: Slug | None = None
    ttl_seconds: Seconds | None = None
    idempotency_key: Name | None = None
    path: Path | None = None
    importance: Importance = 0.5
    pinned: StrictBool = False
    anchor: Anchor | None = None
    readers: Roles = Field(default_factory=list)
    editors: Roles = Field(default_factory=list)
    bind_tokens: StrictBool = False


class Batch(Request):
    items: Annotated[list[Write], Field(min_length=1, max_length=MAX_BATCH_ITEMS)]

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if sum(len(item.text.encode()) for item in self.items) > MAX_BATCH_TEXT_BYTES:
            raise ValueError(f"a batch holds at most {MAX_BATCH_TEXT_BYTES:,} bytes of text")
        return self


class Update(ById):
    text: Text | None = None
    speaker: Name | None = None
    source: Note | None = None
    occurred_at: Time | None = None
    metadata: Document | None = None
    ttl_seconds: Seconds | None = None
    importance: Importance | None = None
    pinned: StrictBool | None = None
    anchor: Anchor | Literal["none"] | None = None
    readers: Roles | None = None
    editors: Roles | None = None
    bind_tokens: StrictBool = False

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.model_fields_set <= {"id", "bind_tokens"}:
            raise ValueError("give at least one field to change")
        return self


class Read(Request):
    purpose: Slug | None = None
    reveal: StrictBool = False


class Get(Read, ById):
    pass


class Narrowed(Request):
    """`since` and `until` are compared with `occurred_at`. The first is inclusive, the last not."""

    session_id: Name | None = None
    since: Time | None = None
    until: Time | None = None
    filters: Filters = Field(default_factory=dict)

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.since and self.until and self.until < self.since:
            raise ValueError("`until` must not be before `since`")
        return self


class Listing(Read, Narrowed):
    user_id: Name | None = None
    containing: Name | None = Field(None, description="For an officer: words that it must have.")
    preserved: StrictBool = Field(
        False, description="For an officer: also what a hold or restriction keeps past its expiry."
    )
    path: Path | None = None
    limit: Limit = 100
    cursor: Cursor | None = None


class Recall(Read, Narrowed):
    query: Query
    user_id: Name | None = None
    intent: Slug | None = None
    limit: Limit = 5
    min_score: Importance | None = None
    path: Path | None = None
    explain: StrictBool = False


class RouteQuestion(Write, Recall):
    """A write or a recall, to be decided and not carried out."""

    operation: Literal["write", "recall"]
    text: Text | None = None  # type: ignore[assignment]
    query: Query | None = None  # type: ignore[assignment]
    roles: Roles = Field(default_factory=list)
    proposal: Name | None = None

    @model_validator(mode="after")
    def _is_one_request(self) -> Self:
        model, needed = (Write, "text") if self.operation == "write" else (Recall, "query")
        if needed not in self.model_fields_set:
            raise ValueError(f"a {self.operation} needs `{needed}`")
        if extra := self.model_fields_set - {"operation", "roles", "proposal", *model.model_fields}:
            raise ValueError(f"a {self.operation} has no field `{min(extra)}`")
        return self


class Finding(Answer):
    """Something that the guard found, with code-point offsets into the input `field`."""

    field: str
    start: int
    end: int
    type: str


class Written(Answer):
    """A stored memory. `id` is null when the rule dropped the text as empty chatter.

    `repeated` says that the idempotency key was known, and nothing new was stored.
    """

    id: str | None
    core: str
    rule: str
    text: str
    findings: list[Finding]
    expires_at: datetime | None
    indexed: bool
    audit: list[int]
    repeated: bool = False


class Memory(Answer):
    id: str
    core: str
    kind: str
    text: str
    speaker: str | None
    source: str | None
    metadata: dict[str, Any]
    occurred_at: datetime
    created_at: datetime
    expires_at: datetime | None
    purpose: str | None
    importance: float
    pinned: bool
    anchor: Anchor | None = None
    readers: list[str]
    editors: list[str]
    version: int
    session_id: str | None = None


class Passage(Answer):
    """The part of a hit that matched: code points `start` to `end` of its text.

    `heading` is the headings that it stands under, outermost first, joined by " > ".
    """

    text: str
    start: int
    end: int
    heading: str | None


class Hit(Memory):
    score: float
    # Null only in an answer from a server of the first release.
    passage: Passage | None = None
    explain: dict[str, float] | None = None
    # The relations of the facts in it that have since been replaced or ended.
    outdated: list[str] = Field(default_factory=list)


class Recalled(Items[Hit]):
    rule: str
    degraded: bool


class Routed(Answer):
    """What the guard would mask and the table would decide. `core` is null for a refusal."""

    core: str | None
    rule: str | None
    table: str
    reason: str
    retention_days: int | None
    legal_basis: str | None
    text: str
    findings: list[Finding]
    # As the compliance entry of such a write would have them.
    kept: dict[str, int] = Field(default_factory=dict)
    uncovered_language: str | None = None
    special_categories: list[str] = Field(default_factory=list)
    readers: list[str] = Field(default_factory=list)
    skipped: bool = False
    refusal: str | None = None
    refused_types: list[str] = Field(default_factory=list)


# The library's keyword arguments for these requests.
class AttributeOptions(TypedDict, total=False):
    speaker: str | None
    source: str | None
    occurred_at: datetime | str | None
    metadata: dict[str, Any] | None
    ttl_seconds: int | None
    importance: float | None
    pinned: bool | None
    anchor: Literal["constraint", "task", "none"] | None
    readers: list[str] | None
    editors: list[str] | None
    bind_tokens: bool


class WriteOptions(AttributeOptions, total=False):
    user_id: str | None
    kind: str | None
    intent: str | None
    session_id: str | None
    purpose: str | None
    idempotency_key: str | None
    path: list[str] | None


class ReadOptions(TypedDict, total=False):
    purpose: str | None
    reveal: bool


class UserReadOptions(ReadOptions, total=False):
    user_id: str | None


class PageOptions(UserReadOptions, total=False):
    limit: int
    cursor: str | None


class NarrowOptions(TypedDict, total=False):
    session_id: str | None
    since: datetime | str | None
    until: datetime | str | None
    filters: dict[str, Any] | None


class ListOptions(PageOptions, NarrowOptions, total=False):
    path: list[str] | None
    containing: str | None
    preserved: bool


class RecallOptions(UserReadOptions, NarrowOptions, total=False):
    intent: str | None
    min_score: float | None
    limit: int
    path: list[str] | None
    explain: bool
