"""Refuse what the guard cannot read, and what would leave a copy with the upstream."""

from typing import Any

from twincore.errors import Invalid
from twincore.schemas.gateway import Api

CONVERSATION: dict[Api, str] = {"chat": "messages", "responses": "input"}

_STORED = ("previous_response_id", "conversation", "prompt", "background")
_MEDIA = ("audio", "images", "files", "attachments")
_PARTS = ("text", "input_text", "output_text", "refusal", "summary_text", "reasoning_text")
_ITEMS = (
    *("message", "reasoning", "compaction", "web_search_call"),
    *("function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output"),
)
_TOOLS = ("function", "custom", "namespace", "web_search", "web_search_preview")


def vetted(api: Api, given: dict[str, Any]) -> dict[str, Any]:
    """The request as it may be masked, with its conversation as a list. Raises `Invalid`."""
    body, field = {**given, "store": False}, CONVERSATION[api]
    for name in filter(body.get, _STORED):
        raise _stored(name)
    _require_no_media(body, "")
    if body.get("modalities") not in (None, ["text"]):
        raise _not_text("modalities")
    if api == "responses" and isinstance(body.get(field), str):
        body[field] = [{"role": "user", "content": body[field]}]
    if not _objects(body.get(field), field):
        raise Invalid(f"{field}: must hold at least one message")
    for number, item in enumerate(body[field]):
        _vet_item(item, f"{field}.{number}")
    for number, tool in enumerate(_objects(body.get("tools"), "tools")):
        if tool.get("type", "function") not in _TOOLS:
            message = f"tools.{number}.type: must be one of {', '.join(_TOOLS)}"
            raise Invalid(message, code="unsupported_tool")
    return _without_stored_reasoning(body) if api == "responses" else body


def _vet_item(item: dict[str, Any], at: str) -> None:
    kind = item.get("type") or ("message" if "role" in item else None)
    if kind == "item_reference" or (kind is None and "id" in item):
        raise _stored(at)
    if kind is None or not isinstance(item.get("role", ""), str):
        raise Invalid(f"{at}.role: is needed, as a string")
    if kind not in _ITEMS:
        raise _not_text(at)
    _require_no_media(item, f"{at}.")
    for field in ("content", "output", "summary"):
        if not isinstance(item.get(field), str):
            for number, part in enumerate(_objects(item.get(field), f"{at}.{field}")):
                if part.get("type") not in _PARTS:
                    raise _not_text(f"{at}.{field}.{number}")


def _without_stored_reasoning(body: dict[str, Any]) -> dict[str, Any]:
    """An upstream that stores nothing can take up its reasoning only if that comes with it."""
    include = body.get("include") or []
    if body.get("reasoning") and isinstance(include, list):
        wanted = "reasoning.encrypted_content"
        body["include"] = include if wanted in include else [*include, wanted]
    items = [
        item
        for item in body["input"]
        if item.get("type") != "reasoning" or item.get("encrypted_content") or item.get("content")
    ]
    if len(items) < len(body["input"]):
        # By its id, a call or a message would ask for the reasoning that led to it.
        for item in items:
            if item.get("type") in ("message", "function_call", "custom_tool_call"):
                item.pop("id", None)
    return {**body, "input": items}


def _objects(value: object, at: str) -> list[dict[str, Any]]:
    if value is None:
        return []
    if not isinstance(value, list) or not all(isinstance(one, dict) for one in value):
        raise Invalid(f"{at}: must be a list of objects")
    return value


def _require_no_media(holder: dict[str, Any], at: str) -> None:
    for name in filter(holder.get, _MEDIA):
        raise _not_text(at + name)


def _not_text(at: str) -> Invalid:
    message = f"{at}: is not text. The guard cannot read images, audio or files, so none is sent"
    return Invalid(message, code="unsupported_content")


def _stored(at: str) -> Invalid:
    return Invalid(
        f"{at}: needs state kept by the upstream, which no erasure would reach. Send the whole "
        "conversation, with `store: false`",
        code="stored_state",
    )
