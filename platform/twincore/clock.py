"""The time, and telling time that has passed from a clock that has jumped."""

import math
import time
from datetime import UTC, datetime, timedelta
from typing import Protocol

# It goes on while the machine sleeps. On macOS, the monotonic clock does.
_UPTIME = getattr(time, "CLOCK_BOOTTIME", getattr(time, "CLOCK_MONOTONIC", 0))
_HOUR = 3600


class Clock(Protocol):
    def __call__(self) -> datetime: ...

    def uptime(self) -> float:
        """Seconds since the machine started. Setting the time does not change them."""


class _SystemClock:
    def __call__(self) -> datetime:
        return datetime.now(UTC)

    def uptime(self) -> float:
        return time.clock_gettime(_UPTIME)


system_clock: Clock = _SystemClock()


def boot_time(clock: Clock, now: datetime) -> float:
    """It moves only when the clock is set or the machine restarts."""
    return now.timestamp() - clock.uptime()


class EntryClock:
    """The time for an entry's header. It follows a long jump ahead only after an hour.

    An entry's time never falls, so one in the future would be repeated in all that follow it.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.trust()

    def trust(self) -> None:
        self._booted = boot_time(self._clock, self._clock())
        self._doubted_since = math.inf

    def stamp(self, now: datetime) -> datetime:
        booted, uptime = boot_time(self._clock, now), self._clock.uptime()
        if booted - self._booted > _HOUR:
            self._doubted_since = min(self._doubted_since, uptime)
            if uptime - self._doubted_since < _HOUR:
                return now - timedelta(seconds=booted - self._booted)
        self._booted, self._doubted_since = booted, math.inf
        return now
