"""Starting and stopping a service: as a data directory's one owner, or as one process of many."""

import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, Self

from twincore.clock import Clock, system_clock
from twincore.engine.indexer import Progress
from twincore.engine.service import Service
from twincore.errors import SetupError
from twincore.operations.admin import freshness
from twincore.operations.audit import witnesses
from twincore.operations.jobs import after_erasure, clock_watch, schedule, segments
from twincore.operations.subjects import erasure, value_erasure
from twincore.settings import Settings
from twincore.storage import directory, server_store, staging
from twincore.storage.cores.contract import CoreError
from twincore.storage.postgres import Postgres
from twincore.storage.store import Store
from twincore_audit import Tampered

_log = logging.getLogger(__name__)
# In server mode a longer replay is left to the workers.
_CATCH_UP_SECONDS = 5
# A sample that shows an older key store. fsck and restore look at every erasure.
_ERASURES_RECHECKED = 100


class Runtime:
    """A started service. Nothing is served before interrupted shreds end."""

    def __init__(
        self,
        settings: Settings,
        *,
        create: bool = True,
        clock: Clock = system_clock,
        recognizers: Sequence[Any] = (),
    ) -> None:
        witnesses.configured(settings)  # a bad line is refused now, and not at the first checkpoint
        with ExitStack() as stack:
            try:
                with ExitStack() as starting:
                    if settings.server:
                        store = _join(settings, create, starting)
                    else:
                        store = _own(settings, create, stack)
                    stack.callback(store.close)
                    self.service = stack.enter_context(closing(Service(store, clock, recognizers)))
            except Tampered as error:
                raise SetupError(
                    f"The ledger failed a check ({error}). Run `twincore audit verify`.",
                    code="ledger_tampered",
                ) from None
            except OSError as error:
                raise SetupError(
                    f"{error.filename or settings.data} cannot be written: {error.strerror}.",
                    code="data_unusable",
                ) from None
            store.journal.sync()
            erasure.shred(self.service)
            erasure.shred_again(store, _ERASURES_RECHECKED)
            value_erasure.destroy_again(self.service, _ERASURES_RECHECKED)
            freshness.require(self.service)
            first_look = schedule.Job(partial(clock_watch.watch, starting=True), 0)
            schedule.run(self.service, "clock", first_look)
            stack.callback(schedule.run, self.service, "key use", schedule.KEY_USES)
            if not settings.server:
                # A short-lived owner has no scheduler, and still leaves no work undone.
                stack.callback(schedule.run_all, self.service)
            self._stack = stack.pop_all()

    def warm(self, progress: Progress | None = None, *, lasting: bool = True) -> None:
        """Load the models and level the cores, so that the first request is like any other."""
        try:
            _ = self.service.index, self.service.rules.guard
        except Tampered as error:
            raise SetupError(
                f"The active table failed a check: {error}", code="ledger_tampered"
            ) from None
        self._level_cores(progress, lasting)
        if lasting:
            schedule.run(self.service, "segments", schedule.Job(segments.open_system_memory, 0))

    def _level_cores(self, progress: Progress | None, lasting: bool) -> None:
        if self.service.settings.server:
            for indexer in self.service.index.indexers.values():
                indexer.try_catch_up(_CATCH_UP_SECONDS)
            return
        try:
            self.service.rebuild_cores(progress)
            # One command needs one user's shard, and all of them take seconds to open.
            if lasting:
                self.service.index.indexers["user"].preload()
        except CoreError as error:
            _log.warning("Starting degraded, as a core is down: %s", error)

    def start_jobs(self) -> None:
        """In server mode workers run the jobs, and each process only tends its own caches."""
        jobs = schedule.JOBS
        if self.service.settings.server:
            jobs = {"eviction": schedule.Job(after_erasure.Eviction(self.service), 1)}
        jobs = {**jobs, "key use": schedule.KEY_USES, "hot tier": schedule.CLOSE_IDLE}
        self._stack.callback(schedule.Scheduler(self.service, jobs).stop)

    def close(self) -> None:
        """The directory stays locked until no request is running."""
        self._stack.callback(self.service.admission.drain)
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _own(settings: Settings, create: bool, stack: ExitStack) -> Store:
    if not create and directory.read_manifest(settings.data) is None:
        raise SetupError(f"{settings.data} holds no Twincore data.", code="no_data_directory")
    if settings.data.is_dir() and not os.access(settings.data, os.W_OK):
        raise SetupError(
            f"{settings.data} is read-only, and this must write to it, if only to log itself in "
            "the ledger. `twincore audit verify` and `twincore audit key` only read.",
            code="data_unusable",
        )
    stack.callback(directory.own(settings.data).release)
    staging.settle(settings.data)
    manifest = directory.read_manifest(settings.data)
    if manifest and manifest.moved:
        raise SetupError(
            f"{settings.data} was moved to server mode by `twincore migrate`. Serving it too "
            "would fork the ledger.",
            code="moved_to_server",
        )
    store = Store.open(settings) if manifest and manifest.ready else Store.create(settings)
    directory.mark_upgraded(settings.data, store.manifest)
    store.keys.database.migrate()
    store.ledger.migrate()
    return store


def _join(settings: Settings, create: bool, starting: ExitStack) -> Store:
    """Processes start one at a time, so that only the first founds the chain."""
    starting.enter_context(server_store.start_lock(settings))
    store = server_store.ServerStore.connect(settings, create=create)
    for database in (store.ledger, store.keys.database):
        assert isinstance(database, Postgres)
        database.limit_connections(server_store.server_of(settings).database_connections)
    if store.get(server_store.RESTORING):
        store.close()
        raise SetupError(
            "A restore was cut short. Finish it with `twincore restore`.", code="restore_unfinished"
        )
    return store
