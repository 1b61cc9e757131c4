"""The letter that tells a person, in plain words, where their request stands."""

import twincore_audit
from twincore.engine.service import Service
from twincore.errors import Invalid
from twincore.operations.handlers import handles
from twincore.operations.papers import printing
from twincore.operations.subjects import doubts
from twincore.schemas import routes
from twincore.schemas.papers import LetterQuestion, Paper
from twincore.storage.caller import Caller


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
        service, caller.tenant, "letter", asked.language, request=request, to=asked.to, keys=keys
    )
