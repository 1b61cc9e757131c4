"""erase, export, merge, wake and legal holds."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from twincore.cli import inputs, output
from twincore.cli.session import Session, User, command
from twincore.errors import NotFound
from twincore.interfaces.client.transport import Transport
from twincore.interfaces.client.twincore import Twincore
from twincore.schemas import routes
from twincore.schemas.subjects import Receipt

app = typer.Typer()
holds = typer.Typer(help="Legal holds.", no_args_is_help=True)

UserArgument = Annotated[str | None, typer.Argument(metavar="USER", help="The user's id.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write it to this file.")]
Reason = Annotated[str, typer.Option(help="Why. It is sealed, and erased with the user.")]
Block = Annotated[bool, typer.Option("--block", help="Refuse this user id from now on.")]
_NOT_DONE = {
    "no_data": "No data is stored for this user id, so nothing was erased. If it was merged into "
    "another, `twincore subjects search ID` finds that one.",
    "held": "A legal hold stands. The data is restricted, and will be erased on its release.",
    "pending": "The key is destroyed, but the purge is still owed. The receipt follows it.",
}


def one_user(argument: str | None, option: str | None) -> str:
    user = option if argument is None else argument
    if user is None or option not in (None, user):
        raise typer.BadParameter("give one user id")
    return user


def warn_of_erasure(transport: Transport, user: str) -> None:
    with suppress(NotFound):
        for one in transport.call(routes.SUBJECT, {"user_id": user}).open_requests:
            if one.type != "erasure":
                output.complain(
                    f"The erasure closes the open {one.type} request {one.id} unanswered."
                )
        for shared in transport.call(routes.ELSEWHERE, {"user_id": user}):
            output.complain(
                f"The erasure leaves {shared.token} with {shared.subjects:,} other user(s) and in "
                f"{shared.documents:,} document(s). See `twincore subjects elsewhere --reveal`."
            )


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
    user = one_user(who, user)
    with session.connect() as transport:
        warn_of_erasure(transport, user)
    if not yes and not session.json and sys.stdin.isatty():
        typer.confirm("This cannot be undone. Erase the user?", abort=True)
    with session.connect() as transport:
        receipt = Twincore(transport).erase(user, block=block)
    session.show(receipt, lambda: show_receipt(receipt))
    if receipt.status != "completed":
        raise typer.Exit(1)
    if file:
        inputs.write(file, [receipt.model_dump_json(indent=2), "\n"])


def show_receipt(receipt: Receipt) -> None:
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
    user = one_user(who, user)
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


@command(app)
def wake(session: Session, who: UserArgument = None, user: User = None) -> None:
    """Wake a cold user before their next recall."""
    done = session.call(routes.WAKE, {"user_id": one_user(who, user)}, models=True)
    session.show(done, "Ready." if done.ready else "Still waking.")


@command(holds)
def place(session: Session, reason: Reason, who: UserArgument = None, user: User = None) -> None:
    """Keep a user's data, whatever erasure or expiry is due."""
    hold = session.call(routes.HOLD, {"user_id": one_user(who, user), "reason": reason})
    session.fields(hold, **hold.model_dump())


@command(holds, "list")
def list_holds(session: Session, who: UserArgument = None, user: User = None) -> None:
    """List a user's holds."""
    found = session.call(routes.SUBJECT, {"user_id": one_user(who, user)}).holds
    rows = [(hold.id, hold.placed_at, hold.reason) for hold in found]
    session.table({"items": found, "next": None}, ("id", "placed", "reason"), rows)


@command(holds)
def release(session: Session, id: str) -> None:
    """Release a hold. An erasure that waited for it completes."""
    session.call(routes.RELEASE, {"id": id})
    session.show({"id": id, "released": True}, "Released.")
