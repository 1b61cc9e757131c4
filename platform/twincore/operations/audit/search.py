"""Searching the ledger, and exporting part of it as a bundle.

An officer sees one tenant's entries, with bodies. An auditor sees every header, and no body.
"""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic_core import to_jsonable_python

import twincore_audit
from twincore.engine.service import Service
from twincore.errors import Invalid
from twincore.operations.handlers import handles
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.audit import BundleSelection, Entry, Search, Selection
from twincore.schemas.fields import Page, cut_page
from twincore.storage.caller import Caller, forbid
from twincore.storage.commit import Commit
from twincore.storage.database import Connection
from twincore.storage.records import Stale
from twincore.storage.tables import actors, statuses
from twincore_audit import AuditError, Header, SealKey

MAX_BUNDLE_ENTRIES = 100_000
_NOBODY = "0" * 32
_KeyFor = Callable[[Header], SealKey | None]


def _filters(
    service: Service, connection: Connection, caller: Caller, wanted: Selection
) -> dict[str, Any]:
    subject = wanted.subject
    if wanted.user_id is not None:
        if not caller.has("officer"):
            raise forbid("Searching by user id needs the officer role.", "role_required")
        owner = service.store.keys.find_subject(caller.tenant, wanted.user_id)
        subject = owner.id if owner and subject in (None, owner.id) else _NOBODY
    actor = wanted.actor
    if actor is not None and caller.has("officer"):
        named = (actors.find(service.store, connection, actor, t) for t in (caller.tenant, ""))
        actor = next(filter(None, named), actor)
    return {
        "tenant": None if caller.has("auditor") else caller.tenant,
        "subject": subject,
        "memory": wanted.memory_id,
        "actor": actor,
        "log": wanted.log,
        "action": wanted.action,
        "since": wanted.since,
        "until": wanted.until,
    }


def _find(
    service: Service,
    connection: Connection,
    filters: dict[str, Any],
    limit: int,
    newest_first: bool = False,
) -> list[twincore_audit.Entry]:
    """A subject's trail takes in those of the subjects that were merged into it."""
    subject, found = filters["subject"], []
    merged = statuses.merged_into(connection, subject) if subject and subject.isalnum() else []
    for one in (subject, *merged):
        theirs: dict[str, Any] = {**filters, "subject": one}
        found += service.store.chain.search(
            connection, **theirs, limit=limit, newest_first=newest_first
        )
        found.sort(key=lambda entry: entry.header.index, reverse=newest_first)
        del found[limit:]
    return found


def _keys_for(service: Service, caller: Caller) -> _KeyFor:
    keys = service.store.body_keys()
    return lambda header: keys(header) if _is_officer_of(caller, header) else None


def _is_officer_of(caller: Caller, header: Header) -> bool:
    return caller.has("officer") and header.tenant == caller.tenant


def _log_disclosure(
    service: Service, caller: Caller, entries: Sequence[twincore_audit.Entry], key_for: _KeyFor
) -> None:
    """A semantic body holds a masked memory, so showing one is a read."""
    shown = [
        entry.header
        for entry in entries
        if entry.sealed and entry.header.log == "semantic" and key_for(entry.header)
    ]

    def work(commit: Commit) -> None:
        for subject in {header.subject for header in shown}:
            if statuses.read(commit.connection, subject).erased:
                raise Stale
        commit.log(caller, Action.AUDIT, {"entries": [header.index for header in shown]})

    if shown:
        service.record(work)


@handles(routes.SEARCH)
def search(service: Service, caller: Caller, wanted: Search) -> Page[Entry]:
    """A page of entries. Each is proved against the signed head."""
    store, key_for = service.store, _keys_for(service, caller)
    with store.ledger.snapshot() as connection:
        filters = _filters(service, connection, caller, wanted)
        filters["after"] = None if wanted.cursor is None else int(wanted.cursor)
        found = _find(service, connection, filters, wanted.limit + 1, wanted.newest_first)
        page, cursor = cut_page(found, wanted.limit, lambda entry: entry.header.index)
        store.chain.authenticate(connection, page)
    names, items = actors.Names(store), []
    for entry in page:
        header = entry.header
        key = key_for(header) if entry.sealed else None
        items.append(
            Entry(
                **{name: getattr(header, name) for name in _SHOWN},
                memory_id=header.memory,
                actor_name=names[header.actor] if _is_officer_of(caller, header) else None,
                body=entry.body(key) if key else None,
            )
        )
    _log_disclosure(service, caller, page, key_for)
    return Page[Entry](items=items, next=cursor)


_SHOWN = ("index", "time", "log", "action", "core", "subject", "actor", "ref", "rule", "table")


@handles(routes.BUNDLE)
def bundle(service: Service, caller: Caller, wanted: BundleSelection) -> dict[str, Any]:
    """Entries as a document that verifies offline.

    Raises `Invalid` if there are too many, or a checkpoint is not this ledger's.
    """
    store = service.store
    for note in wanted.checkpoints:
        try:
            twincore_audit.open_checkpoint(note, [key for key, _ in store.verifier_keys])
        except AuditError as error:
            raise Invalid(f"checkpoints: {error}") from None
    with store.ledger.snapshot() as connection:
        filters = _filters(service, connection, caller, wanted)
        entries = _find(service, connection, filters, MAX_BUNDLE_ENTRIES + 1)
        if len(entries) > MAX_BUNDLE_ENTRIES:
            raise Invalid(
                f"A bundle holds at most {MAX_BUNDLE_ENTRIES:,} entries. Choose a shorter period.",
                code="bundle_too_large",
            )
        # A filter that matched nothing may be any text of the caller's, so it is not repeated.
        named = ("since", "until") if not entries else filters
        scope = to_jsonable_python({name: filters[name] for name in named if filters[name]})
        key_for = _keys_for(service, caller)
        made = store.chain.bundle(connection, entries, key_for, scope, wanted.checkpoints)
    _log_disclosure(service, caller, entries, key_for)
    return made
