"""Finding a person by a value, erasing that value, and who was exposed through a key."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any, Self, TypedDict

from pydantic import Field, StrictBool, StrictStr, model_validator

from twincore.schemas.audit import Period
from twincore.schemas.fields import MAX_PAGE, Answer, Limit, Name, Page, Request, Time

SubjectId = Annotated[StrictStr, Field(pattern=r"^[0-9a-f]{32}$")]


class ValueSearch(Request):
    value: Name = Field(description="An email address, phone number, name or other masked value.")
    mentions: StrictBool = Field(False, description="Also give masked excerpts. That is a read.")
    limit: Limit = 100
    cursor: SubjectId | None = None


class Mention(Answer):
    memory_id: str
    kind: str
    occurred_at: datetime
    text: str = Field(description="The masked words around the value's token.")


class Holder(Answer):
    """A user whose vault holds the value, or whose user id it is or was before a merge."""

    subject: str
    user_id: str | None = Field(description="Null until an older subject's next request.")
    memories: int = Field(description="How many of their memories hold it, in any version.")
    records: int = Field(description="The same for their facts, blocks, state and steps.")
    tokens: list[str] = Field(description="What stands for it. Empty if it is only the user id.")
    held: bool = Field(description="Whether a legal hold is in place.")
    mentions: list[Mention] = Field(default_factory=list)


class Publication(Answer):
    """A memory of the system core that keeps the value in clear."""

    memory_id: str
    source: str | None


class Holders(Page[Holder]):
    documents: list[Publication] = Field(default_factory=list, description="On the first page.")


class ValueErasure(Request):
    value: Name
    subjects: Annotated[list[SubjectId], Field(min_length=1, max_length=MAX_PAGE)]
    received_at: Time | None = None
    reference: Name | None = Field(None, description="Your own case number. It is kept.")


class ElsewhereQuestion(Request):
    user_id: Name
    reveal: StrictBool = False


class SharedValue(Answer):
    """One of a user's values that erasing them would leave somewhere else."""

    token: str
    type: str
    value: str | None = Field(description="Only with `reveal`.")
    subjects: int = Field(description="How many other users' vaults hold it.")
    documents: int = Field(description="How many published documents keep it.")


class ExposureQuestion(Period):
    actor: Name = Field(description="A key's name.")

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError("`since` must not be after `until`")
        return self


class Exposed(Answer):
    """What a key read of one user, or of all of them."""

    memories: int
    records: int = Field(description="Facts, blocks, state, steps and checkpoints.")
    revealed: bool = Field(description="Whether any personal value was read in clear.")
    types: list[str] = Field(description="The types of the values in what was read.")
    revealed_types: list[str]
    special_categories: list[str]


class ExposedUser(Exposed):
    subject: str
    user_id: str | None
    erased: bool = Field(description="If so, what was read of them is no longer known.")


class ExposedTotal(Exposed):
    """The numbers for a notification under GDPR Article 33(3)(a)."""

    people: int
    people_revealed: int
    documents: int = Field(description="System memories that it read.")
    changed: int = Field(description="Memories and records that it wrote, changed or deleted.")


class Exposure(Page[ExposedUser]):
    total: ExposedTotal

    def rows(self) -> Iterator[dict[str, Any]]:
        """For a spreadsheet, under `EXPOSURE_COLUMNS`: the total, and then each user."""
        total = {"subject": "total", **vars(self.total)}
        each = ({"people": 1, "people_revealed": int(u.revealed), **vars(u)} for u in self.items)
        for row in (total, *each):
            yield {k: " ".join(v) if isinstance(v, list) else v for k, v in row.items()}


EXPOSURE_COLUMNS = (
    *("subject", "user_id", "people", "people_revealed"),
    *Exposed.model_fields,
    *("erased", "documents", "changed"),
)


# The library's keyword arguments for these requests.
class ValueSearchOptions(TypedDict, total=False):
    mentions: bool
    limit: int
    cursor: str | None


class ValueErasureOptions(TypedDict, total=False):
    received_at: datetime | str | None
    reference: str | None


class PeriodOptions(TypedDict, total=False):
    since: datetime | str | None
    until: datetime | str | None
