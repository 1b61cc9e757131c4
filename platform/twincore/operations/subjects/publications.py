"""Looking for values in system memory, where a rule may have kept them in clear."""

from collections.abc import Iterator, Sequence

from twincore.schemas.finding import Publication
from twincore.schemas.stored import Compliance
from twincore.storage.database import chunks
from twincore.storage.records import Entries, open_version, versions
from twincore.storage.store import Store
from twincore.storage.tables import catalogue
from twincore_guard import Sought

_OPENED_AT_ONCE = 200


def keeping(
    store: Store, tenant: str, values: Sequence[tuple[str, str | None]]
) -> Iterator[tuple[Publication, set[int]]]:
    """Each memory of which some version holds one of the values, with their positions."""
    if not values:
        return
    owner, sought = store.keys.tenant(tenant), Sought(values)
    for some in chunks(store.ledger.query(catalogue.live, tenant), _OPENED_AT_ONCE):
        found = []
        with store.ledger.snapshot() as connection:
            latest = [Entries.around(row.entry).compliance for row in some]
            for row, entry in zip(some, store.chain.entries(connection, latest), strict=True):
                if row.version == 1 and not Compliance.load(entry.body(owner.seal_key)).kept:
                    continue
                held, source = set[int](), None
                for semantic, _ in versions(store, connection, owner, row):
                    if semantic.sealed:  # or else it has just been deleted
                        masked = open_version(semantic, owner.seal_key)[1]
                        words = masked.metadata_in_words().text
                        parts = (masked.text, masked.speaker, source := masked.source, words)
                        held = held.union(*map(sought.within, filter(None, parts)))
                if held:
                    found.append((Publication(memory_id=row.id, source=source), held))
        yield from found
