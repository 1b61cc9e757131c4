"""The `twincore` command. Commands import what they need, so that --help loads no model."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from twincore import logs
from twincore.cli import (
    audit,
    deployment,
    files,
    finding,
    keys,
    mcp,
    memories,
    output,
    papers,
    records,
    requests,
    rules,
    serve,
    subjects,
    tokens,
    upkeep,
)
from twincore.cli.session import Data, Json, Session, Tenant

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for module in (serve, memories, records, tokens, files, subjects, upkeep, deployment, mcp):
    app.add_typer(module.app)
app.add_typer(audit.app, name="audit")
app.add_typer(rules.app, name="rules")
app.add_typer(requests.app, name="requests")
app.add_typer(finding.app, name="subjects")
app.add_typer(subjects.holds, name="holds")
app.add_typer(papers.app, name="papers")
app.add_typer(papers.controller, name="controller")
app.add_typer(keys.app, name="keys")


def _print_version(wanted: bool) -> None:
    if wanted:
        output.say(f"twincore {version('twincore')}")
        raise typer.Exit


@app.callback()
def main(
    context: typer.Context,
    data: Data = None,
    tenant: Tenant = None,
    json: Json = False,
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """The memory layer for AI agents that a compliance officer can sign off."""
    context.obj = Session(data, tenant, json)


def run() -> None:
    logs.configure("text")
    try:
        app()
    except Exception as error:  # noqa: BLE001 - a traceback's message may quote an input
        output.complain(f"Twincore failed: {logs.describe(error)}")
        sys.exit(2)
