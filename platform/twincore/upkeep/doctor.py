"""Check what a deployment depends on, and say what to do about each fault. It changes nothing."""

import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import sqlalchemy as sa

from twincore.cores.contract import CoreError
from twincore.errors import TwincoreError
from twincore.jobs import checkpoints, queue
from twincore.memory.index import load_encoder
from twincore.memory.server_feed import behind_mark, open_core
from twincore.settings import Settings
from twincore.storage.database import Database
from twincore.storage.directory import CORES
from twincore.storage.server_store import RESTORING, ServerStore
from twincore.storage.store import Store
from twincore.storage.tables import purges
from twincore.subjects.register import count_overdue
from twincore.upkeep import writable
from twincore_audit import AuditError

_LEAST_FREE_BYTES = 2**30
_CAN_REWRITE = sa.text(
    "SELECT has_table_privilege('entries', 'UPDATE, DELETE, TRUNCATE')"
    " OR pg_has_role((SELECT relowner FROM pg_class WHERE oid = 'entries'::regclass), 'MEMBER')"
)


@dataclass(frozen=True)
class Finding:
    check: str
    ok: bool
    detail: str


class _Fault(Exception):
    pass


def examine(settings: Settings) -> Iterator[Finding]:
    try:
        store = Store.open(settings, read_only=True)
    except TwincoreError as error:
        yield Finding("databases", False, str(error))
        return
    with closing(store):
        yield Finding("databases", True, f"deployment {store.manifest.deployment}")
        for name, check in _checks(store).items():
            try:
                yield Finding(name, True, check(store))
            except (_Fault, TwincoreError, AuditError, CoreError) as error:
                yield Finding(name, False, str(error))


def _checks(store: Store) -> dict[str, Callable[..., str]]:
    checks: dict[str, Callable[..., str]] = {
        "master key": _master_key,
        "ledger": _head,
        "writes": _writes,
        "journal": _journal,
        "embedder": _embedder,
        "checkpoints": _checkpoints,
        "requests": _requests,
    }
    if not isinstance(store, ServerStore):
        return {**checks, "disk": _disk}
    cores = {f"{name} core": partial(_core, name) for name in CORES}
    return {**checks, "role": _role, "durability": _durability, **cores, "workers": _workers}


def _master_key(store: Store) -> str:
    path = store.keys.key_file
    if stat.S_IMODE(path.stat().st_mode) & 0o007 and not store.settings.server:
        raise _Fault(f"every user of this machine can read {path}: chmod 600 it")
    if retired := store.keys.retired_file():
        raise _Fault(
            f"another deployment rotated {path}, and this one still needs {retired}: keep that "
            "file, and start this deployment, which moves it to the new key"
        )
    return f"{path} opens the key store"


def _writes(store: Store) -> str:
    writable.require_ledger(store)
    writable.require_keys(store)
    return "the ledger and the key store can be written"


def _journal(store: Store) -> str:
    store.journal.check()
    return f"{len(store.journal.read()):,} choices verify, and it can be written"


def _head(store: Store) -> str:
    if store.mark(RESTORING):
        raise _Fault("a restore was cut short: finish it with `twincore restore`")
    with store.ledger.read() as connection:
        size = store.chain.head(connection).size
    return f"the head is signed at {size:,} entries; `audit verify` checks them all"


def _embedder(store: Store) -> str:
    stored = store.mark("embedder") or {}
    model = store.settings.embedder or stored.get("model")
    if stored.get("fingerprint") not in (None, load_encoder(model).fingerprint):
        raise _Fault(f"the cores were filled by {stored['model']}: run `twincore reindex`")
    return str(model or "the default")


def _checkpoints(store: Store) -> str:
    last = store.mark(checkpoints.PUBLISHED)
    place = (
        "" if store.settings.checkpoints else "; TWINCORE_CHECKPOINTS can send them off this host"
    )
    if last is None:
        return f"none published yet{place}"
    return f"last published {(time.time() - last['time']) / 60:,.0f} minutes ago{place}"


def _requests(store: Store) -> str:
    overdue = count_overdue(store, time.time())
    with store.ledger.read() as connection:
        owed = connection.scalar(sa.select(sa.func.count()).select_from(purges))
    if overdue:
        raise _Fault(f"{overdue:,} overdue: see `twincore requests list`")
    return f"none overdue, {owed:,} purges owed"


def _disk(store: Store) -> str:
    free = shutil.disk_usage(store.settings.data).free
    ledger = (store.settings.data / "ledger.db").stat().st_size
    if free < max(_LEAST_FREE_BYTES, 2 * ledger):
        raise _Fault(f"{free / 1e9:.1f} GB free; keep 1 GB, and twice the ledger for its vacuum")
    return f"{free / 1e9:,.0f} GB free"


def _role(store: Store) -> str:
    with store.ledger.read() as connection:
        if connection.scalar(_CAN_REWRITE):
            raise _Fault("the application's role can rewrite headers: give it only `init`'s grants")
    return "the application's role cannot update or delete a header"


def _durability(store: Store) -> str:
    database: Database
    for database in (store.ledger, store.keys.database):
        with database.read() as connection:
            if connection.exec_driver_sql("SHOW fsync").scalar() != "on":
                raise _Fault(f"the {database.name} database has fsync off, so a crash loses writes")
    return "both databases sync their commits"


def _core(name: str, store: ServerStore) -> str:
    model = (store.mark("embedder") or {}).get("model")
    with closing(open_core(store, name, load_encoder(model).dimension)) as core:
        core.ping()
    if store.mark(behind_mark(name)) is not None:
        raise _Fault("it answers, and waits for a worker to replay what it lacks")
    return "it answers"


def _workers(store: Store) -> str:
    if not queue.broker_answers(store.settings):
        raise _Fault("the broker does not answer, so expiry, replay and checkpoints wait")
    if not (count := queue.count_workers(store.settings)):
        raise _Fault("none answers: start `twincore worker` and `twincore beat`")
    return f"{count} answering"
