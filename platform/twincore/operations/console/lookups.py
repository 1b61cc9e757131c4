"""Reads that disclose no memory, and so are not logged."""

from contextlib import suppress
from functools import partial
from typing import get_args

from twincore.engine.service import Service
from twincore.errors import Invalid, NotFound
from twincore.operations.handlers import handles
from twincore.operations.jobs import census
from twincore.operations.memory import screening
from twincore.operations.review import proposals
from twincore.operations.subjects import details, doubts, holds
from twincore.schemas import routes
from twincore.schemas.actions import Action, Does
from twincore.schemas.console import (
    REVIEW_PURPOSE,
    ClosedRequests,
    NoteQuestion,
    PurposeQuestion,
    Tiers,
    UserCookie,
    Viewer,
)
from twincore.schemas.fields import ById, Nothing, Page, cut_page
from twincore.schemas.subjects import OPEN, Status, SubjectRequest, SubjectSummary
from twincore.storage.caller import Caller
from twincore.storage.owner import Owner
from twincore.storage.records import Stale
from twincore.storage.tables import actors, register
from twincore_audit import AuditError, Tampered

_PAGE = 25
_CLOSED = set(get_args(Status)).difference(OPEN)


@handles(routes.VIEWER)
def viewer(service: Service, caller: Caller, _: Nothing) -> Viewer:
    store = service.store
    writes, has_written = partial(store.chain.search, action=Action.that(Does.STORES)), True
    with suppress(AuditError):  # every page asks this, the one that tells of damage included
        has_written = bool(store.ledger.query(writes, tenant=caller.tenant, limit=1))
    return Viewer(
        governs=service.governs(caller),
        has_written=has_written,
        name=actors.Names(service.store)[caller.actor],
        tenant=service.store.keys.tenant_name(caller.tenant),
        sees_proposals=proposals.may_see(service, caller),
    )


@handles(routes.TIERS)
def tier_sizes(service: Service, caller: Caller, _: Nothing) -> Tiers:
    return census.sizes(service, caller.tenant)


@handles(routes.MASKED_NOTE)
def masked_note(service: Service, caller: Caller, asked: NoteQuestion) -> str:
    """A reason or a comment, as the ledger would keep it."""
    return screening.mask_note(service, asked.note)


@handles(routes.VIEW_REQUEST)
def view_request(service: Service, caller: Caller, request: ById) -> SubjectRequest:
    """Unlike `routes.REQUEST`, this makes no export."""
    return doubts.described(service, caller.tenant, request.id)


@handles(routes.CLOSED_REQUESTS)
def closed(service: Service, caller: Caller, asked: ClosedRequests) -> Page[SubjectRequest]:
    """Newest first. `routes.REQUESTS` lists from the oldest."""
    if asked.before and not (asked.before.isdecimal() and len(asked.before) <= 15):
        raise Invalid("There is no such page.")
    before = int(asked.before) if asked.before else None
    store = service.store
    found = store.ledger.query(
        register.search,
        caller.tenant,
        statuses=_CLOSED,
        cursor=before,
        most=_PAGE + 1,
        newest_first=True,
    )
    rows, cursor = cut_page(found, _PAGE, lambda row: row.entry)
    return Page[SubjectRequest](items=[details.describe(store, r) for r in rows], next=cursor)


def _subject(service: Service, caller: Caller, id: str) -> Owner | None:
    owner = service.store.keys.subject(id)
    return owner if owner and owner.tenant == caller.tenant else None


@handles(routes.VIEW_SUBJECT)
def view_subject(service: Service, caller: Caller, subject: ById) -> SubjectSummary | None:
    """By the random id that a request holds. None once the subject is erased."""
    if owner := _subject(service, caller, subject.id):
        with suppress(Stale), service.store.ledger.snapshot() as connection:
            return holds.summarize(service.store, connection, owner)
    return None


@handles(routes.PURPOSES)
def purposes(service: Service, caller: Caller, asked: PurposeQuestion) -> list[str]:
    """Those to offer on a form."""
    owner = _subject(service, caller, asked.subject) if asked.subject else None
    return sorted(doubts.known_purposes(service, caller.tenant, owner) - {REVIEW_PURPOSE})


def _context(cookie: UserCookie) -> bytes:
    return f"console user {cookie.session}".encode()


@handles(routes.SEAL_USER)
def seal_user(service: Service, caller: Caller, cookie: UserCookie) -> str:
    """Empty if the subject has just been erased."""
    owner = _subject(service, caller, cookie.id)
    return owner.seal_key.seal(cookie.value.encode(), _context(cookie)).hex() if owner else ""


@handles(routes.OPEN_USER)
def open_user(service: Service, caller: Caller, cookie: UserCookie) -> str:
    if owner := _subject(service, caller, cookie.id):
        with suppress(Tampered, ValueError):
            return owner.seal_key.open(bytes.fromhex(cookie.value), _context(cookie)).decode()
    raise NotFound(
        "This page opens only after you look the user up by id, and not once they are erased.",
        code="user_not_open",
    )
