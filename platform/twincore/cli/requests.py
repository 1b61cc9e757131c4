"""The register of data-subject requests."""

import re
from typing import Annotated

import typer

from twincore.cli import inputs, output
from twincore.cli.session import Session, User, command
from twincore.cli.subjects import Block, Output, Reason, UserArgument, one_user, warn_of_erasure
from twincore.errors import NotFound
from twincore.schemas import routes
from twincore.schemas.fields import every
from twincore.schemas.subjects import EXPORTS, OPEN, RequestType, Status, SubjectRequest

app = typer.Typer(help="The register of data-subject requests.", no_args_is_help=True)

Contact = Annotated[str | None, typer.Option(help="The email address that it came from.")]
Reference = Annotated[str | None, typer.Option(help="Your own case number.")]
Note = Annotated[str | None, typer.Option(help="A note, which only officers read.")]
Id = Annotated[str, typer.Argument(help="The request's id, or its first eight characters.")]


def whole_id(session: Session, id: str) -> str:
    """The console and the papers give only the start of an id."""
    if not re.fullmatch("[0-9a-f]{8,31}", id):
        return id
    found = [r.id for r in session.call(routes.REQUESTS, {"query": id}) if r.id.startswith(id)]
    if len(found) > 1:
        raise typer.BadParameter("several requests' ids start so. Give more of it")
    return found[0] if found else id


def _show(session: Session, request: SubjectRequest) -> None:
    shown = request.model_dump(exclude={"receipt", "export", "notes", "warnings"})
    shown = {name: value for name, value in shown.items() if value is not False}
    for number, note in enumerate(request.notes, 1):
        shown[f"note {number}"] = f"{note.time:%Y-%m-%d}, {note.by}: {note.text}"
    session.fields(request, **shown)
    for warning in request.warnings:
        output.complain(warning)


@command(app)
def create(
    session: Session,
    type: RequestType,
    who: UserArgument = None,
    user: User = None,
    contact: Contact = None,
    reference: Reference = None,
    note: Note = None,
    purpose: Annotated[str | None, typer.Option(help="For consent or withdrawal.")] = None,
    memory_id: Annotated[str | None, typer.Option(help="The memory to rectify.")] = None,
    text: Annotated[str | None, typer.Option(help="Its right text.")] = None,
    received_at: Annotated[str | None, typer.Option(help="When it came, if not now.")] = None,
    defer: Annotated[bool, typer.Option("--defer", help="Only register it for now.")] = False,
    block: Block = False,
) -> None:
    """Register a request and carry it out. With only --contact, it waits for a user id."""
    user = None if contact and who is None and user is None else one_user(who, user)
    asked = {"type": type, "user_id": user, "purpose": purpose, "text": text}
    asked |= {"memory_id": memory_id, "received_at": received_at}
    asked |= {"contact": contact, "reference": reference, "note": note}
    with session.connect() as transport:
        if type == "erasure" and user and not defer:
            warn_of_erasure(transport, user)
        made = transport.call(routes.NEW_REQUEST, {**asked, "defer": defer, "block": block})
    _show(session, made)


@command(app, "list")
def list_requests(
    session: Session,
    status: Status | None = None,
    user: User = None,
    query: Annotated[
        str | None, typer.Option(help="Words of an id, address, reference, note or reason.")
    ] = None,
) -> None:
    """List requests with their dates."""
    asked = {"status": status, "user_id": user, "query": query}
    with session.connect() as transport:
        items = list(every(lambda at: transport.call(routes.REQUESTS, {**asked, "cursor": at})))
    columns = ("id", "type", "status", "due", "whose", "reference")
    rows = [
        (one.id, one.type, one.status, one.due_at.date(), one.user_id or one.contact, one.reference)
        for one in items
    ]
    session.table({"items": items, "next": None}, columns, rows)


@command(app)
def show(session: Session, id: Id, file: Output = None) -> None:
    """Show a request. --output saves its receipt, or its export, which answers it if it is open."""
    id = whole_id(session, id)
    with session.connect() as transport:
        request = transport.call(routes.REQUEST, {"id": id})
        if file and request.type in EXPORTS and request.status in OPEN and not request.warnings:
            transport.call(routes.COMPLETE, {"id": id})
            request = transport.call(routes.REQUEST, {"id": id})
    _show(session, request)
    if file:
        document = request.receipt.model_dump() if request.receipt else request.export
        if document is None:
            raise NotFound("This request has no receipt and no export.")
        inputs.write_json(file, document, 2)


@command(app)
def amend(
    session: Session,
    id: Id,
    user: User = None,
    contact: Contact = None,
    reference: Reference = None,
    note: Note = None,
) -> None:
    """Say whose request it is, set its reference or address, or add a note."""
    change = {"user_id": user, "contact": contact, "reference": reference, "note": note}
    _show(session, session.call(routes.AMEND, {"id": whole_id(session, id), **change}))


@command(app)
def complete(session: Session, id: Id) -> None:
    """Carry out a deferred request."""
    id = whole_id(session, id)
    with session.connect() as transport:
        for one in transport.call(routes.REQUESTS, {"query": id, "status": "pending"}):
            if one.id == id and one.type == "erasure" and one.user_id:
                warn_of_erasure(transport, one.user_id)
        done = transport.call(routes.COMPLETE, {"id": id})
    _show(session, done)


@command(app)
def extend(session: Session, id: Id, reason: Reason) -> None:
    """Take two more months."""
    _show(session, session.call(routes.EXTEND, {"id": whole_id(session, id), "reason": reason}))


@command(app)
def refuse(session: Session, id: Id, reason: Reason) -> None:
    """Refuse an open request."""
    _show(session, session.call(routes.REFUSE, {"id": whole_id(session, id), "reason": reason}))
