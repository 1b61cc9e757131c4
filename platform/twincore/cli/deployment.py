"""Server mode's commands: init, worker, beat and migrate. And doctor, for both modes."""

from dataclasses import asdict

import typer

from twincore import logs
from twincore.cli.session import Session, command

app = typer.Typer()


@command(app, local=True)
def init(session: Session) -> None:
    """Server mode: make or upgrade the tables, and grant the application's role its rights."""
    from twincore.storage import server_store

    server_store.initialise(session.settings)
    session.show({"initialised": True}, "Both databases have this release's tables.")


@command(app, local=True)
def worker(session: Session) -> None:
    """Server mode: run the jobs that beat asks for."""
    from twincore.operations.jobs import queue
    from twincore.operations.runtime import Runtime

    settings = session.settings
    app = queue.make_app(settings)
    logs.configure(settings.log_format)
    with Runtime(settings) as runtime:
        runtime.warm()
        runtime.start_jobs()
        queue.work(app, runtime.service)


@command(app, local=True)
def beat(session: Session) -> None:
    """Server mode: ask for each job on its schedule."""
    from twincore.operations.jobs import queue

    app = queue.make_app(session.settings)
    logs.configure(session.settings.log_format)
    queue.beat(app)


@command(app, local=True)
def migrate(session: Session) -> None:
    """Move the data directory to server mode, with the same ids and the same chain."""
    from twincore.operations.migrate import migrate

    settings = session.settings
    with session.progress("Indexing") as advance:
        entries = migrate(settings, advance)
    session.show(
        {"entries": entries},
        f"Moved: {entries:,} entries verify in PostgreSQL. No later erasure reaches "
        f"{settings.data}, so destroy it once you are content.",
    )


@command(app, local=True)
def doctor(session: Session) -> None:
    """Check the settings and everything that they name. Exit 1 means a fault."""
    from twincore.operations.admin.doctor import examine

    findings = list(examine(session.settings))
    rows = [(one.check, "ok" if one.ok else "FAULT", one.detail) for one in findings]
    healthy = all(one.ok for one in findings)
    result = {"ok": healthy, "checks": [asdict(one) for one in findings]}
    session.table(result, ("check", "", "detail"), rows)
    if not healthy:
        raise typer.Exit(1)
