"""Mask for a user without storing a memory.

It is a write of one record, which holds only the tokens and lasts a day. That record keeps their
values in the vault, entitles the caller to them, and is exported, erased and restored like any.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from twincore.engine import filling
from twincore.engine.service import Service
from twincore.operations.handlers import handles
from twincore.operations.memory import backing, pipeline, scope
from twincore.schemas import routes
from twincore.schemas.kinds import DAY, MaskingBody
from twincore.schemas.memories import Finding
from twincore.schemas.tokens import Mask, MaskResult, UserMask
from twincore.storage.caller import Caller
from twincore.storage.owner import Owner
from twincore.storage.records import Stale
from twincore_guard import History, Masked

# An empty key is no label, so the guard reads a string under it as it reads a text.
_ITEMS = ""


@dataclass(frozen=True)
class MaskedItems:
    items: list[Any]
    spellings: dict[str, list[str]]  # for each token, those that were sent, the fullest first
    masked: Masked  # with the findings and the categories of all the items
    owner: Owner


@handles(routes.MASK)
def mask(service: Service, caller: Caller, request: Mask) -> MaskResult:
    """Mask a text or any JSON with the user's tokens. No memory is stored.

    Raises what `pipeline.store` does.
    """
    given = getattr(request, request.field)
    done = mask_all(service, caller, request, [given], exchanges=_exchanges(given))
    found = pipeline.findings_of(done.masked)
    findings = [Finding(**vars(one) | {"field": request.field}) for one in found]
    return MaskResult(**{request.field: done.items[0]}, findings=findings)


def _exchanges(value: object) -> list[tuple[str, str]]:
    """A history is a list of strings, or of messages that have a `content`."""
    items = value if isinstance(value, list) else []
    said = (one.get("content") if isinstance(one, dict) else one for one in items)
    return list(pairwise(text for text in said if isinstance(text, str)))


def mask_all(
    service: Service,
    caller: Caller,
    request: UserMask,
    items: Sequence[Any],
    *,
    trusted: Container[int] = (),
    exchanges: Sequence[tuple[str, str]] = (),
) -> MaskedItems:
    """Mask strings and JSON together, so that what is found in one is masked in all.

    A token that was typed into an item is defused, unless the item's position is `trusted`.
    `exchanges` pairs a message with a string that answers it.
    """
    scope.require_user(caller, request.user_id)
    owner = scope.writer(service, caller, request.user_id)
    # A vault can still hold a type that the table has dropped.
    types = service.rules.guard.types | {one.type for one in service.vaults.values(owner).values()}
    safe = [item if n in trusted else filling.defused(item, types) for n, item in enumerate(items)]
    answers = [(asked, filling.defused(answer, types)) for asked, answer in exchanges]
    whole: list[Masked] = []

    def finish(masked: Masked) -> Masked:
        whole.append(masked)
        return masked.tokens_only()

    with service.vaults.scans.of(owner.id) as notes:
        draft = pipeline.Draft(
            request,
            owner,
            History("", metadata={_ITEMS: safe}, notes=notes, exchanges=answers),
            MaskingBody(purpose=request.purpose, slot=backing.slot_of(owner, caller)),
            ttl_seconds=DAY,
            finish=finish,
            wording=lambda _: "\n".join(filling.strings_in(whole[0].metadata[_ITEMS])),
        )
        (outcome,) = pipeline.store(service, caller, [draft])
    kept = outcome.version.masked
    sent = service.vaults.values_in(owner, [kept])
    if any(one.is_erased for one in sent.values()):
        raise Stale
    held = [(token, backing.spelling(sent[value])) for token, value in kept.held()]
    spellings: dict[str, list[str]] = {}
    for token, spelling in sorted(held, key=lambda pair: -len(pair[1])):
        spellings.setdefault(token, []).append(spelling)
    return MaskedItems(whole[0].metadata[_ITEMS], spellings, whole[0], owner)
