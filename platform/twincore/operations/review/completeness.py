"""Make sure that no step of a review is hidden.

Entries are found by search columns, which nothing signs. Each one found is proved, but an edited
column could hide a rejection or a later table. So before a table is activated, the headers
themselves are read, from its proposal to the signed head.
"""

from twincore.schemas.actions import Action
from twincore.storage.database import Connection
from twincore.storage.store import Store
from twincore_audit import Tampered, leaf_hash

_PAGE = 1000


def check(store: Store, connection: Connection, proposal: str, first: int) -> None:
    """`first` is the index of the proposal's own entry. Call this in a snapshot."""
    chain = store.chain
    size, previous, present = chain.head(connection).size, b"", set()
    wanted = (f'"ref":"{proposal}"'.encode(), f'"action":"{Action.RULES_ACTIVATE}"'.encode())
    for start in range(first, size, _PAGE):
        for index, leaf in chain.leaves(connection, start, min(_PAGE, size - start)):
            # Headers are canonical JSON, so a field has one spelling.
            if index > first and b'"previous":"' + previous + b'"' not in leaf:
                raise Tampered(index, "it does not follow the entry before it")
            if any(field in leaf for field in wanted):
                present.add(index)
            previous = leaf_hash(leaf).hex().encode()
    chain.authenticate(connection, chain.entries(connection, [size - 1]))
    searches = ({"ref": proposal}, {"action": Action.RULES_ACTIVATE})
    found = {e.header.index for one in searches for e in store.entries(connection, **one)}
    if hidden := present - found:
        raise Tampered(min(hidden), "its search columns were edited")
