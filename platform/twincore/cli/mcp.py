"""mcp: the tools on stdio, for a desktop client."""

from contextlib import closing
from typing import Annotated

import typer

from twincore.cli.session import Session, command
from twincore.stopping import Stopping
from twincore.wire.fields import parse
from twincore.wire.layers import Look

app = typer.Typer()


@command(app)
def mcp(
    session: Session,
    user: Annotated[str, typer.Option(metavar="ID", help="Whose memory the model works with.")],
    purpose: Annotated[str | None, typer.Option(help="The purpose of every call.")] = None,
    reveal: Annotated[
        bool, typer.Option("--reveal", help="Show the model real values. Needs --purpose.")
    ] = False,
) -> None:
    """Serve one user's memory to an MCP client on stdio."""
    from twincore.integrations.mcp import require_sdk, stdio

    if reveal and purpose is None:
        raise typer.BadParameter("needs --purpose", param_hint="--reveal")
    settings = parse(Look, {"user_id": user, "purpose": purpose, "reveal": reveal})
    require_sdk()
    stopping = Stopping()
    with closing(stdio.Line(lambda: session.connect(create=True))) as line:
        stopping.on_stop = line.stop
        stdio.serve(line, settings)
