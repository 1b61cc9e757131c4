"""Make the index of values from the vaults: after an upgrade, and to mend it."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from twincore.storage.database import Connection
from twincore.storage.keystore import KeyStore
from twincore.storage.tables import value_index, vault
from twincore_audit import Tampered

# Other writers get the key store between two such steps.
_SUBJECTS_A_STEP = 200


def catch_up(keys: KeyStore) -> None:
    """Index what an earlier release stored. If it is cut short, it goes on from there."""
    while subjects := keys.database.query(value_index.unindexed, _SUBJECTS_A_STEP):
        rebuild(keys, subjects)


def rebuild(keys: KeyStore, subjects: Collection[str]) -> None:
    with keys.database.write() as connection:
        for subject in subjects:
            value_index.drop_subject(connection, subject)
            # One damaged key must not hide everyone else. The ledger's check reports it.
            with suppress(Tampered):
                if owner := keys.subject(subject):
                    values = vault.intact(connection, owner).values()
                    value_index.add(connection, keys.tenant(owner.tenant), subject, values)
        value_index.set_indexed(connection, subjects)


def wrongly_indexed(keys: KeyStore) -> Iterator[str]:
    catch_up(keys)
    for subject in keys.database.query(value_index.every_subject):
        # Looked at again with writers kept out, since the subject may just have been erased.
        if not _agrees_now(keys, subject) and not keys.database.change(_agrees, keys, subject):
            yield subject


def _agrees_now(keys: KeyStore, subject: str) -> bool:
    with keys.database.snapshot() as connection:
        return _agrees(connection, keys, subject)


def _agrees(connection: Connection, keys: KeyStore, subject: str) -> bool:
    found = value_index.of_subject(connection, subject)
    if (owner := keys.subject(subject)) is None:
        return not found
    values = vault.intact(connection, owner).values()
    return found == value_index.rows_for(keys.tenant(owner.tenant), values)
