"""Verify a ledger from its files. This needs no lock, and trusts no running server."""

from collections.abc import Callable, Sequence

from twincore.operations.audit import witnesses
from twincore.schemas.actions import Action
from twincore.storage.store import Store
from twincore_audit import (
    Tampered,
    Verification,
    Witnessed,
    WitnessPolicy,
    check_quorum,
    open_checkpoint,
)

_ATTEMPTS = 5


def verify(
    store: Store,
    checkpoints: Sequence[str] = (),
    progress: Callable[[int, int], None] | None = None,
) -> Verification:
    """Raise `Tampered` at the first bad entry."""
    attempts = _ATTEMPTS
    while True:
        before = _keys_destroyed(store)
        try:
            with store.ledger.snapshot() as connection:
                return store.chain.verify(
                    connection,
                    key_for=store.body_keys(),
                    checkpoints=checkpoints,
                    progress=progress,
                )
        except Tampered:
            # The key store is read live, so an erasure or a rotation that commits during the
            # check looks like a lost key.
            store.load_signers()
            attempts -= 1
            if not attempts or before == _keys_destroyed(store):
                raise


def verify_witnessed(
    store: Store,
    policy: WitnessPolicy,
    checkpoints: Sequence[str] = (),
    progress: Callable[[int, int], None] | None = None,
) -> tuple[Verification, Witnessed]:
    """As `verify`, and demand the policy's cosignatures, among those kept or on `checkpoints`."""
    notes = [*checkpoints, *store.ledger.query(witnesses.cosigned)]
    checked = verify(store, notes, progress)
    # The cosignatures from before a fork are true of both branches.
    for witness in policy.witnesses:
        if fork := store.ledger.query(witnesses.standing, witness.key, store.origin).fork:
            raise Tampered(None, fork)
    keys = [key for key, _ in store.verifier_keys]
    return checked, check_quorum(policy, (open_checkpoint(note, keys) for note in notes))


def _keys_destroyed(store: Store) -> tuple[int, list[int]]:
    """A value that changes with each erasure and each new signing key."""
    try:
        last = store.ledger.query(
            store.chain.search, action=Action.ERASE, limit=1, newest_first=True
        )
    except Tampered:
        last = []
    return len(store.verifier_keys), [entry.header.index for entry in last]
