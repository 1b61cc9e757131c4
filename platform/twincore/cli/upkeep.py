"""backup, restore, fsck, vacuum and reindex."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from twincore.cli.session import Session, command
from twincore.errors import Invalid
from twincore.schemas import routes

app = typer.Typer()
DataFolder = Annotated[Path, typer.Argument(metavar="DATA", help="The folder for the ledger.")]
KeysFolder = Annotated[Path, typer.Argument(metavar="KEYS", help="The folder for the key store.")]


@command(app)
def backup(session: Session, data: DataFolder, keys: KeysFolder) -> None:
    """Copy the ledger and the key store to two new folders, to be kept apart."""
    done = session.call(routes.BACKUP, {"data": str(data.absolute()), "keys": str(keys.absolute())})
    session.done(done)


@command(app, local=True)
def restore(
    session: Session,
    data: Annotated[
        Path | None, typer.Argument(metavar="DATA", help="The ledger's folder.")
    ] = None,
    keys: Annotated[Path | None, typer.Argument(metavar="KEYS", help="The keys' folder.")] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Destroy what the data directory holds now.")
    ] = False,
    without_journal: Annotated[
        bool,
        typer.Option("--without-journal", help="Go on if it is lost. Erased people may return."),
    ] = False,
    lost_keys: Annotated[
        bool, typer.Option("--lost-keys", help="Give up the data of people whose keys it lacks.")
    ] = False,
) -> None:
    """Restore a backup, and repeat every later erasure and choice.

    In server mode, give no folders to do that for databases that you restored yourself.
    """
    from twincore.operations.admin import recovery, restore, server_restore
    from twincore_audit import Tampered

    settings, folders = session.settings, (data, keys) if data and keys else None
    if folders is None and (data or not settings.server):
        raise typer.BadParameter("give the backup's two folders")
    overrides = recovery.Overrides(replace, without_journal, lost_keys)
    try:
        with session.progress("Indexing") as advance:
            if folders and not settings.server:
                done = restore.restore(settings, *folders, overrides, progress=advance)
            else:
                done = server_restore.restore(settings, folders, overrides, progress=advance)
    except Tampered as error:
        raise Invalid(f"The backup failed a check: {error}", code="ledger_tampered") from None
    applied = f"{done.choices_applied:,} later choices were applied"
    shared = (
        "\nIf the original directory is still in use, the two share one journal: erasures and "
        "other choices made here count there too."
    )
    is_copy = data and not settings.server and data.resolve() != settings.data
    session.show(
        asdict(done),
        f"Restored: {done.entries:,} entries verify, and "
        f"{applied if done.journal_applied else 'the journal was NOT applied'}.\n"
        f"Checkpoints are now signed by {done.verifier_key}{shared if is_copy else ''}",
    )


@command(app)
def fsck(
    session: Session,
    repair: Annotated[bool, typer.Option("--repair", help="Mend it from the ledger.")] = False,
    lost_keys: Annotated[
        bool, typer.Option("--lost-keys", help="With --repair: give up subjects who have no key.")
    ] = False,
) -> None:
    """Check that the catalogue, the vault and both cores agree with the ledger."""
    checked = session.call(routes.FSCK, {"repair": repair, "lost_keys": lost_keys or None})
    rows = [(f.store, f.problem, "repaired" if f.repaired else "") for f in checked.faults]
    clean = f"Clean: {checked.memories:,} memories."
    session.table(checked, ("store", "problem", ""), rows, clean)
    if not all(fault.repaired for fault in checked.faults):
        raise typer.Exit(1)


@command(app)
def vacuum(
    session: Session,
    trust_clock: Annotated[
        bool, typer.Option("--trust-clock", help="Confirm that a jump of the clock was right.")
    ] = False,
) -> None:
    """Purge what is owed and rewrite the ledger's file now. Requests wait meanwhile."""
    session.done(session.call(routes.VACUUM, {"trust_clock": trust_clock or None}))


@command(app, local=True)
def reindex(
    session: Session,
    embedder: Annotated[
        str | None, typer.Option(help="A model's name or folder. Also TWINCORE_EMBEDDER.")
    ] = None,
) -> None:
    """Rebuild both cores from the ledger, with another embedder if one is given."""
    from twincore.interfaces.client.local import Local

    embedder = embedder or session.settings.embedder
    if embedder and Path(embedder).is_dir():
        embedder = str(Path(embedder).absolute())
    with session.connect() as transport, session.progress("Indexing") as advance:
        if isinstance(transport, Local):
            transport.runtime.service.on_progress = advance
        done = transport.call(routes.REINDEX, {"embedder": embedder})
    session.done(done)
