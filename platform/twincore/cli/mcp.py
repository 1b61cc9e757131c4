"""mcp: the tools on stdio, for a desktop client."""

import os
from contextlib import closing
from typing import Annotated

import typer

from twincore.cli.session import Session, command
from twincore.interfaces.stopping import Stopping
from twincore.schemas.facts import UserRead
from twincore.schemas.fields import parse

app = typer.Typer()


@command(app)
def mcp(
    session: Session,
    user: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Whose memory it is, unless TWINCORE_KEY is bound to one."),
    ] = None,
    purpose: Annotated[str | None, typer.Option(help="The purpose of every call.")] = None,
    reveal: Annotated[
        bool, typer.Option("--reveal", help="Show the model real values. Needs --purpose.")
    ] = False,
) -> None:
    """Serve one user's memory to an MCP client on stdio."""
    from twincore.cli import mcp_stdio
    from twincore.interfaces.mcp import require_sdk

    if user is None and not os.environ.get("TWINCORE_KEY"):
        raise typer.BadParameter("is needed without TWINCORE_KEY", param_hint="--user")
    if reveal and purpose is None:
        raise typer.BadParameter("needs --purpose", param_hint="--reveal")
    settings = parse(UserRead, {"user_id": user, "purpose": purpose, "reveal": reveal})
    require_sdk()
    stopping = Stopping()
    with closing(mcp_stdio.Connection(lambda: session.connect(create=True))) as connection:
        stopping.on_stop = connection.stop
        mcp_stdio.serve(connection, settings)
