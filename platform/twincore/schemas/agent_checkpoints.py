"""An agent framework's checkpoints: the one kind of record that is not masked."""

from typing import Annotated, Self

from pydantic import Field, StrictBool, StrictStr, model_validator

from twincore.schemas.fields import (
    MAX_BATCH_ITEMS,
    Answer,
    Cursor,
    Limit,
    Name,
    Request,
    Seconds,
    Slug,
    text_of,
)

MAX_DATA_BYTES = 12 * 2**20
MAX_PATH_PARTS = 6

Part = Annotated[StrictStr, text_of(4096, blank=True)]
Path = Annotated[list[Part], Field(max_length=MAX_PATH_PARTS)]


class NewCheckpoint(Request):
    path: Annotated[Path, Field(min_length=1)]
    data: Annotated[StrictStr, Field(min_length=1), text_of(MAX_DATA_BYTES)]
    overwrite: StrictBool = True


class _OfUser(Request):
    user_id: Name | None = None
    purpose: Slug | None = None


class NewCheckpoints(_OfUser):
    items: Annotated[list[NewCheckpoint], Field(min_length=1, max_length=MAX_BATCH_ITEMS)]
    ttl_seconds: Seconds | None = None

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if sum(len(item.data.encode()) for item in self.items) > MAX_DATA_BYTES:
            raise ValueError(f"a call holds at most {MAX_DATA_BYTES:,} bytes of data")
        return self


class CheckpointListing(_OfUser):
    path: Path = Field(default_factory=list)
    limit: Limit = 100
    cursor: Cursor | None = None


class CheckpointRemoval(_OfUser):
    path: Annotated[Path, Field(min_length=1)]


class Checkpoint(Answer):
    id: str
    path: list[str]
    data: str
