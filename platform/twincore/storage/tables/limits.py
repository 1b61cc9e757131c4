"""Each key's rate, and its count of forbidden attempts."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from twincore.errors import RateLimited
from twincore.storage.postgres import Postgres
from twincore.storage.tables.schema import limits

_MINUTE = 60.0


class Limits:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stored: defaultdict[str, list[float]] = defaultdict(list)

    @contextmanager
    def _numbers(self, name: str) -> Iterator[list[float]]:
        """A list for the block to change, with nobody else changing it."""
        with self._lock:
            yield self._stored[name]

    def spend(self, key: str, per_minute: float, now: float) -> None:
        """Take one request from a token bucket that holds a minute's worth."""
        size = max(per_minute, 1)
        with self._numbers(f"rate {key}") as bucket:
            tokens, then = bucket or (size, now)
            tokens = min(size, tokens + max(0, now - then) * per_minute / _MINUTE)
            bucket[:] = (tokens - 1 if tokens >= 1 else tokens, now)
        if tokens < 1:
            raise RateLimited(
                f"This key is limited to {per_minute:g} requests a minute.",
                retry_after=math.ceil((1 - tokens) * _MINUTE / per_minute),
            )

    def strike(self, key: str, now: float) -> int:
        """Count an attempt, and return how many the key made in the last minute."""
        with self._numbers(f"strikes {key}") as times:
            times[:] = [*(time for time in times if abs(now - time) < _MINUTE), now]
            return len(times)

    def forgive(self, key: str) -> None:
        with self._numbers(f"strikes {key}") as times:
            times.clear()


class SharedLimits(Limits):
    """Counts in the database, so that more processes do not mean a higher limit."""

    def __init__(self, database: Postgres) -> None:
        super().__init__()
        self._database = database

    @contextmanager
    def _numbers(self, name: str) -> Iterator[list[float]]:
        this = limits.c.name == name
        with self._database.tally(name) as connection:
            stored = connection.scalar(sa.select(limits.c.numbers).where(this))
            numbers = list(stored or ())
            yield numbers
            change = limits.insert() if stored is None else limits.update().where(this)
            connection.execute(change.values(name=name, numbers=numbers))
