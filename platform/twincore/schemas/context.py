"""Blocks, conversation state, offloaded steps, and the context that is made of them."""

from datetime import datetime
from typing import Annotated, Any, Literal, Required, Self

from pydantic import Field, StrictBool, StrictInt, StrictStr, model_validator

from twincore.schemas.facts import UserRead, UserWrite, UserWriteOptions
from twincore.schemas.fields import (
    MAX_TEXT_BYTES,
    Answer,
    Cursor,
    Limit,
    Name,
    Note,
    Page,
    Seconds,
    Slug,
    text_of,
)
from twincore.schemas.memories import Filters, PageOptions, Query, UserReadOptions

MAX_BLOCK_CHARACTERS = 20_000
MAIN_TASK = "main"

Status = Literal["done", "failed", "running"]
Compression = Literal["none", "mild", "hard"]
BlockText = Annotated[StrictStr, Field(min_length=1), text_of(4 * MAX_BLOCK_CHARACTERS)]

# A tool that prints nothing has still taken a step.
Output = Annotated[StrictStr, text_of(MAX_TEXT_BYTES, blank=True)]


class BlockEdit(UserWrite):
    name: Slug
    text: BlockText | Literal[""]
    append: StrictBool = False
    replace: BlockText | None = None
    limit: Annotated[StrictInt, Field(ge=1, le=MAX_BLOCK_CHARACTERS)] | None = None

    @model_validator(mode="after")
    def _is_one_edit(self) -> Self:
        if self.append and self.replace:
            raise ValueError("give `append` or `replace`, not both")
        if not self.text and not self.replace:
            raise ValueError("`text` may be empty only with `replace`")
        return self


class Block(Answer):
    id: str
    name: str
    text: str
    limit: int
    version: int
    expires_at: datetime | None


class NewStep(UserWrite):
    output: Output
    session_id: Name
    task: Slug = MAIN_TASK
    action: Name
    status: Status = "done"
    result: Note | None = None
    replaces: Name | None = None
    ttl_seconds: Seconds | None = None


class StepListing(UserRead):
    session_id: Name
    task: Slug = MAIN_TASK
    limit: Limit = 100
    cursor: Cursor | None = None


class Step(Answer):
    """`summary` stands in for the output, which is the text of the memory with this `id`."""

    id: str
    action: str
    status: Status
    result: str
    summary: str


class Steps(Page[Step]):
    map: str


class ContextQuestion(UserRead):
    query: Query
    budget: Annotated[StrictInt, Field(ge=1, le=1_000_000)]
    session_id: Name | None = None
    task: Slug = MAIN_TASK
    intent: Slug | None = None
    filters: Filters = Field(default_factory=dict)  # on what is recalled


class Citation(Answer):
    """The records behind the line of the text that has this `label`."""

    label: str
    kind: str
    ids: list[str]
    source: str | None = None  # of a recalled memory


class Context(Answer):
    """`omitted` counts, for each section, what there was no room for."""

    text: str
    tokens: int
    compression: Compression
    citations: list[Citation]
    omitted: dict[str, int]
    rule: str
    degraded: bool


# The library's keyword arguments for these requests.
class BlockOptions(UserWriteOptions, total=False):
    append: bool
    replace: str | None
    limit: int | None


class StepOptions(UserWriteOptions, total=False):
    session_id: Required[str]
    action: Required[str]
    task: str
    status: Status
    result: str | None
    replaces: str | None
    ttl_seconds: int | None


class TaskOptions(PageOptions, total=False):
    session_id: Required[str]
    task: str


class ContextOptions(UserReadOptions, total=False):
    budget: Required[int]
    session_id: str | None
    task: str
    intent: str | None
    filters: dict[str, Any] | None
