"""Records from mem0: the results of `get_all`, and the `memories.json` of an OpenMemory export."""

import hashlib
import json
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from twincore.interfaces.importing._dates import rfc3339
from twincore.interfaces.importing._problem import BadValue, ImportProblem, list_at
from twincore.schemas.fields import MAX_SECONDS

KEY_PREFIX = "mem0-"

_AROUND_RESULTS = {"count", "next", "previous", "relations", "user_id"}
_FIELDS = {
    "memory": "text",
    "user_id": "user_id",
    "created_at": "occurred_at",
    "actor_id": "speaker",
    "run_id": "session_id",
    "session_id": "session_id",
    "kind": "kind",
}
# Worked out by mem0 from the text, the time or a query.
_DERIVED = {"hash", "score", "structured_attributes"}


class Memory(dict[str, Any]):
    """One memory, as mem0 gives it."""


def is_memory(item: Any) -> bool:
    return isinstance(item, dict) and "memory" in item and "id" in item and "text" not in item


def is_collection(value: Any) -> bool:
    if not isinstance(value, dict) or not value.keys().isdisjoint(("text", "format")):
        return False
    return "results" in value or "memories" in value


def items_of(collection: dict[str, Any]) -> list[Any]:
    name = "results" if "results" in collection else "memories"
    if "export_meta" in collection:
        return _from_openmemory(collection, list_at(collection, name, beside=collection))
    items = list_at(collection, name, beside=_AROUND_RESULTS)
    owner = {"user_id": collection["user_id"]} if "user_id" in collection else {}
    return [owner | item if isinstance(item, dict) else item for item in items]


def _from_openmemory(export: dict[str, Any], items: list[Any]) -> list[Any]:
    """Its memories name their user, app and categories by ids that mean nothing elsewhere."""
    try:
        user = export["user"]
        apps = {app["id"]: app["name"] for app in export["apps"]}
        categories = {category["id"]: category["name"] for category in export["categories"]}
        if any(item["user_id"] != user["id"] for item in items):
            raise ImportProblem("the export holds a memory that is not its `user`'s: remove it")
        return [
            {
                **{key: item[key] for key in ("id", "metadata", "created_at", "updated_at")},
                "memory": item["content"],
                "state": item["state"],
                "user_id": user["user_id"],
                "app_id": apps.get(item["app_id"]),
                "categories": [categories[category] for category in item["category_ids"]],
            }
            for item in items
        ]
    except (KeyError, TypeError):
        raise ImportProblem("this OpenMemory export lacks a part: export it again") from None


def record_of(where: str, memory: dict[str, Any], now: datetime) -> dict[str, Any] | None:
    """The memory by the fields of a write. None if mem0 no longer serves it."""
    rest = {key: value for key, value in memory.items() if value not in (None, [], "")}
    seconds = _seconds_left(where, rest.get("expiration_date"), now)
    if rest.pop("state", "active") != "active" or (seconds is not None and seconds <= 0):
        return None
    metadata = rest.pop("metadata", {})
    if not isinstance(metadata, dict):
        raise ImportProblem(f"{where}, `metadata`: must be a JSON object")
    if rest.get("updated_at") == rest.get("created_at"):
        rest.pop("updated_at", None)
    record = {field: rest[key] for key, field in _FIELDS.items() if key in rest}
    kept = {k: v for k, v in rest.items() if k == "run_id" or k not in {*_FIELDS, *_DERIVED}}
    record["metadata"] = metadata | {
        f"mem0_{key}" if key == "id" or key in metadata else key: value
        for key, value in kept.items()
    }
    # The time left shrinks, so it is no part of what says that a memory was imported before.
    digest = hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()
    return record | {"idempotency_key": KEY_PREFIX + digest[:32], "ttl_seconds": seconds}


def _seconds_left(where: str, expiry: Any, now: datetime) -> int | None:
    if expiry is None:
        return None
    try:
        try:
            # mem0 serves a memory to the end of its expiration date, in UTC.
            left = datetime.combine(date.fromisoformat(expiry), time(), UTC) - now + timedelta(1)
        except (ValueError, TypeError):
            left = datetime.fromisoformat(rfc3339(str(expiry), None)) - now
    except BadValue as cause:
        raise ImportProblem(f"{where}, `expiration_date`: {cause}") from None
    return min(int(left.total_seconds()), MAX_SECONDS)
