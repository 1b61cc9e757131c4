"""The state of a conversation's task, which may run under one of the table's workflows."""

from datetime import datetime
from typing import Annotated, Any, Required, Self

from pydantic import Field, StrictBool, StrictInt, model_validator

from twincore.schemas.context import MAIN_TASK, TaskOptions
from twincore.schemas.facts import UserRead, UserWrite, UserWriteOptions
from twincore.schemas.fields import MAX_INDEX, Answer, Cursor, Document, Name, Seconds, Slug
from twincore.schemas.memories import PageOptions


class StateChange(UserWrite):
    session_id: Name
    task: Slug = MAIN_TASK
    variables: Document = Field(default_factory=dict)
    idle_seconds: Seconds | None = None
    inherit: StrictBool = False
    workflow: Slug | None = None
    to: Slug | None = None
    back_to: Slug | Annotated[StrictInt, Field(ge=1, le=MAX_INDEX)] | None = None
    if_version: Annotated[StrictInt, Field(ge=0, le=MAX_INDEX)] | None = None

    @model_validator(mode="after")
    def _is_one_change(self) -> Self:
        if self.back_to and (self.to or self.variables):
            raise ValueError("`back_to` restores a snapshot, so it takes no `to` or `variables`")
        if self.inherit and self.workflow:
            raise ValueError("a workflow begins at its start, so it cannot `inherit`")
        return self


class StateListing(UserRead):
    session_id: Name
    task: Slug = MAIN_TASK
    limit: Annotated[StrictInt, Field(ge=1, le=100)] = 1
    cursor: Cursor | None = None
    in_state: Slug | None = None


class Snapshot(Answer):
    """The variables after one change. All the snapshots of a task share its `id`.

    `previous` and `restored_from` are versions. `moves`, `back` and `writable` are what the table
    in force allows in this `state`.
    """

    id: str
    task: str
    version: int
    variables: dict[str, Any]
    taken_at: datetime
    inherited_from: str | None
    previous: int | None = None
    restored_from: int | None = None
    workflow: str | None = None
    state: str | None = None
    moves: list[str] = Field(default_factory=list)
    back: list[str] = Field(default_factory=list)
    writable: list[str] = Field(default_factory=list)
    # Null only in an answer from a server of the first release.
    idle_seconds: int | None = None


class TaskListing(UserRead):
    session_id: Name | None = None
    workflow: Slug | None = None
    limit: Annotated[StrictInt, Field(ge=1, le=100)] = 20
    cursor: Cursor | None = None


class Task(Snapshot):
    """A task's latest snapshot, and the conversation in which to resume it."""

    session_id: str | None


# The library's keyword arguments for these requests.
class StateOptions(UserWriteOptions, total=False):
    session_id: Required[str]
    task: str
    idle_seconds: int | None
    inherit: bool
    workflow: str | None
    to: str | None
    back_to: str | int | None
    if_version: int | None


class SnapshotOptions(TaskOptions, total=False):
    in_state: str | None


class TaskListOptions(PageOptions, total=False):
    session_id: str | None
    workflow: str | None
