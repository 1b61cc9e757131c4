"""Refuse to start on an old copy, which would serve erased people or fork the chain.

`Journal.sync` refuses a ledger that lacks choices of its own epoch. These are the other signs.
"""

from twincore.errors import SetupError
from twincore.service import Service
from twincore.storage.store import Store, set_mark
from twincore.upkeep import reconcile, rotation
from twincore_audit import AuditError, open_checkpoint, verify_consistency

_SEEN = "other_epochs"


def require(service: Service) -> None:
    if not _extends_last_published(service.store):
        raise _stale("lacks entries of the last checkpoint that it published")
    if not service.settings.server:  # there, a restore changes the key that signs the head
        _require_choices_of_other_copies(service)
    # Only now: an old copy must stay under the retired key, and be unreadable once that is gone.
    rotation.follow(service)


def _extends_last_published(store: Store) -> bool:
    note = store.journal.last_checkpoint()
    if note is None or not note.startswith(f"{store.origin}\n"):
        return True
    try:
        old = open_checkpoint(note, [key for key, _ in store.verifier_keys])
        with store.ledger.snapshot() as connection:
            head = store.chain.head(connection)
            proof = store.chain.consistency(connection, old.size, head.size)
        verify_consistency(old.size, head.size, proof, old.root, head.root)
    except AuditError:
        return False
    return True


def _require_choices_of_other_copies(service: Service) -> None:
    """A restored copy shares the journal. Merely making one, as in a drill, stops nothing."""
    store = service.store
    counts = _other_epochs(store)
    if counts and counts != store.mark(_SEEN):
        if any(reconcile.gaps(service, service.operator(), store.journal.read())):
            raise _stale("lacks choices that people made in a restored copy of it")
        note_other_epochs(store)


def _other_epochs(store: Store) -> dict[str, int]:
    journal = store.journal
    known = journal.acknowledged()
    counts = {
        epoch: max(sum(1 for _ in lines), known.get(epoch, 0))
        for epoch, lines in journal.epochs()
        if epoch != journal.epoch
    }
    return {epoch: count for epoch, count in counts.items() if count}


def note_other_epochs(store: Store) -> None:
    """This ledger has taken account of their lines so far."""
    counts = _other_epochs(store)
    with store.ledger.write() as connection:
        set_mark(connection, _SEEN, counts)


def _stale(what: str) -> SetupError:
    return SetupError(
        f"This ledger {what}. Use the newer copy, or bring this one up to date with "
        "`twincore restore`.",
        code="older_than_journal",
    )
