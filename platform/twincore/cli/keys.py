"""API keys, and rotating the deployment's own keys."""

from dataclasses import replace
from typing import Annotated

import typer

from twincore.cli import output
from twincore.cli.session import Session, command
from twincore.schemas import routes
from twincore.schemas.admin import ROLES, Key

app = typer.Typer(help="API keys, the master key and the signing key.", no_args_is_help=True)


@command(app)
def create(
    session: Session,
    name: Annotated[str, typer.Argument(help="The person or agent that will use it.")],
    roles: Annotated[
        list[str], typer.Option("--role", help=f"{', '.join(ROLES)}, or your own. Repeatable.")
    ],
    more_roles: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    reveal: Annotated[bool, typer.Option("--reveal", help="Let it reveal values.")] = False,
    read_only: Annotated[bool, typer.Option("--read-only", help="Let it change nothing.")] = False,
    user: Annotated[str | None, typer.Option(metavar="ID", help="Bind it to one user.")] = None,
    ttl_seconds: Annotated[int | None, typer.Option(help="Expire it after this long.")] = None,
    rate_per_minute: Annotated[int | None, typer.Option(help="Limit its requests.")] = None,
) -> None:
    """Make an API key and print it, once. A new --tenant is created."""
    new = {"name": name, "roles": [*roles, *(more_roles or ())], "tenant": session.tenant}
    limits = {"user_id": user, "ttl_seconds": ttl_seconds, "rate_per_minute": rate_per_minute}
    with replace(session, tenant=None).connect(create=True) as transport:
        rights = {"reveal": reveal, "read_only": read_only}
        _show(session, transport.call(routes.NEW_KEY, {**new, **limits, **rights}))


def _show(session: Session, key: Key) -> None:
    shown = key.model_dump(include={"key", "id", "name", "tenant", "roles", "expires_at"})
    session.show(key, lambda: output.fields(**shown, note="The key is not shown again."))


@command(app, "list")
def list_keys(session: Session) -> None:
    """List the API keys."""
    page = session.call(routes.KEYS)
    rows = [(key.id, key.name, key.tenant, key.roles, key.status, key.last_used_at) for key in page]
    session.table(page, ("id", "name", "tenant", "roles", "status", "last used"), rows)


@command(app)
def revoke(session: Session, id: str) -> None:
    """Revoke an API key for good."""
    session.call(routes.REVOKE, {"id": id})
    session.show({"id": id, "status": "revoked"}, "Revoked.")


@command(app)
def rotate(session: Session, id: str) -> None:
    """Revoke an API key and make another with the same rights."""
    _show(session, session.call(routes.ROTATE, {"id": id}))


@command(app)
def restore(session: Session, id: str) -> None:
    """Let a suspended API key work again."""
    session.show(session.call(routes.REINSTATE, {"id": id}), "Restored.")


@command(app)
def rotate_master(session: Session) -> None:
    """Wrap every key under a new master key."""
    session.done(session.call(routes.ROTATE_MASTER))


@command(app)
def rotate_signing(session: Session) -> None:
    """Sign with a new key from now on. Old checkpoints still verify."""
    session.done(session.call(routes.ROTATE_SIGNER))
