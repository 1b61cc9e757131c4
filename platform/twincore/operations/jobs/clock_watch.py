"""Watch the clock, so that a jump ahead destroys nothing until it has lasted a day.

After a restart of the machine, the time that it was down cannot be told from a jump.
"""

import logging
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from twincore.clock import boot_time
from twincore.engine.service import Service
from twincore.schemas.actions import Action
from twincore.schemas.kinds import DAY
from twincore.schemas.stored import Stored
from twincore.storage.caller import Caller
from twincore.storage.commit import Commit
from twincore.storage.database import Connection
from twincore.storage.store import Store
from twincore.storage.tables.properties import Property

_log = logging.getLogger(__name__)

# How far the clock may be behind the ledger's last entry before that is logged.
SLACK_SECONDS = 3600
_LEAST_JUMP_SECONDS = 120
_NOTED_EVERY_SECONDS = 30
# A restart counts for this much, or a machine that is seldom on would never believe its clock.
_RESTART_SECONDS = DAY / 3


class _Jump(NamedTuple):
    start: float
    end: float
    lasted: float = 0


class _Reading(Stored):
    seen: float
    booted: float = 0
    doubted: tuple[_Jump, ...] = ()

    def followed_by(self, now: float, booted: float) -> "_Reading":
        passed, jumps = max(0, now - self.seen), list(self.doubted)
        if min(passed, abs(booted - self.booted)) > _LEAST_JUMP_SECONDS:
            # One jump must not make another seem to have lasted, so only uptime counts.
            uptime = passed - (booted - self.booted)
            passed = min(passed, uptime if uptime >= 0 else _RESTART_SECONDS)
            jumps.append(_Jump(self.seen, now, -passed))
        aged = (_Jump(start, min(end, now), lasted + passed) for start, end, lasted in jumps)
        doubted = tuple(jump for jump in aged if jump.start < now and jump.lasted < DAY)
        return _Reading(seen=now, booted=booted, doubted=doubted)

    @property
    def doubt(self) -> float:
        return sum(jump.end - jump.start for jump in self.doubted)


_NOTED = Property("clock", _Reading)


def _last_entry_time(connection: Connection, store: Store) -> datetime:
    return store.chain.search(connection, limit=1, newest_first=True)[0].header.time


def _readings(connection: Connection, service: Service) -> tuple[_Reading, _Reading]:
    """The last that was noted, and the present one."""
    now = service.clock()
    if (last := _NOTED.get(connection)) is None:
        last = _Reading(seen=_last_entry_time(connection, service.store).timestamp())
    return last, last.followed_by(now.timestamp(), boot_time(service.clock, now))


def trusted_time(connection: Connection, service: Service) -> float:
    """The time by which things are destroyed: the clock's, less its recent jumps ahead."""
    _, reading = _readings(connection, service)
    return reading.seen - reading.doubt


def doubt(service: Service) -> float:
    """By how many seconds destruction lags the clock."""
    return service.store.ledger.query(_readings, service)[1].doubt


def watch(service: Service, *, starting: bool = False) -> None:
    store, ledger = service.store, service.store.ledger
    service.entry_clock.stamp(service.clock())  # so that its doubt starts now, and not at an entry
    last, reading = ledger.query(_readings, service)
    if not last.booted or abs(reading.seen - last.seen) >= _NOTED_EVERY_SECONDS:
        with ledger.write() as connection:
            last, reading = _readings(connection, service)
            _NOTED.set(connection, reading)
        if reading.doubt - last.doubt > SLACK_SECONDS:
            _log.warning(
                "The clock reads %.0f hours later than when it was last seen: it is fast now, it "
                "was slow then, or the machine was off. What has expired since is hidden, and is "
                "destroyed in a day, or by `twincore vacuum --trust-clock`.",
                reading.doubt / 3600,
            )

    def log_behind(commit: Commit) -> None:
        """Entries repeat the last one's time until the clock reaches it. This says so."""
        commit.flush()
        if _lag(commit.connection, store, service.clock(), Action.CLOCK_BEHIND):
            commit.log(service.scheduler(), Action.CLOCK_BEHIND, {"clock": commit.now.isoformat()})

    if is_new := ledger.query(_lag, store, service.clock(), Action.CLOCK_BEHIND):
        service.record(log_behind)
    if (is_new or starting) and (warning := ledger.query(behind_warning, store, service.clock())):
        _log.warning(warning)


def _lag(connection: Connection, store: Store, now: datetime, unless: Action) -> float:
    """Seconds by which the clock trails the last entry, or 0 if an `unless` entry has its time."""
    time = _last_entry_time(connection, store)
    lag = (time - now).total_seconds()
    if lag <= SLACK_SECONDS or store.chain.search(connection, action=unless, since=time, limit=1):
        return 0
    return lag


def behind_warning(connection: Connection, store: Store, now: datetime) -> str | None:
    """What to tell an operator who has not yet confirmed a clock that is behind the ledger."""
    if not (lag := _lag(connection, store, now, Action.CLOCK_CONFIRM)):
        return None
    return (
        f"The ledger's last entry is {lag / 3600:,.0f} hours ahead of the clock, which is slow now "
        "or was fast then. New entries repeat that entry's time, so searches by time can miss "
        "them. Correct the clock or, if it is right, run `twincore vacuum --trust-clock`."
    )


def confirm(service: Service, caller: Caller) -> None:
    """Take the clock as right, on the caller's word."""

    def work(commit: Commit) -> None:
        _, reading = _readings(commit.connection, service)
        body = {"clock": commit.now.isoformat(), "seconds": reading.doubt}
        commit.log(caller, Action.CLOCK_CONFIRM, body)
        _NOTED.set(commit.connection, replace(reading, doubted=()))

    service.entry_clock.trust()
    service.record(work)
