"""Server mode: what an erasure in one process leaves for the others."""

from twincore.engine.service import Service
from twincore.operations.subjects.erasure import erased_after
from twincore.schemas.actions import Action
from twincore.storage.tables.properties import Property

# The last erasure that the run before last saw, and the last that the last run saw.
_SEEN = Property("stragglers", tuple[int, int])


class Eviction:
    """Frees this process's caches of what was erased. No request could reach it anyway."""

    def __init__(self, service: Service) -> None:
        self._seen = self._values_seen = service.store.size() - 1

    def __call__(self, service: Service) -> None:
        for subject, index in erased_after(service.store, self._seen).items():
            service.vaults.forget(subject)
            service.views.forget(subject)
            self._seen = max(self._seen, index)
        with service.store.ledger.read() as connection:
            since = {"action": Action.ERASE_VALUE, "after": self._values_seen}
            for entry in service.store.entries(connection, **since):
                service.vaults.forget(entry.header.subject or "")
                self._values_seen = entry.header.index


def remove_late_points(service: Service) -> None:
    """A put that timed out, or whose process lost its lock, can land in a core after the purge.

    Each erasure is covered by two runs, so the second is at least one period after it.
    """
    before_last, last = service.store.get(_SEEN) or (-1, -1)
    indexer, erased = service.index.indexers["user"], erased_after(service.store, before_last)
    if late := [subject for subject in erased if indexer.remove_owner(subject)]:
        indexer.vacuum(late)
    if erased:
        service.store.set(_SEEN, (last, max(erased.values())))
