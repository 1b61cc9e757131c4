"""The export as a person can read it, with what GDPR Article 15 says that they must be told."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from twincore.engine.service import Service
from twincore.errors import Conflict
from twincore.operations.handlers import handles
from twincore.operations.papers import printing, providers
from twincore.operations.subjects import doubts, requests
from twincore.schemas import routes
from twincore.schemas.actions import Action, Does
from twincore.schemas.fields import ById
from twincore.schemas.kinds import FactBody
from twincore.schemas.papers import PackageQuestion, Paper
from twincore.schemas.subjects import EXPORTS, OPEN
from twincore.storage.caller import Caller

_IN_CLEAR = Action.that(Does.IN_CLEAR)


@dataclass
class _Recipient:
    reads: int = 0
    in_clear: int = 0
    withheld: int = 0
    last: str = ""
    purposes: set[str] = field(default_factory=set)  # an empty one stands for none


def _recipients(reads: Iterable[dict[str, Any]], by: str) -> dict[str, _Recipient]:
    found: dict[str, _Recipient] = {}
    for read in (read for read in reads if read.get(by)):
        one = found.setdefault(read[by], _Recipient())
        one.last = read["time"]
        one.purposes.add(read["purpose"] or "")
        if read.get("withheld"):
            one.withheld += 1
        else:
            one.reads += 1
            one.in_clear += read["action"] in _IN_CLEAR
    return found


def _is_working_note(record: dict[str, Any]) -> bool:
    """Facts have a table of their own, and a masking that found nothing holds nothing."""
    has_content = record["text"] or record["metadata"] or record.get("data")
    return record["kind"] != FactBody.kind and bool(has_content)


@handles(routes.PACKAGE)
def package(service: Service, caller: Caller, asked: PackageQuestion) -> Paper:
    """All that is held about the user of an access request. An open one is thereby answered.

    Raises `NotFound`, and `Conflict` if the request has no export.
    """
    seen = doubts.described(service, caller.tenant, asked.id)
    # One with a warning has no data behind it, which a download must not close it for.
    if seen.type in EXPORTS and seen.status in OPEN and not seen.warnings:
        requests.complete(service, caller, ById(id=asked.id))
    request = requests.get(service, caller, ById(id=asked.id))
    if (export := request.export) is None:
        raise Conflict(" ".join(["This request has no export.", *seen.warnings]), code="no_export")
    held = [*export["memories"], *export["records"]]
    owner = service.store.keys.subject(request.subject or "")
    values = service.vaults.values(owner).values() if owner else ()
    # Answering the person's own requests is not a use of their data to be explained.
    reads = [read for read in export["reads"] if read["action"] != Action.EXPORT]
    bases: dict[str, set[str]] = {r["purpose"]: set() for r in reads if not r.get("withheld")}
    for one in held:
        bases.setdefault(one["purpose"], set()).update(filter(None, [one["legal_basis"]]))
    now = service.clock()
    # A hold or a restriction keeps these, and the export's `facts` leaves them out.
    overdue = [
        one
        for one in held
        if one["expires_at"] and datetime.fromisoformat(one["expires_at"]) <= now
    ]
    return printing.paper(
        service,
        caller.tenant,
        "package",
        asked.language,
        request=request,
        export=export,
        held=held,
        periods=sorted(set(filter(None, (one["retention_days"] for one in held)))),
        overdue={one["id"] for one in overdue},
        old_facts=[one for one in overdue if one["kind"] == FactBody.kind],
        working=[one for one in export["records"] if _is_working_note(one)],
        bases=sorted(bases.items(), key=lambda item: (item[0] is None, item[0] or "")),
        types=sorted({value.type for value in values}),
        categories=sorted({category for one in held for category in one["special_categories"]}),
        readers=_recipients(export["reads"], "by"),
        upstreams=_recipients(reads, "upstream"),
        extractions=sum(read["action"] == Action.EXTRACT for read in reads),
        providers=providers.configured(service.settings),
    )
