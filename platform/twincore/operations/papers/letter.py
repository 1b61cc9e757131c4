"""The letter that tells a person, in plain words, where their request stands."""

import twincore_audit
from twincore.engine.service import Service
from twincore.errors import Invalid
from twincore.operations.handlers import handles
from twincore.operations.papers import cases, printing
from twincore.operations.subjects import casework, doubts, finding
from twincore.schemas import routes
from twincore.schemas.fields import MAX_PAGE, Page, every
from twincore.schemas.finding import Holders, ValueSearch
from twincore.schemas.papers import LetterQuestion, Paper
from twincore.schemas.subjects import RequestSearch, SubjectRequest
from twincore.storage.caller import Caller
from twincore.storage.tables import value_erasures


def _mentions(service: Service, caller: Caller, request: SubjectRequest) -> Holders:
    """`no_data` says only that no user has this id. Others may still mention the sender."""
    named = request.contact or request.user_id or ""
    is_address = (request.contact or "@" in named) and any(map(str.isalnum, named))
    if request.status == "no_data" and request.type != "lift_block" and is_address:
        return finding.search(service, caller, ValueSearch(value=named, limit=1))
    return Holders(items=[])


def _progress(service: Service, caller: Caller, request: SubjectRequest) -> set[str]:
    """The states of the parts of a value's erasure, and of the others of its case."""

    def search(cursor: str | None) -> Page[SubjectRequest]:
        wanted = RequestSearch(query=request.reference, limit=MAX_PAGE, cursor=cursor)
        return casework.search(service, caller, wanted)

    states: set[str] = set()
    for one in (request, *cases.others(request, every(search))):
        parts = service.store.ledger.query(value_erasures.of_request, one.id)
        states |= {part.state for part in parts} or {one.status}
    return states


@handles(routes.LETTER)
def letter(service: Service, caller: Caller, asked: LetterQuestion) -> Paper:
    """The letter for a request in any state. It holds nothing of the user's memories.

    Raises `NotFound`, and `Invalid` if the stored receipt does not match its signature.
    """
    request = doubts.described(service, caller.tenant, asked.id)
    keys = [key for key, _ in service.store.verifier_keys]
    if request.receipt:
        try:
            twincore_audit.verify_receipt(request.receipt.model_dump(), keys)
        except twincore_audit.AuditError:
            message = "The stored receipt does not match its signature. Do not send it."
            raise Invalid(message) from None
    return printing.paper(
        service,
        caller.tenant,
        "letter",
        asked.language,
        request=request,
        to=asked.to,
        keys=keys,
        mentions=_mentions(service, caller, request),
        progress=_progress(service, caller, request) if request.subjects else set(),
    )
