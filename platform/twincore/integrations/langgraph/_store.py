"""LangGraph's store. Each item is one memory, and its value is that memory's metadata."""

import asyncio
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice, takewhile
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)

from twincore.errors import Conflict, Invalid, NotFound
from twincore.integrations.langgraph import _values
from twincore.integrations.langgraph._calls import calls_of, each
from twincore.integrations.langgraph._places import USER, Labels, Layout, Place
from twincore.interfaces.client.twincore import AsyncTwincore, Twincore
from twincore.schemas import routes
from twincore.schemas.fields import MAX_PAGE, MAX_SECONDS, Document, Request, parse
from twincore.schemas.memories import Hit, Memory

_KIND = "item"
_ATTEMPTS = 5

_Found = tuple[Place, Memory]


class _Value(Request):
    value: Document


class TwincoreStore(BaseStore):
    """Namespaces under `users` are that user's memory, and those under `shared` the system's.

    Items come back masked, unless `reveal` is set, which needs a `purpose` and the grant.
    """

    supports_ttl = True

    def __init__(
        self,
        memory: Twincore | AsyncTwincore,
        *,
        users: tuple[str, ...] = ("users", USER),
        shared: tuple[str, ...] | None = ("shared",),
        purpose: str | None = None,
        reveal: bool = False,
    ) -> None:
        if reveal and purpose is None:
            raise Invalid("purpose: is needed to reveal")
        self._call = calls_of(memory)
        self._layout = Layout(users, shared)
        self._purpose = purpose
        self._reveal = reveal

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return [self._apply(op) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _apply(self, op: Op) -> Result:
        if isinstance(op, SearchOp):
            return self._search(op)
        if isinstance(op, ListNamespacesOp):
            return self._namespaces(op)
        place = self._layout.place(op.namespace, op.key)
        if isinstance(op, GetOp):
            memory = self._find(place)
            return Item(**_fields(place, memory)) if memory else None
        if op.value is not None:
            self._put(place, op)
        elif memory := self._find(place):
            with suppress(NotFound):
                self._call(routes.DELETE, {"id": memory.id})
        return None

    def _under(self, place: Place, query: str | None = None, **asked: Any) -> Iterator[_Found]:
        asked |= {
            "user_id": place.user_id,
            "path": place.clear_path,
            "purpose": self._purpose,
            "reveal": self._reveal and place.user_id is not None,
        }
        memories: Iterable[Memory] = (
            self._call(routes.RECALL, {**asked, "query": query})
            if query
            else each(self._call, routes.LIST, asked)
        )
        for memory in memories:
            # A bound key reads its user's memory even when it names none, and a table may send
            # one recall to both cores.
            if (memory.core == "user") == (place.user_id is not None):
                found = place.of(memory)
                if place.holds(found):
                    yield found, memory

    def _find(self, place: Place) -> Memory | None:
        found = [memory for _, memory in islice(self._under(place), 2)]
        if len(found) > 1:
            raise Conflict(
                "Several items have this masked key. Give the key as it was written.",
                code="ambiguous_key",
            )
        return found[0] if found else None

    def _put(self, place: Place, op: PutOp) -> None:
        value = parse(_Value, {"value": dict(op.value or {})}).value
        if op.ttl is not None and not 0 < op.ttl * 60 <= MAX_SECONDS:
            raise Invalid("ttl: must be a number of minutes above zero, and at most 100 years")
        content = {
            "text": _values.text_of(value, op.index),
            "metadata": value,
            "ttl_seconds": op.ttl and math.ceil(op.ttl * 60),
        }
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                before = self._find(place)
                return self._replace(before, content) if before else self._create(place, content)
            except (Conflict, NotFound) as error:
                # Another writer made or removed the item meanwhile.
                if error.code not in ("path_taken", "not_found") or attempt == _ATTEMPTS:
                    raise

    def _create(self, place: Place, content: dict[str, Any]) -> None:
        where = {"user_id": place.user_id, "path": place.path, "source": place.source}
        written = self._call(
            routes.WRITE, {**content, **where, "kind": _KIND, "purpose": self._purpose}
        )
        if written.id is None:
            raise Invalid("value: the routing table drops it as chatter", code="skipped")
        if place.user_id is None and written.core == "user":
            self._call(routes.DELETE, {"id": written.id})
            raise Invalid("A key that is bound to a user cannot write a shared namespace.")

    def _replace(self, before: Memory, content: dict[str, Any]) -> None:
        # An update cannot remove a TTL, so the longest one stands for none.
        ttl = content["ttl_seconds"] or (MAX_SECONDS if before.expires_at else None)
        change = {"id": before.id, "ttl_seconds": ttl, "occurred_at": datetime.now(UTC)}
        self._call(routes.UPDATE, content | change)

    def _search(self, op: SearchOp) -> list[SearchItem]:
        place = self._layout.place(op.namespace_prefix)
        filters, rest = _values.split(op.filter or {})
        query = op.query if op.query and op.query.strip() else None
        end = _end(op)
        if query and end > MAX_PAGE:
            raise Invalid(f"limit: a query ranks at most {MAX_PAGE:,} items, offset included")
        sifted = rest or place.clear_path != place.path
        limit = MAX_PAGE if sifted else max(1, min(end, MAX_PAGE))
        items = (
            SearchItem(**_fields(at, one), score=one.score if isinstance(one, Hit) else None)
            for at, one in self._under(place, query, filters=filters, limit=limit)
            if all(_values.matches(one.metadata.get(key), test) for key, test in rest.items())
        )
        return list(islice(items, op.offset, end))

    def _namespaces(self, op: ListNamespacesOp) -> list[Labels]:
        conditions = op.match_conditions or ()
        prefix = next((c.path for c in conditions if c.match_type == "prefix"), ())
        place = self._layout.place(tuple(takewhile(lambda label: label != "*", prefix)))
        found = {(*at.root, *at.labels) for at, _ in self._under(place, limit=MAX_PAGE)}
        fitting = (labels for labels in found if all(_meets(labels, c) for c in conditions))
        return sorted({labels[: op.max_depth] for labels in fitting})[op.offset : _end(op)]


def _end(op: SearchOp | ListNamespacesOp) -> int:
    if op.offset < 0 or op.limit < 0:
        raise Invalid("limit and offset: must not be negative")
    return op.offset + op.limit


def _meets(labels: Labels, condition: MatchCondition) -> bool:
    step = 1 if condition.match_type == "prefix" else -1
    pairs = zip(labels[::step], condition.path[::step], strict=False)
    return len(labels) >= len(condition.path) and all(part in (one, "*") for one, part in pairs)


def _fields(place: Place, memory: Memory) -> dict[str, Any]:
    return {
        "namespace": (*place.root, *place.labels),
        "key": place.key,
        "value": memory.metadata,
        "created_at": memory.created_at,
        "updated_at": memory.occurred_at,
    }
