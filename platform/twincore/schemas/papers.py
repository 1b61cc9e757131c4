"""The controller's details, and the papers that are sent in its name."""

from datetime import datetime
from typing import Annotated, Literal, TypedDict

from pydantic import Field

from twincore.schemas.audit import Period
from twincore.schemas.fields import Answer, ById, Name, Note, Request, Slug

Language = Literal["en", "zh"]


class NewController(Request):
    """What only the organisation knows. It replaces all that was set before."""

    name: Name
    address: Note | None = None
    contact: Name | None = None
    data_protection_officer: Note | None = None
    representative: Note | None = None
    authority: Note | None = None
    purposes: Annotated[dict[Slug, Note], Field(max_length=200)] = Field(default_factory=dict)
    data_subjects: Note | None = None
    recipients: Note | None = None
    transfers: Note | None = None
    automated_decisions: Note | None = None
    security: Note | None = None


class Controller(Answer):
    """Until it is set, every field is empty."""

    name: str | None = None
    address: str | None = None
    contact: str | None = None
    data_protection_officer: str | None = None
    representative: str | None = None
    authority: str | None = None
    purposes: dict[str, str] = Field(default_factory=dict)
    data_subjects: str | None = None
    recipients: str | None = None
    transfers: str | None = None
    automated_decisions: str | None = None
    security: str | None = None


class PackageQuestion(ById):
    language: Language = "en"


class LetterQuestion(PackageQuestion):
    """`to` is the name to greet. It is not stored."""

    to: Name | None = None


class RecordQuestion(Period):
    language: Language = "en"


class Paper(Answer):
    """One HTML file that loads nothing. `missing` names the controller's fields that it lacks."""

    html: str
    missing: list[str]


# The library's keyword arguments for these requests.
class ControllerOptions(TypedDict, total=False):
    address: str | None
    contact: str | None
    data_protection_officer: str | None
    representative: str | None
    authority: str | None
    purposes: dict[str, str] | None
    data_subjects: str | None
    recipients: str | None
    transfers: str | None
    automated_decisions: str | None
    security: str | None


class RecordOptions(TypedDict, total=False):
    since: datetime | str | None
    until: datetime | str | None
    language: Language
