"""Finding a person by a value, erasing that value, and the scope of a breach."""

import re
import sys
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from twincore.cli import inputs, output
from twincore.cli.audit import Since, Until
from twincore.cli.audit import app as audit
from twincore.cli.session import Session, User, command
from twincore.cli.subjects import Output, UserArgument, one_user, show_receipt
from twincore.interfaces.client.twincore import Twincore
from twincore.schemas import routes
from twincore.schemas.fields import MAX_PAGE
from twincore.schemas.finding import EXPOSURE_COLUMNS, Holders

app = typer.Typer(help="Find a person by an email, phone or name.", no_args_is_help=True)

Value = Annotated[str, typer.Argument(help="An email address, phone number, name or other value.")]
_NOT_DONE = {
    "no_data": "None of these subjects has this value, so nothing was erased.",
    "held": "A legal hold keeps it for some of them until its release. The rest have lost it.",
    "pending": "The value is destroyed, but the purge is still owed. The receipt follows it.",
}


@command(app)
def search(
    session: Session,
    value: Value,
    mentions: Annotated[bool, typer.Option("--mentions", help="Show masked excerpts.")] = False,
) -> None:
    """The users whose memories hold a value in any layout, and the documents that keep it."""
    with session.connect() as transport:
        memory = Twincore(transport)
        page = first = memory.search_subjects(value, mentions=mentions, limit=MAX_PAGE)
        items = list(page)
        while page.next:
            page = memory.search_subjects(
                value, mentions=mentions, limit=MAX_PAGE, cursor=page.next
            )
            items += page
    found = Holders(items=items, documents=first.documents)
    session.show(found, lambda: _show_holders(found))


def _show_holders(found: Holders) -> None:
    rows = [(h.subject, h.user_id, h.memories, h.records, h.tokens, "yes" * h.held) for h in found]
    columns = ("subject", "user id", "memories", "records", "token", "hold")
    output.table(columns, rows, "No user's memories hold this value.")
    said = [(h.subject, one.occurred_at.date(), one.text) for h in found for one in h.mentions]
    kept = [(one.memory_id, one.source) for one in found.documents]
    for names, more in ((("subject", "when", "mention"), said), (("document", "source"), kept)):
        if more:
            output.say("")
            output.table(names, more)


@command(app, "erase-value")
def erase_value(
    session: Session,
    value: Value,
    subjects: Annotated[
        list[str], typer.Option("--subject", help="A subject's id from a search. Repeatable.")
    ],
    reference: Annotated[str | None, typer.Option(help="Your own case number.")] = None,
    received_at: Annotated[str | None, typer.Option(help="When it came, if not now.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask at a terminal.")] = False,
    file: Output = None,
) -> None:
    """Destroy a value in these users' memories. Exit 1 means that it is not complete."""
    if not all(re.fullmatch("[0-9a-f]{32}", one) for one in subjects):
        raise typer.BadParameter("--subject takes a whole id from a search's `subject` column")
    if not yes and not session.json and sys.stdin.isatty():
        typer.confirm("This cannot be undone. Erase the value?", abort=True)
    asked = {"value": value, "subjects": subjects, "reference": reference}
    request = session.call(routes.ERASE_VALUE, {**asked, "received_at": received_at})
    if (receipt := request.receipt) is None:
        session.show(request, f"Request {request.id}: {_NOT_DONE[request.status]}")
        raise typer.Exit(1)
    session.show(request, lambda: show_receipt(receipt))
    if file:
        inputs.write(file, [receipt.model_dump_json(indent=2), "\n"])


@command(app)
def elsewhere(
    session: Session,
    who: UserArgument = None,
    user: User = None,
    reveal: Annotated[bool, typer.Option("--reveal", help="Show the values.")] = False,
) -> None:
    """Where else a user's values appear. Erasing the user leaves them there."""
    shared = session.call(routes.ELSEWHERE, {"user_id": one_user(who, user), "reveal": reveal})
    rows = [(one.value or one.token, one.subjects, one.documents) for one in shared]
    session.table(shared, ("value", "other users", "documents"), rows, "Nowhere else.")


@command(audit)
def exposure(
    session: Session,
    actor: Annotated[str, typer.Argument(help="The key's name.")],
    since: Since = None,
    until: Until = None,
    file: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write it to this file, as CSV.")
    ] = None,
) -> None:
    """The scope of a breach: whose data a key read, how much, and whether in clear."""
    from twincore_audit import csv_lines

    # One date for both ends would give a false all-clear.
    if since and since == until:
        raise typer.BadParameter("--until is not included, so this period is empty")
    found = session.call(routes.EXPOSURE, {"actor": actor, "since": since, "until": until})

    def for_people() -> None:
        output.fields(**found.total.model_dump(exclude={"revealed"}))
        output.say("")
        rows = [
            (
                u.subject,
                "(erased)" if u.erased else u.user_id,
                u.memories,
                u.records,
                "yes" if u.revealed else "no",
                u.types,
                u.special_categories,
            )
            for u in found
        ]
        columns = ("subject", "user id", "memories", "records", "in clear", "types", "special")
        output.table(columns, rows, "It read no user's data in this period.")
        if found.items:
            output.say("\nOnly users are counted. People whom they mention may be affected too.")

    session.show(found, for_people)
    if file:
        inputs.write(file, chain("\ufeff", csv_lines(found.rows(), EXPOSURE_COLUMNS)))
