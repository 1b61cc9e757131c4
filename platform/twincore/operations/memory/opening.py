"""Opening a read's records only when it turns out to have room for them."""

from collections.abc import Sequence

from twincore.operations.memory.read import Reading
from twincore.schemas.kinds import Body
from twincore.schemas.memories import Memory
from twincore.storage.database import chunks
from twincore.storage.records import Record, Stale

_BATCH = 8


class Opener:
    def __init__(self, reading: Reading) -> None:
        self.records: dict[str, Record[Body]] = {}
        self._reading = reading
        self._batches: dict[str, list[str]] = {}
        self._shown: dict[str, Memory] = {}

    def expect(self, ids: Sequence[str]) -> None:
        """Give ids from a view in the order that they will be wanted. Neighbours open together."""
        for batch in chunks(ids, _BATCH):
            self._batches |= dict.fromkeys(batch, batch)

    def shown(self, memory: str) -> Memory:
        if memory not in self._shown:
            ids = [one for one in self._batches[memory] if one not in self._shown]
            found = self._reading.open(ids)
            if len(found) < len(ids):
                raise Stale
            self.records |= found
            self._shown |= zip(found, self._reading.shown(found.values()), strict=True)
        return self._shown[memory]
