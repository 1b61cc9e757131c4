"""Working on many of a user's memories at once, and on all of one memory's versions."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal, Self, TypedDict

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    StrictStr,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from twincore.schemas.fields import (
    Answer,
    Cursor,
    Document,
    Limit,
    Name,
    Request,
    Roles,
    Seconds,
    Slug,
    Text,
    Time,
)
from twincore.schemas.memories import Get, Memory, Narrowed, NarrowOptions, ReadOptions

MAX_MESSAGES = 10_000
_SPEAKERS = {"user": "user", "human": "user", "assistant": "assistant", "ai": "assistant"}
# Items of the Responses API that have no role.
_NOT_SAID = re.compile(r"reasoning|compaction|item_reference|mcp_\w+|\w+_(call|output)")
_TEXT_PARTS = ("text", "input_text", "output_text")
_TEXT: TypeAdapter[str] = TypeAdapter(Text)


class Deletion(Narrowed):
    user_id: Name | None = None

    @model_validator(mode="after")
    def _is_narrow(self) -> Self:
        if not (self.session_id or self.filters or self.since or self.until):
            raise ValueError("give `session_id`, `filters`, `since` or `until`")
        return self


class Deleted(Answer):
    """How many memories went. Facts, state and steps that went with them are not counted."""

    deleted: int


class HistoryQuestion(Get):
    limit: Limit = 100
    cursor: Cursor | None = None


class MemoryVersion(Memory):
    stored_at: datetime


class MessagePart(Request):
    model_config = ConfigDict(extra="ignore", from_attributes=True)

    type: StrictStr
    text: StrictStr | None = None


class Message(Request):
    """As a model's API has it. Its other fields, such as tool calls, are not stored."""

    model_config = ConfigDict(extra="ignore")

    role: Literal["user", "human", "assistant", "ai", "system", "developer", "tool", "function"]
    content: StrictStr | list[MessagePart] | None = None
    id: StrictStr | StrictInt | None = None
    occurred_at: Time | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_any_client(cls, message: object) -> object:
        """Take a client library's own object too, and an item that has a `type` for its role."""
        if not isinstance(message, dict | BaseModel):
            return message
        fields = dict(message)
        if fields.get("role") is None and isinstance(kind := fields.get("type"), str):
            fields["role"] = "tool" if _NOT_SAID.fullmatch(kind) else kind
        if fields.get("role") in ("user", "human") and fields.get("content") is None:
            # Its words may be under another key, and would be lost without a sign.
            if "content" not in fields:
                raise ValueError("a user's message needs `content`")
            fields["content"] = ""
        return fields

    @field_validator("content")
    @classmethod
    def _as_said(cls, content: str | list[MessagePart] | None, info: ValidationInfo) -> str | None:
        """Keep only the text to store, so that nothing else can be a reason to refuse."""
        if isinstance(content, list):
            content = "\n".join(p.text for p in content if p.type in _TEXT_PARTS and p.text)
        said = (content or "").strip()
        return _TEXT.validate_python(said) if said and info.data.get("role") in _SPEAKERS else None

    @property
    def speaker(self) -> str | None:
        """None for instructions and for tools' results, which nobody said."""
        return _SPEAKERS.get(self.role)


class Messages(Request):
    messages: Annotated[list[Message], Field(min_length=1, max_length=MAX_MESSAGES)]
    user_id: Name | None = None
    session_id: Name | None = None
    occurred_at: Time | None = None
    metadata: Document = Field(default_factory=dict)
    purpose: Slug | None = None
    ttl_seconds: Seconds | None = None
    readers: Roles = Field(default_factory=list)
    editors: Roles = Field(default_factory=list)
    bind_tokens: StrictBool = False


class Merge(Request):
    source: Name
    target: Name

    @model_validator(mode="after")
    def _names_two(self) -> Self:
        if self.source == self.target:
            raise ValueError("`source` and `target` must be two users")
        return self


class Merged(Answer):
    """What moved. `indexed` is false while recall may still lack some of it."""

    memories: int = 0
    records: int = 0
    indexed: bool = True


class Wake(Request):
    user_id: Name | None = None
    purpose: Slug | None = None


class Woken(Answer):
    """`ready` is false if the deadline came first. Waking then goes on."""

    ready: bool


# The library's keyword arguments for these requests.
class DeleteOptions(NarrowOptions, total=False):
    user_id: str | None


class HistoryOptions(ReadOptions, total=False):
    limit: int
    cursor: str | None


class MessageOptions(TypedDict, total=False):
    user_id: str | None
    session_id: str | None
    occurred_at: datetime | str | None
    metadata: dict[str, Any] | None
    purpose: str | None
    ttl_seconds: int | None
    readers: list[str] | None
    editors: list[str] | None
    bind_tokens: bool
