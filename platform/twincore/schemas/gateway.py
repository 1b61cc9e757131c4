"""The steps of one call through the gateway. They have no address of their own."""

from typing import Annotated, Any, Literal

from twincore.schemas.fields import Answer, Name, Request, Slug, json_of
from twincore.schemas.memories import Write
from twincore.schemas.tokens import UserMask

MAX_PROMPT_BYTES = 4 * 2**20
_DEEPEST = 64

Api = Literal["chat", "responses"]


class Sending(UserMask):
    """`body` is the caller's request in OpenAI's format, and `upstream` the name to log."""

    api: Api
    body: Annotated[dict[str, Any], json_of(_DEEPEST, MAX_PROMPT_BYTES)]
    session_id: Name | None = None
    upstream: str


class Cleared(Answer):
    """A request that has been masked and logged, and may now leave."""

    body: dict[str, Any]
    subject: str
    # For each token, the spelling that this request held.
    values: dict[str, str]
    # The same, less what it held only in earlier replies, which may have been filled from memory.
    for_tools: dict[str, str]
    fill_urls: tuple[str, ...]
    # The types that the sending's rule lets be filled from memory. None puts no limit on them.
    reveal: tuple[str, ...] | None
    # What to remember once the upstream has answered, and the idempotency key of the prompt.
    turn: list[Write]
    key: str


class TokenPlace(Request):
    """A token in a reply: in the arguments of `tool` under the keys `path`, or else in its text."""

    purpose: Slug | None = None
    token: str
    tool: str | None = None
    path: tuple[str, ...] = ()
    url: str | None = None


class Exchange(Request):
    """A turn and its reply, as the model wrote it. The reply is empty if it did not end."""

    purpose: Slug | None = None
    session_id: Name | None = None
    turn: list[Write]
    reply: str
    key: str
