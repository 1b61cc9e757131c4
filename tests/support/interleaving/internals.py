"""Every place where these tests reach inside the product. When code moves, mend it here."""

import dataclasses
import errno
import os
import re
import shutil
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from sqlalchemy.engine.default import DefaultDialect
from support.interleaving import scheduler, storage

from twincore import Unavailable
from twincore.operations.admin.recovery import Overrides
from twincore.operations.admin.restore import restore
from twincore.operations.jobs import segments
from twincore.operations.jobs.schedule import JOBS
from twincore.schemas import routes as routes
from twincore.settings import Settings
from twincore.storage import postgres_driver
from twincore.storage.cores import qdrant
from twincore.storage.cores._embedded import EmbeddedCore
from twincore.storage.cores._remote import RemoteCore
from twincore.storage.cores.contract import CoreError
from twincore.storage.database import Database
from twincore.storage.tables import schema
from twincore_audit import AuditError, Tampered
from twincore_audit import metadata as chain
from twincore_encoders import Encoder
from twincore_guard import Guard

_PRIMITIVES = ("Lock", "RLock", "Condition", "Event", "Semaphore")
_CORE_CHANGES = ("put", "remove", "remove_scope", "vacuum", "flush", "clear")
_CORE_READS = ("nearest", "match", "versions", "points")
_ADVISORY_LOCK = re.compile(r"pg_(advisory(?:_xact)?_lock(?:_shared)?\([^()]*\))")
_LOCK_TIMEOUT = re.compile(r"lock_timeout = (\d+)")
_TABLE = re.compile(r"(?:FROM|INTO|UPDATE) \"?(\w+)")

# A thread sets `on_scan` to learn when its request reaches the guard.
listener = threading.local()


@contextmanager
def instrumented():
    """Deployments that are opened inside this can be raced and failed."""
    with pytest.MonkeyPatch.context() as patch:
        _replace_locks(patch)
        _watch_databases(patch)
        _watch_cores(patch)
        _watch_files(patch)
        _wrap(patch, Guard, "scan", _scan)
        _save_time(patch)
        yield


def _wrap(patch, owner, name, wrapper):
    original = getattr(owner, name)
    patch.setattr(owner, name, lambda *args, **options: wrapper(original, *args, **options))


def _replace_locks(patch):
    """In every module of the service, so that a new lock is scheduled without being listed.

    Thread pools and the monotonic clock go too, as they would make a seed's schedule vary.
    """
    ours = {name: getattr(scheduler, name) for name in _PRIMITIVES}
    ours["BoundedSemaphore"] = scheduler.Semaphore
    by_id = {id(getattr(threading, name)): one for name, one in ours.items()}
    by_id[id(threading)] = SimpleNamespace(**{**vars(threading), **ours})
    by_id[id(ThreadPoolExecutor)] = scheduler.InlineExecutor
    by_id[id(time)] = SimpleNamespace(
        **{**vars(time), "monotonic": scheduler.CLOCK.monotonic, "sleep": scheduler.CLOCK.sleep}
    )
    made = {type(getattr(threading, name)()): ours[name] for name in _PRIMITIVES[:3]}
    for module_name, module in list(sys.modules.items()):
        if module_name.partition(".")[0] == "twincore":
            for name, value in list(vars(module).items()):
                if id(value) in by_id:
                    patch.setattr(module, name, by_id[id(value)])
                elif type(value) in made:
                    patch.setattr(module, name, made[type(value)]())
                elif isinstance(value, type) and value.__module__ == module_name:
                    _replace_default_locks(patch, value, by_id)


def _replace_default_locks(patch, kind, by_id):
    """A dataclass bound its `default_factory` when it was defined."""
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    if locks := {f.name: one for f in fields if (one := by_id.get(id(f.default_factory)))}:

        def init(init, instance, *arguments, **options):
            init(instance, *arguments, **options)
            vars(instance).update({name: make() for name, make in locks.items()})

        _wrap(patch, kind, "__init__", init)


def _scan(scan, *arguments, **options):
    getattr(listener, "on_scan", lambda: None)()
    scheduler.point("scan")
    return scan(*arguments, **options)


class _Connections:
    """Tells the scheduler of the waits that happen inside the two engines."""

    def __init__(self):
        self.returned = 0
        self.snapshots = Counter()
        self._databases = {}

    @contextmanager
    def read(self, read, database):
        scheduler.point(f"{database.name}.connect")
        driver = None
        try:
            with read(database) as connection:
                driver = connection.connection.dbapi_connection
                self._databases[driver] = database
                yield connection
        finally:
            self._databases.pop(driver, None)
            self.returned += 1

    @contextmanager
    def snapshot(self, snapshot, database):
        with snapshot(database) as connection:
            self.snapshots[database] += 1
            try:
                yield connection
            finally:
                self.snapshots[database] -= 1
        scheduler.point(f"{database.name}.snapshot ended")

    @contextmanager
    def write(self, write, database):
        scheduler.point(f"{database.name}.write")
        with write(database) as connection:
            yield connection
            scheduler.point(f"{database.name}.commit")
        scheduler.point(f"{database.name}.committed")

    def execute(self, execute, dialect, cursor, statement, *rest):
        database = self._databases.get(cursor.connection)
        if database is None:  # SQLAlchemy's own, as it first connects
            return execute(dialect, cursor, statement, *rest)

        def work():
            sent = statement
            if "pg_advisory" in statement:
                sent = self._take_advisory_locks(cursor, statement, database)
            elif "wal_checkpoint" in statement:
                self._await_readers(cursor, database)
            execute(dialect, cursor, sent, *rest)

        verb = statement.split(None, 1)[0].replace("WITH", "INSERT")
        label = " ".join([database.name, verb, *_TABLE.findall(statement)[:1]])
        durable = verb == "VACUUM" or "wal_checkpoint" in statement
        error = dialect.loaded_dbapi.OperationalError("injected")
        return storage.attempt(label, work, error, durable=durable)

    def commit(self, commit, dialect, connection):
        label = f"{self._databases[connection.dbapi_connection].name} COMMIT"
        error = dialect.loaded_dbapi.OperationalError("injected")
        try:
            storage.attempt(label, partial(commit, dialect, connection), error)
        except dialect.loaded_dbapi.OperationalError:
            # SQLite can leave the transaction open. In PostgreSQL a failed commit ends it.
            if dialect.name == "postgresql":
                connection.rollback()
            raise

    def _take_advisory_locks(self, cursor, statement, database):
        """PostgreSQL still grants each lock, but is asked in a way that cannot block."""
        limit = _LOCK_TIMEOUT.search(statement)
        seconds = (int(limit[1]) / 1000 or None) if limit else None
        label = f"{database.name}.advisory lock"
        for lock in _ADVISORY_LOCK.findall(statement):
            scheduler.point(label)
            while not cursor.execute(f"SELECT pg_try_{lock}").fetchone()[0]:
                # A lock ends with its transaction. One millisecond stands for no wait at all.
                if seconds == 0.001 or not scheduler.wait(self._one_returns(), label, seconds):
                    return _LOCK_TIMEOUT.sub("lock_timeout = 1", statement)
        return statement

    def _one_returns(self):
        before = self.returned
        return lambda: self.returned > before

    def _await_readers(self, cursor, database):
        """SQLite would sleep until every snapshot had ended."""
        seconds = cursor.execute("PRAGMA busy_timeout").fetchone()[0] / 1000
        label = f"the readers of {database.name}"
        scheduler.wait(lambda: not self.snapshots[database], label, seconds)
        cursor.execute("PRAGMA busy_timeout=0")


def _begin_then_lock(begin_with, connection, statements):
    """In two steps, as SQLAlchemy, and so the scheduler, does not see the product's one."""
    start = statements.index("SET LOCAL lock_timeout")
    begin_with(connection, statements[:start])
    connection.exec_driver_sql(statements[start:]).close()


def _watch_databases(patch):
    connections = _Connections()
    _wrap(patch, postgres_driver, "begin_with", _begin_then_lock)
    _wrap(patch, Database, "read", connections.read)
    for engine in Database.__subclasses__():
        _wrap(patch, engine, "snapshot", connections.snapshot)
        _wrap(patch, engine, "write", connections.write)
    for name in ("do_execute", "do_executemany", "do_execute_no_params"):
        _wrap(patch, DefaultDialect, name, connections.execute)
    _wrap(patch, DefaultDialect, "do_commit", connections.commit)


def _watch_cores(patch):
    def call(name, method, *arguments, **options):
        scheduler.point(f"core.{name}")
        work, error = partial(method, *arguments, **options), CoreError("injected")
        return storage.attempt(f"core {name}", work, error, durable=name in _CORE_CHANGES)

    for core in (EmbeddedCore, RemoteCore):
        for name in (*_CORE_CHANGES, *_CORE_READS):
            if hasattr(core, name):
                _wrap(patch, core, name, partial(call, name))


def _watch_files(patch):
    def call(name, function, *arguments, **options):
        work, error = partial(function, *arguments, **options), OSError(errno.EIO, "injected")
        return storage.attempt(f"file {name}", work, error)

    def open_(function, path, mode="r", *arguments, **options):
        opening = partial(function, path, mode, *arguments, **options)
        return call(f"open *{path.suffix[:8]}", opening) if set(mode) & set("wax+") else opening()

    for owner, name in ((os, "fsync"), (os, "replace"), (shutil, "rmtree")):
        _wrap(patch, owner, name, partial(call, name))
    _wrap(patch, Path, "open", open_)


def _save_time(patch):
    """The real encoder runs once for each input, users share a few shards, and all are indexed."""
    known = {}

    def once(method, encoder, *arguments):
        key = (method, encoder, *map(tuple, arguments))
        if key not in known:
            known[key] = method(encoder, *arguments)
        return known[key].copy()

    for name in ("embed", "states"):
        _wrap(patch, Encoder, name, once)
    patch.setattr(qdrant, "SHARDS", 2)
    patch.setattr(segments, "BEHIND", 1)


def warm(site):
    """As a real start does. A first run then takes the same steps as a later one."""
    site.runtime.warm()


def run_job(site, name):
    """With the errors that a request would get."""
    try:
        site.service.refresh()
        JOBS[name].run(site.service)
    except CoreError as error:
        raise Unavailable(str(error), code="core_failed") from None
    except Tampered:
        raise
    except AuditError as error:
        raise Unavailable(str(error), code="storage_failed") from None


def remains_of(site, subject):
    """The tables that still have something of an erased subject. fsck looks in the cores."""
    bodies = chain.tables["bodies"]
    with site.store.ledger.read() as connection:
        theirs = [entry.header.index for entry in site.store.entries(connection, subject=subject)]
    owned = (table for table in schema.ledger.tables.values() if "owner" in table.c)
    in_ledger = {table: table.c.owner == subject for table in owned}
    in_ledger[bodies] = bodies.c.idx.in_(theirs) & bodies.c.sealed.is_not(None)
    in_keys = {
        schema.subjects: schema.subjects.c.id == subject,
        schema.vault: schema.vault.c.subject == subject,
    }
    found = []
    for database, tests in ((site.store.ledger, in_ledger), (site.store.keys.database, in_keys)):
        with database.read() as connection:
            row = connection.execute(sa.select(*map(sa.exists().where, tests.values()))).one()
        found += [table.name for table, has_rows in zip(tests, row, strict=True) if has_rows]
    return found


def unused_values(site, subject):
    """How many of a subject's vault values no memory uses."""
    vault, uses = schema.vault.c, schema.value_uses.c
    with site.store.keys.database.read() as connection:
        stored = set(connection.scalars(sa.select(vault.id).where(vault.subject == subject)))
    with site.store.ledger.read() as connection:
        used = set(connection.scalars(sa.select(uses.value).where(uses.owner == subject)))
    return len(stored - used)


def restore_backup(site, data, keys, folder):
    """Make an embedded deployment in `folder`, with its own copy of the master key and journal."""
    settings = Settings(folder / "data", folder / "keys" / "master.key")
    journal = settings.journal(site.store.manifest.deployment)
    journal.mkdir(parents=True)
    shutil.copy(site.settings.master_key_file, settings.master_key_file)
    for epoch, lines in site.store.journal.epochs():
        (journal / f"{epoch}.journal").write_bytes(b"".join(lines))
    restore(settings, data, keys, Overrides(), clock=site.clock)
