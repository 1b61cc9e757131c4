"""Refuse to start on an old copy, which would serve erased people or fork the chain.

`Journal.sync` refuses a ledger that lacks choices of its own epoch. These are the other signs.
"""

from twincore.engine.service import Service
from twincore.operations.admin import reconcile
from twincore.operations.jobs import rotation
from twincore.storage.caller import Caller
from twincore.storage.store import Store
from twincore.storage.tables.properties import Property
from twincore_audit import AuditError, open_checkpoint, verify_consistency

_SEEN = Property("other_epochs", dict[str, int])


def require(service: Service) -> None:
    if check(service.store):
        note_other_epochs(service.store)
    # Only now: an old copy must stay under the retired key, and be unreadable once that is gone.
    rotation.follow(service)


def check(store: Store) -> bool:
    """Raise `SetupError` for an old copy. Return whether other epochs have harmless new lines.

    A restored copy shares the journal. Merely making one, as in a drill, stops nothing.
    """
    if not _extends_last_published(store):
        raise store.journal.outdated(
            "lacks entries of its last published checkpoint. Use a newer copy if there is one"
        )
    # In server mode a restore changes the key that signs the head.
    if store.settings.server or _other_epochs(store) in ({}, store.get(_SEEN)):
        return False
    nobody = Caller("", "", frozenset())  # no gap is closed, so nothing is logged
    if any(reconcile.gaps(store, nobody, store.journal.read())):
        raise store.journal.outdated(
            "lacks choices, such as erasures, made in another directory that shares its journal, "
            "as a trial restore does. They count here too, so it cannot start without them"
        )
    return True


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
    store.set(_SEEN, _other_epochs(store))
