"""Replay recent requests' routing traits through a proposed table."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import twincore_routing
from twincore.schemas.actions import Action, Does
from twincore.schemas.stored import Stored
from twincore.storage.store import Store
from twincore_routing import Impact, Table, Traits

RECENT = 10_000


class _Routed(Stored):
    facts: Traits | None = None


def estimate(store: Store, old: Table, new: Table) -> Impact:
    return twincore_routing.replay(old, new, _recent_traits(store))


def _recent_traits(store: Store) -> Iterator[Traits]:
    search = partial(store.chain.search, log="operation", action=Action.that(Does.ROUTED))
    key_for = store.body_keys()
    for entry in store.ledger.query(search, limit=RECENT, newest_first=True):
        key = key_for(entry.header) if entry.sealed else None
        if key and (traits := _Routed.load(entry.body(key)).facts):
            yield replace(traits, text=None)
