"""erase, export, merge, the register of requests, and legal holds."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from twincore.cli import inputs, output
from twincore.cli.session import Session, User, command
from twincore.errors import NotFound
from twincore.interfaces.client.twincore import Twincore
from twincore.schemas import routes
from twincore.schemas.fields import every
from twincore.schemas.subjects import Receipt, RequestType, Status, SubjectRequest

app = typer.Typer()
requests = typer.Typer(help="The register of data-subject requests.", no_args_is_help=True)
holds = typer.Typer(help="Legal holds.", no_args_is_help=True)

UserArgument = Annotated[str | None, typer.Argument(metavar="USER", help="The user's id.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write it to this file.")]
Reason = Annotated[str, typer.Option(help="Why. It is masked, and logged.")]
Block = Annotated[bool, typer.Option("--block", help="Refuse this user id from now on.")]
_NOT_DONE = {
    "no_data": "No data is stored for this user id, so nothing was erased.",
    "held": "A legal hold stands. The data is restricted, and will be erased on its release.",
    "pending": "The key is destroyed, but the purge is still owed. The receipt follows it.",
}


def _one_user(argument: str | None, option: str | None) -> str:
    user = option if argument is None else argument
    if user is None or option not in (None, user):
        raise typer.BadParameter("give one user id")
    return user


@command(app)
def erase(
    session: Session,
    who: UserArgument = None,
    user: User = None,
    block: Block = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask at a terminal.")] = False,
    file: Output = None,
) -> None:
    """Erase a user, and give the signed receipt. Exit 1 means that it is not complete."""
    user = _one_user(who, user)
    if not yes and not session.json and sys.stdin.isatty():
        typer.confirm("This cannot be undone. Erase the user?", abort=True)
    with session.connect() as transport:
        receipt = Twincore(transport).erase(user, block=block)
    session.show(receipt, lambda: _show_receipt(receipt))
    if receipt.status != "completed":
        raise typer.Exit(1)
    if file:
        inputs.write(file, [receipt.model_dump_json(indent=2), "\n"])


def _show_receipt(receipt: Receipt) -> None:
    output.fields(request=receipt.request, status=receipt.status, subject=receipt.subject)
    if receipt.status != "completed":
        output.say(_NOT_DONE[receipt.status])
        return
    removed = [(part["count"], part["store"], part["what"]) for part in receipt.removed]
    remains = [(part["store"], part["what"], part["why"]) for part in receipt.remains]
    output.say("")
    output.table(("removed", "from", "what"), removed)
    output.say("")
    output.table(("remains in", "what", "why"), remains)
    output.say(f"\nThe signed receipt: twincore requests show {receipt.request} --output FILE")


@command(app)
def export(
    session: Session, who: UserArgument = None, user: User = None, file: Output = None
) -> None:
    """Everything held about a user, revealed, as JSON."""
    user = _one_user(who, user)
    with session.connect() as transport:
        document = Twincore(transport).export(user)
    if document is None:
        raise NotFound("No data is stored for this user id.")
    inputs.write_json(file, document, None if session.json else 2)
    if file:
        session.show({"count": document["count"]}, f"Exported {document['count']:,} memories.")


@command(app)
def merge(
    session: Session,
    source: Annotated[str, typer.Argument(help="The user id to empty, such as a visitor's.")],
    target: Annotated[str, typer.Argument(help="The user id that gets it all.")],
) -> None:
    """Give one user all that another has. This cannot be undone."""
    done = session.call(routes.MERGE, {"source": source, "target": target}, models=True)
    session.show(done, f"Moved {done.memories:,} memories and {done.records:,} records.")


def _show(session: Session, request: SubjectRequest) -> None:
    session.fields(request, **request.model_dump(exclude={"receipt", "export"}))


@command(requests)
def create(
    session: Session,
    type: RequestType,
    who: UserArgument = None,
    user: User = None,
    purpose: Annotated[str | None, typer.Option(help="For consent or withdrawal.")] = None,
    memory_id: Annotated[str | None, typer.Option(help="The memory to rectify.")] = None,
    text: Annotated[str | None, typer.Option(help="Its right text.")] = None,
    received_at: Annotated[str | None, typer.Option(help="When it came, if not now.")] = None,
    defer: Annotated[bool, typer.Option("--defer", help="Only register it for now.")] = False,
    block: Block = False,
) -> None:
    """Register a request and carry it out."""
    asked = {"type": type, "user_id": _one_user(who, user), "purpose": purpose, "text": text}
    asked |= {"memory_id": memory_id, "received_at": received_at}
    _show(session, session.call(routes.NEW_REQUEST, {**asked, "defer": defer, "block": block}))


@command(requests, "list")
def list_requests(session: Session, status: Status | None = None, user: User = None) -> None:
    """List requests with their dates."""
    asked = {"status": status, "user_id": user}
    with session.connect() as transport:
        items = list(every(lambda at: transport.call(routes.REQUESTS, {**asked, "cursor": at})))
    rows = [(one.id, one.type, one.status, one.due_at.date()) for one in items]
    session.table({"items": items, "next": None}, ("id", "type", "status", "due"), rows)


@command(requests)
def show(session: Session, id: str, file: Output = None) -> None:
    """Show a request. --output saves its receipt or its export."""
    request = session.call(routes.REQUEST, {"id": id})
    _show(session, request)
    if file:
        document = request.receipt.model_dump() if request.receipt else request.export
        if document is None:
            raise NotFound("This request has no receipt and no export.")
        inputs.write_json(file, document, 2)


@command(requests)
def complete(session: Session, id: str) -> None:
    """Carry out a deferred request."""
    _show(session, session.call(routes.COMPLETE, {"id": id}))


@command(requests)
def extend(session: Session, id: str, reason: Reason) -> None:
    """Take two more months."""
    _show(session, session.call(routes.EXTEND, {"id": id, "reason": reason}))


@command(requests)
def refuse(session: Session, id: str, reason: Reason) -> None:
    """Refuse an open request."""
    _show(session, session.call(routes.REFUSE, {"id": id, "reason": reason}))


@command(holds)
def place(session: Session, reason: Reason, who: UserArgument = None, user: User = None) -> None:
    """Keep a user's data, whatever erasure or expiry is due."""
    hold = session.call(routes.HOLD, {"user_id": _one_user(who, user), "reason": reason})
    session.fields(hold, **hold.model_dump())


@command(holds, "list")
def list_holds(session: Session, who: UserArgument = None, user: User = None) -> None:
    """List a user's holds."""
    found = session.call(routes.SUBJECT, {"user_id": _one_user(who, user)}).holds
    rows = [(hold.id, hold.placed_at, hold.reason) for hold in found]
    session.table({"items": found, "next": None}, ("id", "placed", "reason"), rows)


@command(holds)
def release(session: Session, id: str) -> None:
    """Release a hold. An erasure that waited for it completes."""
    session.call(routes.RELEASE, {"id": id})
    session.show({"id": id, "released": True}, "Released.")
