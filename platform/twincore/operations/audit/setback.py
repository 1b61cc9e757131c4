"""A failure to reach someone outside. It is stored, so that every process waits it out."""

from twincore.schemas.stored import Stored

_FIRST_WAIT_SECONDS = 15
_DOUBLINGS = 6  # to 16 minutes


class Setback(Stored):
    cause: str
    time: float
    count: int = 1

    def is_waiting(self, now: float) -> bool:
        wait: int = _FIRST_WAIT_SECONDS << min(self.count - 1, _DOUBLINGS)
        # A time in the future was noted by a clock that ran fast.
        return 0 <= now - self.time < wait


def after(last: Setback | None, cause: str, now: float) -> Setback:
    return Setback(cause=cause, time=now, count=last.count + 1 if last else 1)
