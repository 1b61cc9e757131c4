"""Field types, their limits, and the one place where a request is validated."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, date, datetime
from itertools import islice
from typing import Annotated, Any, Generic, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
    StrictStr,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from twincore.errors import Invalid

MAX_BODY_BYTES = 16 * 2**20
MAX_BATCH_ITEMS = 500
MAX_BATCH_TEXT_BYTES = 4 * 2**20
MAX_TEXT_BYTES = 512 * 2**10
MAX_QUERY_BYTES = 64 * 2**10
MAX_METADATA_BYTES = 64 * 2**10
MAX_METADATA_DEPTH = 8
MAX_VALUE_DEPTH = 32
MAX_PAGE = 1000
MAX_SECONDS = 100 * 366 * 86400
MAX_INDEX = 2**53 - 1

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_FIELD_NAME = re.compile(r"[A-Za-z_]{1,40}")
_UNION_MEMBER = re.compile(r"^str$|[-\[]")


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, payload: object) -> object:
        if not isinstance(payload, dict):
            return payload
        known = cls.__pydantic_fields__
        return {k: v for k, v in payload.items() if v is not None or k not in known}


class Answer(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)


Item = TypeVar("Item")
Parsed = TypeVar("Parsed", bound=Request)


class Items(Answer, Generic[Item]):
    """An answer that reads like the list it holds."""

    items: list[Item]

    def __iter__(self) -> Iterator[Item]:  # type: ignore[override]
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, position: int) -> Item:
        return self.items[position]


class Page(Items[Item], Generic[Item]):
    next: str | None = None


def cut_page(
    found: Iterable[Item], limit: int, cursor_after: Callable[[Item], int]
) -> tuple[list[Item], str | None]:
    """The first `limit` items, and the cursor after the last of them if `found` has more."""
    taken = list(islice(found, limit + 1))
    return taken[:limit], str(cursor_after(taken[limit - 1])) if len(taken) > limit else None


def cut_page_at(
    everything: Iterable[Item], cursor: str | None, limit: int
) -> tuple[list[Item], str | None]:
    """As `cut_page`, for items that have no key but their position."""
    start = int(cursor or 0)
    return cut_page(islice(everything, start, None), limit, lambda _: start + limit)


def every(page_at: Callable[[str | None], Page[Item]]) -> Iterator[Item]:
    """The items of all pages. `page_at` fetches the page at a cursor."""
    yield from (page := page_at(None))
    while page.next is not None:
        yield from (page := page_at(page.next))


def _storable(text: str) -> None:
    if _UNSTORABLE.search(text):
        raise ValueError("must not contain NUL or a lone surrogate")


def text_of(limit: int, *, blank: bool = False) -> BeforeValidator:
    def check(value: object) -> object:
        if isinstance(value, str):
            if len(value) > limit or len(value.encode(errors="replace")) > limit:
                raise ValueError(f"must be at most {limit:,} bytes of UTF-8")
            _storable(value)
            if not (blank or value.strip()):
                raise ValueError("must not be empty")
        return value

    return BeforeValidator(check)


def _time(value: object) -> datetime:
    value = value.isoformat() if type(value) is date else value
    try:
        moment = datetime.fromisoformat(value.upper()) if isinstance(value, str) else value
        if isinstance(moment, datetime):
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        pass
    raise ValueError("must be an RFC 3339 time, such as 2024-03-04T09:30:00Z")


def _walk(value: object, depth: int, deepest: int, size: int) -> None:
    if isinstance(value, dict | list | tuple):
        if depth > deepest:
            raise ValueError(f"must be nested at most {deepest} levels deep")
        if len(value) > size:
            raise ValueError(f"must be at most {size:,} bytes as JSON")
        if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
            raise ValueError("must have only strings as keys")
        for inner in (*value, *value.values()) if isinstance(value, dict) else value:
            _walk(inner, depth + 1, deepest, size)
    elif isinstance(value, str):
        _storable(value)
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError("must not contain NaN or infinity")
    elif isinstance(value, int):
        if value.bit_length() > 256:
            raise ValueError("must not contain a number of more than 256 bits")
    elif value is not None:
        raise ValueError("must contain only JSON values")


def _json(value: object, deepest: int, size: int) -> object:
    _walk(value, 1, deepest, size)
    encoded = json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()
    if len(encoded) > size:
        raise ValueError(f"must be at most {size:,} bytes as JSON")
    return json.loads(encoded)


def json_of(deepest: int = MAX_VALUE_DEPTH, size: int = MAX_TEXT_BYTES) -> BeforeValidator:
    return BeforeValidator(lambda value: _json(value, deepest, size))


def _document(value: object) -> object:
    is_object = isinstance(value, dict)
    return _json(value, MAX_METADATA_DEPTH, MAX_METADATA_BYTES) if is_object else value


def _cursor(value: str) -> str:
    if not re.fullmatch(r"[0-9]{1,15}", value):
        raise ValueError("must be the `next` of an earlier answer")
    return value


Text = Annotated[StrictStr, Field(min_length=1), text_of(MAX_TEXT_BYTES)]
Name = Annotated[StrictStr, Field(min_length=1), text_of(512)]
Note = Annotated[StrictStr, Field(min_length=1), text_of(4096)]
SLUG = r"^[a-z][a-z0-9_.-]{0,63}$"
Slug = Annotated[StrictStr, Field(pattern=SLUG)]
Roles = Annotated[list[Slug], Field(max_length=32)]
Time = Annotated[datetime, BeforeValidator(_time)]
Seconds = Annotated[StrictInt, Field(ge=1, le=MAX_SECONDS)]
Limit = Annotated[StrictInt, Field(ge=1, le=MAX_PAGE)]
Cursor = Annotated[StrictStr, AfterValidator(_cursor)]
Document = Annotated[dict[str, Any], BeforeValidator(_document)]
Json = Annotated[Any, json_of()]


class Nothing(Request):
    pass


class ById(Request):
    id: Name


def parse(model: type[Parsed], payload: object) -> Parsed:
    """Validate a request, or raise `Invalid` with the fields at fault."""
    if isinstance(payload, model):
        return payload
    try:
        return model.model_validate(payload)
    except ValidationError as error:
        problems = error.errors(include_input=False, include_url=False)
    # Raised out here so that the error does not carry pydantic's, which holds the input.
    raise Invalid("; ".join(_describe(problem) for problem in problems[:5]))


def _describe(problem: ErrorDetails) -> str:
    path = list(problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    match problem["type"]:
        case "extra_forbidden" | "invalid_key" | "string_unicode":
            message = "unknown field"
            # The name of an unknown field is the caller's text, and may be anything.
            if path and not _FIELD_NAME.fullmatch(str(path[-1])):
                path.pop()
        case "model_type":
            message = "must be a JSON object"
        case "string_pattern_mismatch" if problem["ctx"]["pattern"] == SLUG:
            message = "must be a slug: a lower-case letter, then up to 63 of a-z, 0-9, _ . -"
    # Pydantic puts the member of a union that it tried in the path: `back_to.constrained-int`.
    path = [part for part in path if isinstance(part, int) or not _UNION_MEMBER.search(part)]
    return f"{'.'.join(map(str, path)) or 'request'}: {message}"
