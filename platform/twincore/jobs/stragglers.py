"""Remove erased subjects' points from a core's server a second time, some minutes later.

A put that timed out, or whose process lost its lock, can still land after the purge.
"""

from twincore.jobs.eviction import erased_after
from twincore.service import Service
from twincore.storage.store import set_mark

_MARK = "stragglers"


def remove(service: Service) -> None:
    """Each erasure is covered by two runs, so the second is at least one period after it."""
    before_last, last = service.store.mark(_MARK) or (-1, -1)
    newest, found = erased_after(service, before_last)
    feed, subjects = service.index.feeds["user"], sorted(found)
    if late := [subject for subject in subjects if feed.remove_owner(subject)]:
        feed.vacuum(late)
    if subjects:
        with service.store.ledger.write() as connection:
            set_mark(connection, _MARK, [last, newest])
