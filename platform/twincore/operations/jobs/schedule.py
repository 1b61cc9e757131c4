"""Every job with its period, and the threads that run them in embedded mode."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from twincore.engine.admission import Abandoned
from twincore.engine.service import Service
from twincore.errors import TwincoreError
from twincore.logs import describe
from twincore.operations import keys
from twincore.operations.audit import watch
from twincore.operations.facts import extraction
from twincore.operations.jobs import (
    census,
    clock_watch,
    cooling,
    expiry,
    publishing,
    purge,
    rotation,
    segments,
)
from twincore.storage import indexing
from twincore.storage.cores.contract import CoreError
from twincore_audit import AuditError

_log = logging.getLogger(__name__)
_SECONDS_AFTER_FAILURE = 15


@dataclass(frozen=True)
class Job:
    run: Callable[[Service], object]
    seconds: float
    # Also run as soon as a request says that work is owed.
    prompt: bool = False
    # It waits on the models or an outside service, so it has a thread of its own and cannot hold up
    # an erasure.
    apart: bool = False


def replay(service: Service) -> None:
    """Bring up a core that fell behind, and make what the cores hold durable."""
    for indexer in service.loaded_index.indexers.values() if service.loaded_index else ():
        indexer.replay()


JOBS = {
    "journal": Job(lambda service: service.store.journal.sync(), 5),
    "master key": Job(rotation.follow, 5),
    "clock": Job(clock_watch.watch, 5),
    "expiry": Job(expiry.expire, 5, prompt=True),
    "purge": Job(purge.purge, 5, prompt=True),
    "replay": Job(replay, 5, apart=True),
    "orphans": Job(purge.sweep_orphans, 600),
    "value index": Job(lambda service: indexing.catch_up(service.store.keys), 600, apart=True),
    "segments": Job(segments.keep, 5, apart=True),
    "tiers": Job(cooling.cool, 5, apart=True),
    "census": Job(census.take_if_due, 15, apart=True),
    "vacuum": Job(purge.vacuum_ledger_if_due, 5),
    "checkpoint": Job(publishing.publish_if_due, 1, apart=True),
    "extraction": Job(extraction.extract, 2, apart=True),
}
# Each process that serves requests runs this for itself, and once more as it stops.
KEY_USES = Job(keys.save_uses, 30)
CLOSE_IDLE = Job(cooling.close_idle, 10)


def run(service: Service, name: str, job: Job) -> bool:
    """Run one job. If it fails, its work stays owed."""
    try:
        with service.admission.background():
            job.run(service)
    except Abandoned:
        pass
    except (TwincoreError, CoreError, AuditError) as error:
        _log.warning("The %s job failed and will be tried again: %s", name, error)
        watch.notice(service, error)
    except Exception as error:  # noqa: BLE001 - one job's bug must not stop erasures
        _log.error("The %s job failed: %s", name, describe(error))
    else:
        return True
    return False


def run_all(service: Service) -> None:
    for name, job in JOBS.items():
        if not (job.apart and service.admission.stopping):
            run(service, name, job)


class Scheduler:
    def __init__(self, service: Service, jobs: Mapping[str, Job]) -> None:
        self._service = service
        self._stopping = threading.Event()
        self._threads = []
        together = {name: job for name, job in jobs.items() if not job.apart}
        apart = [({name: job}, self._stopping) for name, job in jobs.items() if job.apart]
        for some, wake in [(together, service.work_is_owed), *apart]:
            work = partial(self._work, some, wake)
            thread = threading.Thread(target=work, name="twincore-jobs", daemon=True)
            self._threads.append(thread)
            thread.start()

    def _work(self, jobs: Mapping[str, Job], wake: threading.Event) -> None:
        due = dict.fromkeys(jobs, 0.0)
        while not self._stopping.is_set():
            prompted = wake is not self._stopping and wake.is_set()
            if prompted:
                wake.clear()
            for name, job in jobs.items():
                if time.monotonic() >= due[name] or (prompted and job.prompt):
                    worked = run(self._service, name, job)
                    pause = job.seconds if worked else max(job.seconds, _SECONDS_AFTER_FAILURE)
                    due[name] = time.monotonic() + pause
            if wake.wait(1):
                self._stopping.wait(0.25)  # so that a run of deletions shares a purge

    def stop(self) -> None:
        self._stopping.set()
        self._service.work_is_owed.set()
        for thread in self._threads:
            thread.join()
