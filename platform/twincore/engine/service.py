"""The parts of a running deployment, which the operations work on."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import twincore_routing
from twincore import metrics
from twincore.clock import Clock, system_clock
from twincore.engine.admission import Admission
from twincore.engine.index import Index
from twincore.engine.indexer import Progress, is_embedder
from twincore.engine.locks import NamedLocks
from twincore.engine.rulebook import Activation, Rulebook
from twincore.engine.vaults import Vaults
from twincore.engine.views import Views
from twincore.errors import NotFound, SetupError
from twincore.schemas.actions import Action
from twincore.schemas.admin import ROLES
from twincore.storage.batching import Needs
from twincore.storage.caller import Caller
from twincore.storage.commit import Commit
from twincore.storage.directory import CORES
from twincore.storage.keystore import DEFAULT_TENANT
from twincore.storage.postgres import Postgres
from twincore.storage.recorder import Recorder
from twincore.storage.store import Store
from twincore.storage.tables import actors
from twincore.storage.tables.limits import Limits, SharedLimits
from twincore.storage.tables.tiers import Tier

T = TypeVar("T")


class Service:
    """Models and engines load when first needed, so an audit command starts without them."""

    def __init__(
        self, store: Store, clock: Clock = system_clock, recognizers: Sequence[Any] = ()
    ) -> None:
        self.store = store
        self.settings = store.settings
        self.clock = clock
        self.recognizers = recognizers
        self.vaults = Vaults(store, clock)
        self.views = Views(store, clock)
        keys = store.keys.database
        self.limits = SharedLimits(keys) if isinstance(keys, Postgres) else Limits()
        self.admission = Admission()
        self.edit_locks = NamedLocks()
        # A pool for each core, so that one that hangs cannot take the other's threads.
        self.searchers = {core: ThreadPoolExecutor(64, f"twincore-{core}") for core in CORES}
        # Waking goes on after the recall that began it has answered.
        self.wakers = ThreadPoolExecutor(4, "twincore-wake")
        self.wake_locks = NamedLocks()
        # By subject and last move. All who wait for one user share one of the pool's threads.
        self.wakings = WeakValueDictionary[tuple[str, int | None], Future[Tier]]()
        # Held by a purge, and by whatever must not see one half done.
        self.purging = store.lock("purge")
        self.work_is_owed = threading.Event()
        # Whether this process has begun a check of the whole ledger. No earlier one counts.
        self.has_checked_ledger = False
        # When each API key was last accepted here, until a job saves that.
        self.key_uses: dict[str, float] = {}
        self.on_progress: Progress | None = None
        self._loading = threading.RLock()
        self.loaded_index: Index | None = None
        self._rulebook: Rulebook | None = None
        home = store.keys.find_tenant(DEFAULT_TENANT)
        if home is None:
            raise SetupError("The key store has lost the default tenant.", code="key_store_damaged")
        self.home = home.id
        if not store.manifest.ready:
            self._found()
        with store.ledger.snapshot() as connection:
            self._recorder = Recorder(store, clock, store.table_in_force(connection))
        self.entry_clock = self._recorder.entry_clock
        with store.ledger.write() as connection:
            self._operator = actors.ensure(store, connection, actors.OPERATOR)
            self._scheduler = actors.ensure(store, connection, actors.SCHEDULER)

    def _found(self) -> None:
        """Start the chain by activating the shipped table."""
        table = twincore_routing.parse(twincore_routing.default_table())
        body = Activation(version=1, table=table.text, author=None, approved_by=[])

        def work(commit: Commit) -> None:
            actor = actors.ensure(self.store, commit.connection, actors.OPERATOR)
            commit.log(Caller(actor, self.home, frozenset()), Action.RULES_ACTIVATE, body.dump())

        Recorder(self.store, self.clock, table.digest).record(work)
        self.store.journal.sync()
        self.store.mark_ready()

    def record(self, work: Callable[[Commit], T], needs: Needs | None = None) -> T:
        with metrics.STAGE.labels("ledger").time():
            return self._recorder.record(work, needs)

    def refresh(self) -> None:
        """Take up what other processes have changed. An embedded service is alone."""
        if self.settings.server:
            self._recorder.table = self.store.refresh(self._recorder.table)
            index = self.loaded_index
            if index and not is_embedder(self.store, index.encoder):
                with self._loading:
                    if self.loaded_index is index:
                        self.loaded_index = Index(self.store, None)
                        index.close()

    def operator(self, tenant: str | None = None) -> Caller:
        """Whoever holds the data directory and the master key."""
        found = self.store.keys.find_tenant(tenant) if tenant else None
        if tenant and found is None:
            raise NotFound("No tenant has this name.", code="unknown_tenant")
        roles = frozenset((*ROLES, actors.OPERATOR))
        return Caller(self._operator, found.id if found else self.home, roles, reveal=True)

    def scheduler(self, tenant: str | None = None) -> Caller:
        return Caller(self._scheduler, tenant or self.home, frozenset())

    def governs(self, caller: Caller) -> bool:
        """Whether the caller's admin role covers the whole deployment."""
        return caller.has(actors.OPERATOR) or caller.tenant == self.home

    @property
    def rules(self) -> Rulebook:
        rulebook, digest = self._rulebook, self._recorder.table
        if rulebook is None or rulebook.table.digest != digest:
            rulebook = self._rulebook = Rulebook.read(self.store, digest, self.recognizers)
        return rulebook

    @property
    def index(self) -> Index:
        with self._loading:
            self.loaded_index = self.loaded_index or Index(self.store, self.settings.embedder)
            return self.loaded_index

    def reindex(self, model: str | None) -> Index:
        with self.purging:
            index = Index(self.store, model or self.settings.embedder, afresh=True)
            with self._loading:
                if self.loaded_index:
                    self.loaded_index.close()
                index.take_over()
                self.loaded_index = index
        self.rebuild_cores(self.on_progress)
        return index

    def rebuild_cores(self, progress: Progress | None = None) -> None:
        """Replay into each core whatever it lacks."""
        for indexer in self.index.indexers.values():
            if not indexer.is_empty():
                indexer.catch_up(progress)
                indexer.flush()

    def close(self) -> None:
        for pool in (*self.searchers.values(), self.wakers):
            pool.shutdown(cancel_futures=True)
        if self.loaded_index:
            self.loaded_index.close()
        self.store.close()
