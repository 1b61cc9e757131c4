"""facts and tasks: what a user's records say now."""

from typing import Annotated

import typer

from twincore.cli.memories import Conversation, Purpose, Reveal
from twincore.cli.session import Session, User, command
from twincore.schemas import routes
from twincore.schemas.fields import every

app = typer.Typer()


@command(app)
def facts(
    session: Session,
    user: User = None,
    as_of: Annotated[str | None, typer.Option(help="What was true then, in RFC 3339.")] = None,
    history: Annotated[bool, typer.Option("--history", help="Also what has ended.")] = False,
    purpose: Purpose = None,
    reveal: Reveal = False,
) -> None:
    """Show what is true of a user now."""
    asked = {"user_id": user, "as_of": as_of, "history": history}
    asked |= {"purpose": purpose, "reveal": reveal}
    with session.connect() as transport:
        items = list(every(lambda at: transport.call(routes.FACTS, asked | {"cursor": at})))
    rows = []
    for fact in items:
        value = f"{fact.value} (may have changed)" if fact.doubted else fact.value
        rows.append((fact.id, fact.subject, fact.relation, value, fact.valid_from, fact.valid_to))
    columns = "id", "subject", "relation", "value", "from", "to"
    session.table({"items": items, "next": None}, columns, rows)


@command(app)
def tasks(
    session: Session,
    user: User = None,
    session_id: Conversation = None,
    workflow: Annotated[str | None, typer.Option(help="Only those under this workflow.")] = None,
    purpose: Purpose = None,
    reveal: Reveal = False,
) -> None:
    """Show where each of a user's tasks stands, newest first."""
    asked = {"user_id": user, "session_id": session_id, "workflow": workflow}
    whole = {**asked, "purpose": purpose, "reveal": reveal}
    with session.connect() as transport:
        items = list(every(lambda at: transport.call(routes.TASKS, {**whole, "cursor": at})))
    rows = [(t.session_id, t.task, t.workflow, t.state, t.taken_at, t.variables) for t in items]
    columns = "conversation", "task", "workflow", "state", "changed", "variables"
    session.table({"items": items, "next": None}, columns, rows)
