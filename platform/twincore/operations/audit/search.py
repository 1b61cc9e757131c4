"""Searching the ledger, and exporting part of it as a bundle.

An officer sees one tenant's entries, with bodies. An auditor sees every header, and no body.
"""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic_core import to_jsonable_python

import twincore_audit
from twincore.engine.service import Service
from twincore.errors import Invalid
from twincore.operations.audit import watch, witnesses
from twincore.operations.audit.selecting import Selector
from twincore.operations.handlers import handles
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.audit import BundleSelection, Entry, Search, Selection
from twincore.schemas.fields import Page, cut_page
from twincore.storage.caller import Caller
from twincore.storage.commit import Commit
from twincore.storage.records import Stale
from twincore.storage.tables import actors, statuses
from twincore_audit import AuditError, Header, SealKey, Tampered

MAX_BUNDLE_ENTRIES = 100_000
_KeyFor = Callable[[Header], SealKey | None]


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
    store = service.store
    after = None if wanted.cursor is None else int(wanted.cursor)
    with store.ledger.snapshot() as connection:
        selector = Selector(store, connection, caller, wanted)
        found = selector.find(wanted.limit + 1, after, wanted.newest_first)
        page, cursor = cut_page(found, wanted.limit, lambda entry: entry.header.index)
        store.chain.authenticate(connection, page)
    return Page[Entry](items=_show(service, caller, page), next=cursor)


@handles(routes.SEARCH_WHOLE)
def search_whole(service: Service, caller: Caller, wanted: Selection) -> list[Entry]:
    """Every entry in one request, so that a download is whole or does not begin.

    Raises `Invalid` if there are too many.
    """
    with service.store.ledger.snapshot() as connection:
        entries = _whole(Selector(service.store, connection, caller, wanted))
        service.store.chain.authenticate(connection, entries)
    return _show(service, caller, entries)


def _whole(selector: Selector) -> list[twincore_audit.Entry]:
    entries = selector.find(MAX_BUNDLE_ENTRIES + 1)
    if len(entries) > MAX_BUNDLE_ENTRIES:
        raise Invalid(
            f"One file holds at most {MAX_BUNDLE_ENTRIES:,} entries. Choose a shorter period.",
            code="bundle_too_large",
        )
    return entries


def _show(service: Service, caller: Caller, entries: Sequence[twincore_audit.Entry]) -> list[Entry]:
    store = service.store
    names, key_for, items = actors.Names(store), _keys_for(service, caller), []
    for entry in entries:
        header = entry.header
        key = key_for(header) if entry.sealed else None
        is_theirs = _is_officer_of(caller, header)
        is_gone = header.commitment and not (key if is_theirs else entry.sealed)
        items.append(
            Entry(
                **{name: getattr(header, name) for name in _SHOWN},
                memory_id=header.memory,
                tenant=header.tenant,
                actor_name=names[header.actor] if is_theirs else None,
                body=entry.body(key) if key else None,
                **(_account_for(service, header) if is_gone else {}),
            )
        )
    _log_disclosure(service, caller, entries, key_for)
    return items


def _account_for(service: Service, header: Header) -> dict[str, Any]:
    # A snapshot of its own: a key is shredded only once its erasure has committed.
    with service.store.ledger.snapshot() as connection:
        index = service.store.chain.destroyer(connection, header)
    if index is None:
        watch.notice(service, Tampered(header.index, "its content is missing"))
    return {"destroyed_by": index, "damaged": index is None}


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
        selector = Selector(store, connection, caller, wanted)
        entries = _whole(selector)
        filters = {**selector.filters, "hide_reviews": wanted.hide_reviews}
        # A filter that matched nothing may be any text of the caller's, so it is not repeated.
        named = ("since", "until") if not entries else filters
        scope = to_jsonable_python({name: filters[name] for name in named if filters[name]})
        key_for = _keys_for(service, caller)
        if cosigned := witnesses.cosigned(connection):
            scope[twincore_audit.COSIGNED] = cosigned
        extended = [*wanted.checkpoints, *cosigned]
        made = store.chain.bundle(connection, entries, key_for, scope, extended)
    _log_disclosure(service, caller, entries, key_for)
    return made
