"""Entries as events: a change's three logs together, with its approvers and its proof."""

from base64 import b64decode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import twincore_audit
from twincore.errors import RateLimited
from twincore.interfaces.console.page_context import PageContext
from twincore.schemas import routes
from twincore.schemas.audit import Entry
from twincore.schemas.rules import Rules
from twincore_audit import Checkpoint, Tampered

_PAGE = 45


@dataclass(frozen=True)
class Event:
    entries: Sequence[Entry]  # the operation first
    rules: Rules | None
    proven: bool | None  # None if the key's rate ran out first


@dataclass(frozen=True)
class Timeline:
    events: Sequence[Event]
    head: Checkpoint
    next: str | None
    key_names: Mapping[str, str]  # by id


def read(ctx: PageContext, wanted: Mapping[str, object], cursor: str | None) -> Timeline:
    page = ctx.call(routes.SEARCH, **wanted, cursor=cursor, limit=_PAGE, newest_first=True)
    groups: list[list[Entry]] = []
    # A change logs its operation first, so going back in time, that entry closes an event.
    for entry in page:
        if groups and groups[-1][0].log != "operation":
            groups[-1].insert(0, entry)
        else:
            groups.append([entry])
    if page.next and len(groups) > 1 and groups[-1][0].log != "operation":
        groups.pop()
    versions = ctx.call(routes.HISTORY).items
    keys = map(twincore_audit.VerifierKey.parse, ctx.call(routes.VERIFIER_KEYS).split())
    head = twincore_audit.open_checkpoint(ctx.call(routes.LEDGER_CHECKPOINT), list(keys))
    events = [
        Event(group, _in_force(versions, group[0]), _proven(ctx, group, head)) for group in groups
    ]
    if failed := [event.entries[0].index for event in events if event.proven is False]:
        ctx.call(routes.VERIFICATION, unproven=min(failed))
    names_keys = ctx.may(routes.KEYS) and any(one.action.startswith("key.") for one in page)
    named = {key.id: key.name for key in ctx.call(routes.KEYS)} if names_keys else {}
    return Timeline(events, head, page.next and str(groups[-1][0].index), named)


def _in_force(versions: Sequence[Rules], entry: Entry) -> Rules | None:
    """After a rollback two versions share a digest, and each has its own approvers."""
    same = (v for v in reversed(versions) if v.digest == entry.table)
    return next((version for version in same if version.activated_at <= entry.time), None)


def _proven(ctx: PageContext, entries: Sequence[Entry], head: Checkpoint) -> bool | None:
    try:
        for entry in entries:
            given = ctx.call(routes.INCLUSION, index=entry.index, size=head.size)
            digest = twincore_audit.leaf_hash(b64decode(given.leaf))
            path = [b64decode(node) for node in given.proof]
            twincore_audit.verify_inclusion(digest, entry.index, head.size, path, head.root)
    except Tampered:
        return False
    except RateLimited:
        return None
    return True
