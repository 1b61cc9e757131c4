"""The register of requests, each request, and an erasure's receipt."""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial

from fastapi import Response

import twincore_audit
from twincore.errors import Invalid, NotFound
from twincore.interfaces.console import people, periods
from twincore.interfaces.console.page_context import PageContext, Screen, address, attachment, step
from twincore.interfaces.console.pages import papers
from twincore.interfaces.console.people import Person
from twincore.operations.papers import cases
from twincore.schemas import routes
from twincore.schemas.fields import Page
from twincore.schemas.subjects import CHOICES, OPEN, Particulars, Receipt, SubjectRequest

_SUBJECTS_LOOKED_AT = 50


def open_requests(ctx: PageContext) -> list[SubjectRequest]:
    found = (one for status in OPEN for one in ctx.every(routes.REQUESTS, status=status))
    return sorted(found, key=lambda request: request.due_at)


def received_at(ctx: PageContext) -> datetime | None:
    """None is now. East of Greenwich, today's date may be UTC's tomorrow."""
    day, today = periods.day_of(ctx.given("received")), ctx.service.clock().date()
    return None if day is None or day in (today, today + periods.DAY) else periods.start_of(day)


def purpose(ctx: PageContext, type: str | None) -> str | None:
    """One form serves every type, and only two have a purpose."""
    if type in CHOICES and not ctx.given("purpose"):
        raise Invalid("purpose: is needed")
    return ctx.given("purpose") if type in CHOICES else None


def register(ctx: PageContext, found: Page[SubjectRequest] | None = None) -> Response:
    due, closed = open_requests(ctx), ctx.call(routes.CLOSED_REQUESTS, before=ctx.asked("before"))
    purposes = ctx.call(routes.PURPOSES)
    return ctx.render("requests", due=due, closed=closed, found=found, purposes=purposes)


def search(ctx: PageContext) -> Response:
    asked = {"query": ctx.form.get("query", ""), "cursor": ctx.given("after")}
    return register(ctx, ctx.call(routes.REQUESTS, **asked))


def _particulars(ctx: PageContext) -> dict[str, str | None]:
    given = {name: ctx.given(name) for name in Particulars.model_fields}
    if given["user_id"]:
        with suppress(NotFound):
            given["user_id"] = people.find(ctx, ctx.form["user_id"]).user_id
    return given


def record(ctx: PageContext) -> Response:
    type, given = ctx.given("type"), _particulars(ctx)
    if type == "lift_block" and not given["user_id"]:
        raise Invalid("Give a user id.")
    if not (given["user_id"] or given["contact"]):
        raise Invalid("Give a user id or an email address.")
    made = ctx.call(
        routes.NEW_REQUEST,
        **given,
        type=type,
        purpose=purpose(ctx, type),
        block=type == "erasure" and "block" in ctx.form,
        received_at=received_at(ctx),
        defer=type != "lift_block",
    )
    return ctx.go(address(f"/requests/{made.id}"), "recorded")


def amend(ctx: PageContext) -> Response:
    if any((given := _particulars(ctx)).values()):
        ctx.call(routes.AMEND, id=ctx.part("id"), **given)
    return ctx.go(ctx.here(), "saved")


def _person(ctx: PageContext, request: SubjectRequest) -> Person | None:
    """Whoever has the request's user id today, unless it was made for an earlier holder."""
    named = request.user_id or (request.contact or "").lower()
    if named and (request.subject or request.status in OPEN):
        with suppress(NotFound):
            person = people.find(ctx, named)
            return person if request.subject in (None, person.subject) else None
    return None


def _case(ctx: PageContext, request: SubjectRequest) -> dict[str, object]:
    """For the erasure of a value: the others of its case, and the holds that it waits for."""
    is_tied = request.subjects and request.reference
    found = ctx.every(routes.REQUESTS, query=request.reference) if is_tied else ()
    waiting = request.subjects[:_SUBJECTS_LOOKED_AT] if request.status == "held" else ()
    summaries = filter(None, (ctx.call(routes.VIEW_SUBJECT, id=one) for one in waiting))
    holds = [hold for summary in summaries for hold in summary.holds]
    return {"others": cases.others(request, found), "holds": holds}


def show(ctx: PageContext, *, searches: bool = False) -> Response:
    request = ctx.call(routes.VIEW_REQUEST, id=ctx.part("id"))
    person, holders = _person(ctx, request), None
    summary = person.summary if person else None
    if request.subject and not person:
        summary = ctx.call(routes.VIEW_SUBJECT, id=request.subject)
    if searches and (value := request.contact or request.user_id):
        holders = ctx.call(routes.FIND_PERSON, value=value, mentions=True)
    erases = request.type == "erasure" and request.status in OPEN
    shared = ctx.call(routes.ELSEWHERE, user_id=person.user_id) if person and erases else None
    known = {"person": person, "summary": summary, "holders": holders, "shared": shared}
    sender = ctx.call(routes.CONTROLLER)
    return ctx.render("request", request=request, controller=sender, **known, **_case(ctx, request))


def complete(ctx: PageContext) -> Response:
    request = ctx.call(routes.VIEW_REQUEST, id=ctx.part("id"))
    if request.type == "erasure" and request.status in OPEN:
        person = _person(ctx, request)
        if subject := person.subject if person else request.subject:
            people.confirm(ctx, subject)
    ctx.call(routes.COMPLETE, id=request.id)
    return ctx.go(ctx.here())


def letter(ctx: PageContext) -> Response:
    id = ctx.part("id")
    paper = ctx.call(routes.LETTER, id=id, to=ctx.given("to"), language=papers.language(ctx))
    return papers.give(ctx, paper, f"letter-{id[:8]}")


def package(ctx: PageContext) -> Response:
    paper = ctx.call(routes.PACKAGE, id=ctx.part("id"), language=papers.language(ctx))
    return papers.give(ctx, paper, f"package-{ctx.part('id')[:8]}")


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


_STEPS: dict[str, Callable[[PageContext], Response]] = {
    "amend": amend,
    "note": amend,
    "find": partial(show, searches=True),
    "complete": complete,
    "letter": letter,
    "package": package,
    "extend": step(routes.EXTEND, "extended", "reason"),
    "refuse": step(routes.REFUSE, "refused", "reason"),
    "export": download_export,
    "receipt": download_receipt,
}
SCREENS = (
    Screen("/requests", register, {"record": record, "search": search}),
    Screen("/requests/{id}", show, _STEPS),
    Screen("/requests/{id}/receipt", printable, {"receipt": download_receipt}),
)
