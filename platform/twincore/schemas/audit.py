"""Searching the ledger and proving what it holds."""

from datetime import datetime
from typing import Annotated, Any, Literal, TypedDict

from pydantic import Field, StrictBool, StrictInt

from twincore.schemas.fields import (
    MAX_INDEX,
    Answer,
    Cursor,
    Limit,
    Name,
    Note,
    Request,
    Slug,
    Time,
)

Index = Annotated[StrictInt, Field(ge=0, le=MAX_INDEX)]
Log = Literal["operation", "semantic", "compliance"]
NO_PURPOSE = "(none)"


class Period(Request):
    since: Time | None = None
    until: Time | None = None


class Selection(Period):
    user_id: Name | None = None
    subject: Name | None = None
    memory_id: Name | None = None
    actor: Name | None = None
    log: Log | None = None
    action: Slug | None = None
    tenant: Name | None = None
    hide_reviews: StrictBool = False


class Search(Selection):
    limit: Limit = 100
    cursor: Cursor | None = None
    newest_first: StrictBool = False


class BundleSelection(Selection):
    """The bundle also proves that it extends each of `checkpoints`."""

    checkpoints: Annotated[list[Note], Field(max_length=100)] = Field(default_factory=list)


class Entry(Answer):
    index: int
    time: datetime
    log: str
    action: str
    core: str | None
    memory_id: str | None
    subject: str | None
    actor: str
    actor_name: str | None
    ref: str | None
    rule: str | None
    table: str
    body: dict[str, Any] | None
    # A server of the first release gives none of these.
    tenant: str | None = None
    destroyed_by: int | None = None
    damaged: bool = False


class LeafRange(Request):
    start: Index = 0
    limit: Limit = 1000


class Leaf(Answer):
    index: int
    leaf: str


class InclusionQuestion(Request):
    index: Index
    size: Index | None = None


class Inclusion(Leaf):
    size: int
    proof: list[str]


class ConsistencyQuestion(Request):
    old: Index
    new: Index | None = None


class Consistency(Answer):
    old: int
    new: int
    proof: list[str]


class Report(Answer):
    """What one tenant processed in a period. Each mapping counts writes or reads."""

    since: datetime | None
    until: datetime | None
    actions: dict[str, int]
    cores: dict[str, int]
    agents: dict[str, dict[str, int]]
    purposes: dict[str, int]
    masked: dict[str, int]
    special_categories: dict[str, int]
    legal_bases: dict[str, int]
    retention_days: dict[str, int]
    # An older server gives neither of these.
    upstreams: dict[str, int] = Field(default_factory=dict)
    revealed: dict[str, int] = Field(default_factory=dict)
    # Nor these. `uses` counts by purpose what the table routed, and `rules` the writes.
    uses: dict[str, int] = Field(default_factory=dict)
    rules: dict[str, int] = Field(default_factory=dict)
    kept: dict[str, int] = Field(default_factory=dict)
    erased_entries: int
    requests: dict[str, dict[str, int]]


# The library's keyword arguments for these requests.
class TrailOptions(TypedDict, total=False):
    user_id: str | None
    subject: str | None
    memory_id: str | None
    actor: str | None
    log: Log | None
    action: str | None
    tenant: str | None
    hide_reviews: bool
    since: datetime | str | None
    until: datetime | str | None
    limit: int
    cursor: str | None
    newest_first: bool
