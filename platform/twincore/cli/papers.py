"""The papers, and the controller in whose name they are sent."""

from pathlib import Path
from typing import Annotated

import typer

from twincore.cli import inputs, output
from twincore.cli.audit import Since, Until
from twincore.cli.requests import Id, whole_id
from twincore.cli.session import Session, command
from twincore.cli.subjects import Output
from twincore.schemas import routes
from twincore.schemas.papers import Controller, Language, Paper

app = typer.Typer(help="Papers to send or to print, each one HTML file.", no_args_is_help=True)
controller = typer.Typer(help="Who sends the papers.", no_args_is_help=True)

Said = Annotated[str | None, typer.Option(help="An empty one removes what was set.")]


def _give(session: Session, paper: Paper, file: Path | None) -> None:
    if file or not session.json:
        inputs.write(file, [paper.html, "\n"])
    if session.json:
        output.json_line({"missing": paper.missing} if file else paper)
    if paper.missing:
        options = ("purpose" if field == "purposes" else field for field in paper.missing)
        gaps = ", ".join("--" + option.replace("_", "-") for option in options)
        output.complain(f"The paper marks gaps. Fill them with `twincore controller set`: {gaps}")


@command(app)
def package(session: Session, id: Id, language: Language = "en", file: Output = None) -> None:
    """A user's data and what Article 15 asks, for an access request. It answers an open one."""
    asked = {"id": whole_id(session, id), "language": language}
    _give(session, session.call(routes.PACKAGE, asked), file)


@command(app)
def letter(
    session: Session,
    id: Id,
    to: Annotated[str | None, typer.Option(help="The name to greet. It is not stored.")] = None,
    language: Language = "en",
    file: Output = None,
) -> None:
    """The letter that tells the person where their request stands."""
    asked = {"id": whole_id(session, id), "to": to, "language": language}
    _give(session, session.call(routes.LETTER, asked), file)


@command(app)
def record(
    session: Session,
    since: Since = None,
    until: Until = None,
    language: Language = "en",
    file: Output = None,
) -> None:
    """The Article 30 record of processing activities."""
    asked = {"since": since, "until": until, "language": language}
    _give(session, session.call(routes.RECORD, asked), file)


def _show(session: Session, details: Controller) -> None:
    session.fields(details, **details.model_dump() | {"name": details.name or "Not set."})


@command(controller)
def show(session: Session) -> None:
    """The controller's details."""
    _show(session, session.call(routes.CONTROLLER))


@command(controller, "set")
def set_details(
    session: Session,
    name: Annotated[str | None, typer.Option(help="The organisation's legal name.")] = None,
    address: Said = None,
    contact: Said = None,
    data_protection_officer: Said = None,
    representative: Said = None,
    authority: Said = None,
    purpose: Annotated[
        list[str] | None, typer.Option(metavar="SLUG=TEXT", help="What a purpose means.")
    ] = None,
    data_subjects: Said = None,
    recipients: Said = None,
    transfers: Said = None,
    automated_decisions: Said = None,
    security: Said = None,
) -> None:
    """Change the details that are given, and keep the others."""
    given = {"name": name, "address": address, "contact": contact, "authority": authority}
    given |= {"data_protection_officer": data_protection_officer, "representative": representative}
    given |= {"data_subjects": data_subjects, "recipients": recipients, "transfers": transfers}
    given |= {"automated_decisions": automated_decisions, "security": security}
    if not all("=" in one for one in purpose or ()):
        raise typer.BadParameter("--purpose takes SLUG=TEXT")
    with session.connect() as transport:
        before = transport.call(routes.CONTROLLER, {})
        if not (name or before.name):
            raise typer.BadParameter("--name is needed the first time")
        purposes = before.purposes | dict(one.split("=", 1) for one in purpose or ())
        fields = before.model_dump() | {k: v or None for k, v in given.items() if v is not None}
        fields["purposes"] = {slug: text for slug, text in purposes.items() if text}
        after = transport.call(routes.SET_CONTROLLER, fields)
    _show(session, after)
