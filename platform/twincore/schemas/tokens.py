"""Masking a text or JSON without storing it, and filling its tokens again."""

from typing import Annotated, Any, Required, Self, TypedDict

from pydantic import StrictStr, model_validator

from twincore.schemas.fields import MAX_TEXT_BYTES, Answer, Json, Name, Request, Slug, text_of
from twincore.schemas.memories import Finding


class UserMask(Request):
    """Whose tokens, and why. A key that is bound to a user need not name one."""

    user_id: Name | None = None
    purpose: Slug | None = None


class Mask(UserMask):
    text: Annotated[StrictStr, text_of(MAX_TEXT_BYTES, blank=True)] | None = None
    value: Json = None

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, payload: object) -> object:
        """Except as a `value` that stands alone, since null is JSON too."""
        if not isinstance(payload, dict):
            return payload
        nullable = cls.__pydantic_fields__.keys() - {"value" if payload.get("text") is None else ""}
        return {k: v for k, v in payload.items() if v is not None or k not in nullable}

    @model_validator(mode="after")
    def _has_one_thing(self) -> Self:
        if len(self.model_fields_set & {"text", "value"}) != 1:
            raise ValueError("give either `text` or `value`")
        return self

    @property
    def field(self) -> str:
        return "value" if self.text is None else "text"


class Unmask(Mask):
    purpose: Slug


class MaskResult(Answer):
    """The one of `text` and `value` that was sent, masked."""

    text: str | None = None
    value: Any = None
    findings: list[Finding]


class UnmaskResult(Answer):
    """`unfilled` has the numbered tokens that were left as they were."""

    text: str | None = None
    value: Any = None
    unfilled: list[str]


# The library's keyword arguments for these requests.
class MaskOptions(TypedDict, total=False):
    value: Any
    user_id: str | None
    purpose: str | None


class StreamOptions(TypedDict, total=False):
    user_id: str | None
    purpose: Required[str]


class UnmaskOptions(StreamOptions, total=False):
    value: Any
