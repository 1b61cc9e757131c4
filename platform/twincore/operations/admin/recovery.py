"""Bring an older copy of the stores up to date with the journal, before anything is served."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from twincore.clock import Clock
from twincore.engine.indexer import Progress
from twincore.engine.service import Service
from twincore.errors import Conflict, Invalid, SetupError
from twincore.operations.admin import catalogue_check, freshness, lost_keys, reconcile
from twincore.operations.audit.verify import verify
from twincore.operations.jobs import expiry, publishing, purge
from twincore.operations.subjects import erasure, value_erasure
from twincore.schemas.actions import Action
from twincore.storage import directory
from twincore.storage.choices import Choice, Erasure, ValueChoice, is_final
from twincore.storage.server_store import RESTORING
from twincore.storage.sqlite import SqliteFile
from twincore.storage.staging import DATABASES
from twincore.storage.store import Store, new_origin


@dataclass(frozen=True)
class Overrides:
    """The losses that the operator has accepted."""

    replace_data: bool = False
    without_journal: bool = False
    lost_keys: bool = False


@dataclass(frozen=True)
class Examined:
    size: int
    journal: list[Choice] | None
    # Subjects that the ledger has, the key store lacks, and no erasure accounts for.
    keyless: dict[str, str]


@dataclass(frozen=True)
class Restored:
    entries: int
    choices_applied: int
    journal_applied: bool
    verifier_key: str


def paired_manifest(data: Path, keys: Path) -> directory.Manifest:
    manifests = []
    for folder, name in zip((data, keys), DATABASES, strict=True):
        manifest = directory.read_manifest(folder)
        if manifest is None or not (folder / name).exists():
            raise Invalid(f"{folder} is not a whole backup: it needs {name} and a manifest.")
        manifests.append(manifest)
    if manifests[0] != manifests[1]:
        raise Invalid("The data and the keys are from different backups.")
    return manifests[0]


def copy_upgraded(data: Path, keys: Path, folder: Path) -> None:
    """Copy both databases, with this release's schema. The backup itself is left as it is."""
    for source, name in ((data, "ledger"), (keys, "keys")):
        with closing(SqliteFile(source.resolve(), name, read_only=True)) as original:
            original.copy_to(folder)
        with closing(SqliteFile(folder, name)) as copy:
            copy.migrate()


def examine(store: Store, overrides: Overrides) -> Examined:
    """Refuse a copy or a journal that is not sound. This changes nothing."""
    journal = _read_journal(store, overrides.without_journal)
    with store.ledger.snapshot() as connection:
        missing = lost_keys.find(connection, store)
        # An erasure can fall between the copy of the ledger and the copy of the keys.
        key_for = None if missing else store.body_keys()
        size = store.chain.verify(connection, key_for=key_for).entries
    erased = {
        choice.subject
        for choice in journal or ()
        if isinstance(choice, Erasure) and is_final(choice)
    }
    keyless = {subject: missing[subject] for subject in missing if subject not in erased}
    if keyless and not overrides.lost_keys:
        raise Conflict(
            f"The key store lacks the keys of {len(keyless):,} subject(s) who were not erased, "
            f"such as {min(keyless)}. Find a newer one, or give them up with --lost-keys.",
            code="keys_lost",
        )
    return Examined(size, journal, keyless)


def _read_journal(store: Store, optional: bool) -> list[Choice] | None:
    try:
        return store.journal.read()
    except SetupError as error:
        if optional:
            return None
        raise SetupError(
            f"{error} Without it, people who were erased after the backup would return. Put it "
            "back, or accept that with --without-journal.",
            code=error.code,
        ) from None


def bring_up_to_date(
    store: Store, examined: Examined, backup: str | None, progress: Progress | None, clock: Clock
) -> Restored:
    # 1. History forks here, so it goes on under a new origin that cites the old one.
    journal = examined.journal
    store.set(RESTORING, True)
    store.keys.wrap_again()
    cited = {"backup": backup, "origin": store.origin, "size": examined.size}
    cited |= {"last_published": store.journal.last_checkpoint(), "journal": journal is not None}
    cited |= {"lost_keys": len(examined.keyless)}
    store.keys.add_signer(new_origin(store.manifest.deployment), examined.size)
    store.load_signers()
    store.journal.sync()
    with closing(Service(store, clock)) as service:
        operator = service.operator()
        service.record(lambda commit: commit.log(operator, Action.RESTORE, cited))

        # 2. People's choices, and what has expired since.
        lost_keys.give_up(service, operator, examined.keyless)
        applied = 0
        for gap in reconcile.gaps(store, operator, journal or ()):
            service.record(gap.close)
            applied += 1
            if isinstance(gap.choice, ValueChoice) and is_final(gap.choice):
                service.vaults.erase(gap.choice.subject, gap.choice.names)  # before any later merge
        erasure.shred_again(store)
        value_erasure.destroy_again(service)
        catalogue_check.check(service, repair=True)
        expiry.expire(service)

        # 3. The cores, and the disk.
        for indexer in service.index.indexers.values():
            with indexer.emptied():
                pass
        service.rebuild_cores(progress)
        purge.purge(service)
        purge.sweep_orphans(service)
        store.keys.database.vacuum()
        purge.vacuum_ledger(service)
        entries = verify(store).entries
        freshness.note_other_epochs(store)
        store.set(publishing.PUBLISHED, None)
        store.set(RESTORING, None)
    return Restored(entries, applied, journal is not None, str(store.verifier_keys[-1][0]))
