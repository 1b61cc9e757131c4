"""The metadata index: all that filtering and ranking need of an owner's memories, but no text.

A read takes its candidates from the index and the core, and opens only those. A large owner's index
is kept in the ledger's database, sealed under their key. A small one's is made when it is needed.
"""

from twincore.engine.metadata._columns import Anchor, Columns, Positions
from twincore.engine.metadata._index import MetadataIndex
from twincore.engine.metadata._segments import differs, keep, load, opened, rebuild

__all__ = [
    "Anchor",
    "Columns",
    "MetadataIndex",
    "Positions",
    "differs",
    "keep",
    "load",
    "opened",
    "rebuild",
]
