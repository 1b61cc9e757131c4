"""Opening a read's records only when it turns out to have room for them."""

from collections.abc import Sequence
from typing import Any

from twincore.memory import catalogue, read
from twincore.memory.catalogue import Record
from twincore.memory.read import Reading
from twincore.storage.owner import Owner
from twincore.storage.recorder import Stale

_BATCH = 8


class Opener:
    def __init__(self, reading: Reading, owner: Owner) -> None:
        self.records: dict[str, Record] = {}
        self._reading = reading
        self._owner = owner
        self._batches: dict[str, list[str]] = {}
        self._fields: dict[str, dict[str, Any]] = {}

    def expect(self, ids: Sequence[str]) -> None:
        """Give ids from a view in the order that they will be wanted. Neighbours open together."""
        for batch in catalogue.chunks(ids, _BATCH):
            self._batches |= dict.fromkeys(batch, batch)

    def fields(self, memory: str) -> dict[str, Any]:
        if memory not in self._fields:
            ids = [one for one in self._batches[memory] if one not in self._fields]
            found = read.visible(self._reading, ids, [self._owner])
            if len(found) < len(ids):
                raise Stale
            self.records |= found
            self._fields |= zip(found, self._reading.shown(list(found.values())), strict=True)
        return self._fields[memory]
