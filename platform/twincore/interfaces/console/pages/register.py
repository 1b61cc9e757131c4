"""The register of requests, each request, and an erasure's receipt."""

import json
from datetime import datetime

from fastapi import Response

import twincore_audit
from twincore.errors import Invalid, NotFound
from twincore.interfaces.console import people, periods
from twincore.interfaces.console.page_context import PageContext, Screen, address, attachment, step
from twincore.schemas import routes
from twincore.schemas.subjects import OPEN, Receipt, SubjectRequest


def open_requests(ctx: PageContext) -> list[SubjectRequest]:
    found = (one for status in OPEN for one in ctx.every(routes.REQUESTS, status=status))
    return sorted(found, key=lambda request: request.due_at)


def received_at(ctx: PageContext) -> datetime | None:
    """None is now. East of Greenwich, today's date may be UTC's tomorrow."""
    day, today = periods.day_of(ctx.given("received")), ctx.service.clock().date()
    return None if day is None or day in (today, today + periods.DAY) else periods.start_of(day)


def register(ctx: PageContext) -> Response:
    due, closed = open_requests(ctx), ctx.call(routes.CLOSED_REQUESTS, before=ctx.asked("before"))
    return ctx.render("requests", due=due, closed=closed)


def record(ctx: PageContext) -> Response:
    user_id = ctx.form.get("user_id", "")
    try:
        user_id = people.find(ctx, user_id).user_id
    except NotFound:
        user_id = user_id.strip()
    made = ctx.call(
        routes.NEW_REQUEST,
        type=ctx.given("type"),
        user_id=user_id,
        purpose=ctx.given("purpose"),
        block="block" in ctx.form,
        received_at=received_at(ctx),
        defer=True,
    )
    return ctx.go(address(f"/requests/{made.id}"), "recorded")


def show(ctx: PageContext) -> Response:
    request = ctx.call(routes.VIEW_REQUEST, id=ctx.part("id"))
    summary = ctx.call(routes.VIEW_SUBJECT, id=request.subject) if request.subject else None
    return ctx.render("request", request=request, summary=summary)


def complete(ctx: PageContext) -> Response:
    request = ctx.call(routes.VIEW_REQUEST, id=ctx.part("id"))
    if request.type == "erasure" and request.status in OPEN:
        people.confirm(ctx, request.subject)
    ctx.call(routes.COMPLETE, id=request.id)
    return ctx.go(ctx.here())


def _file(name: str, document: object) -> Response:
    text = json.dumps(document, ensure_ascii=False, indent=2) + "\n"
    return Response(text, headers=attachment(name), media_type="application/json")


def download_export(ctx: PageContext) -> Response:
    request = ctx.call(routes.REQUEST, id=ctx.part("id"))
    if request.export is None:
        raise Invalid("This request has no export.")
    return _file(f"twincore-export-{request.id[:8]}.json", request.export)


def _receipt(ctx: PageContext) -> Receipt:
    receipt = ctx.call(routes.VIEW_REQUEST, id=ctx.part("id")).receipt
    if receipt is None or receipt.proof is None:
        raise NotFound("Only a completed erasure has a receipt.")
    return receipt


def download_receipt(ctx: PageContext) -> Response:
    receipt = _receipt(ctx)
    return _file(f"twincore-receipt-{receipt.request[:8]}.json", receipt.model_dump())


def printable(ctx: PageContext) -> Response:
    receipt, keys = _receipt(ctx), ctx.call(routes.VERIFIER_KEYS).split()
    try:
        parsed = [twincore_audit.VerifierKey.parse(key) for key in keys]
        twincore_audit.verify_receipt(receipt.model_dump(), parsed)
    except twincore_audit.AuditError:
        raise Invalid("The stored receipt does not match its signature. Do not send it.") from None
    return ctx.render("receipt", receipt=receipt, keys=keys)


_STEPS = {
    "complete": complete,
    "extend": step(routes.EXTEND, "extended", "reason"),
    "refuse": step(routes.REFUSE, "refused", "reason"),
    "export": download_export,
    "receipt": download_receipt,
}
SCREENS = (
    Screen("/requests", register, {"record": record}),
    Screen("/requests/{id}", show, _STEPS),
    Screen("/requests/{id}/receipt", printable, {"receipt": download_receipt}),
)
