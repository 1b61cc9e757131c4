"""Watch the clock, so that a jump ahead destroys nothing until it has lasted a day.

After a restart of the machine, the time that it was down cannot be told from a jump.
"""

import logging
from dataclasses import asdict, dataclass
from datetime import datetime

import sqlalchemy as sa

from twincore.access.caller import Caller
from twincore.clock import boot_time
from twincore.service import Service
from twincore.storage.recorder import Commit
from twincore.storage.store import read_mark, set_mark

_log = logging.getLogger(__name__)

BEHIND, CONFIRMED = "clock.behind", "clock.confirm"
# How far the clock may be behind the ledger's last entry before that is logged.
SLACK_SECONDS = 3600
_MARK = "clock"
_LEAST_JUMP_SECONDS = 120
_NOTED_EVERY_SECONDS = 30
_LASTING_SECONDS = 86400


@dataclass(frozen=True)
class _Reading:
    seen: float
    booted: float
    # Stretches of time, as start and end, that the clock skipped and that are still in doubt.
    skipped: list[tuple[float, float]]

    def followed_by(self, now: float, booted: float) -> "_Reading":
        skipped = [(start, min(end, now)) for start, end in self.skipped if start < now]
        if min(now - self.seen, abs(booted - self.booted)) > _LEAST_JUMP_SECONDS:
            skipped.append((self.seen, now))
        return _Reading(now, booted, [one for one in skipped if now - one[1] < _LASTING_SECONDS])

    @property
    def doubt(self) -> float:
        return sum(end - start for start, end in self.skipped)


def _last_entry_time(service: Service, connection: sa.Connection) -> datetime:
    (last,) = service.store.chain.search(connection, limit=1, newest_first=True)
    return last.header.time


def _readings(service: Service, connection: sa.Connection) -> tuple[_Reading, _Reading]:
    """The last that was noted, and the present one."""
    now = service.clock()
    if noted := read_mark(connection, _MARK):
        last = _Reading(**noted)
    else:
        last = _Reading(_last_entry_time(service, connection).timestamp(), 0, [])
    return last, last.followed_by(now.timestamp(), boot_time(service.clock, now))


def trusted_time(service: Service, connection: sa.Connection) -> float:
    """The time by which things are destroyed: the clock's, less its recent jumps ahead."""
    _, reading = _readings(service, connection)
    return reading.seen - reading.doubt


def doubt(service: Service) -> float:
    """By how many seconds destruction lags the clock."""
    with service.store.ledger.read() as connection:
        return _readings(service, connection)[1].doubt


def watch(service: Service) -> None:
    service.entry_clock.stamp(service.clock())  # so that its doubt starts now, and not at an entry
    with service.store.ledger.read() as connection:
        last, reading = _readings(service, connection)
        is_behind = _is_newly_behind(service, connection, service.clock())
    if not last.booted or abs(reading.seen - last.seen) >= _NOTED_EVERY_SECONDS:
        with service.store.ledger.write() as connection:
            last, reading = _readings(service, connection)
            set_mark(connection, _MARK, asdict(reading))
        if reading.doubt - last.doubt > SLACK_SECONDS:
            _log.warning(
                "The clock is %.0f hours ahead of when it was last seen. What has expired since is "
                "hidden, and is destroyed in a day, or by `twincore vacuum --trust-clock`.",
                reading.doubt / 3600,
            )
    if is_behind:
        service.record(lambda commit: _log_behind(service, commit))


def _is_newly_behind(service: Service, connection: sa.Connection, now: datetime) -> bool:
    time = _last_entry_time(service, connection)
    if (time - now).total_seconds() <= SLACK_SECONDS:
        return False
    return not service.store.chain.search(connection, action=BEHIND, since=time, limit=1)


def _log_behind(service: Service, commit: Commit) -> None:
    """Entries repeat the last one's time until the clock reaches it. This says so in the chain."""
    commit.flush()
    if _is_newly_behind(service, commit.connection, commit.now):
        commit.log(service.scheduler(), BEHIND, {"clock": commit.now.isoformat()})


def confirm(service: Service, caller: Caller) -> None:
    """Take the clock as right, on the caller's word."""

    def work(commit: Commit) -> None:
        _, reading = _readings(service, commit.connection)
        commit.log(caller, CONFIRMED, {"clock": commit.now.isoformat(), "seconds": reading.doubt})
        set_mark(commit.connection, _MARK, asdict(_Reading(reading.seen, reading.booted, [])))

    service.entry_clock.trust()
    service.record(work)
