"""Check what a deployment depends on, and say what to do about each fault. It changes nothing."""

import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

from twincore.clock import system_clock
from twincore.engine.index import open_embedder
from twincore.engine.indexer import EMBEDDER
from twincore.engine.server_indexer import behind_property, open_core
from twincore.engine.upstream import Upstream
from twincore.errors import SetupError, TwincoreError
from twincore.operations.admin import freshness
from twincore.operations.audit import witnesses
from twincore.operations.jobs import clock_watch, publishing, queue
from twincore.settings import Settings
from twincore.storage import writable
from twincore.storage.cores.contract import CoreError
from twincore.storage.directory import CORES, awaits_upgrade
from twincore.storage.postgres import Postgres
from twincore.storage.server_store import RESTORING, ServerStore, open_to_read
from twincore.storage.store import Store
from twincore.storage.tables import purges, register
from twincore_audit import AuditError, Witness

_LEAST_FREE_BYTES = 2**30
_TRY_NOW = "`twincore audit checkpoint --publish` tries again now"
_UPGRADE = (
    "an earlier release's, so some checks are left out. The next start upgrades it for good: "
    "first back it up with that release"
)


@dataclass(frozen=True)
class Finding:
    check: str
    ok: bool
    detail: str


def examine(settings: Settings) -> Iterator[Finding]:
    try:
        store = open_to_read(settings)
    except TwincoreError as error:
        yield Finding("databases", False, str(error))
        return
    with closing(store):
        yield Finding("databases", True, f"deployment {store.manifest.deployment}")
        checks = _checks(store)
        if not settings.server and awaits_upgrade(settings.data):
            yield Finding("format", True, _UPGRADE)
            checks = {name: checks[name] for name in ("master key", "ledger", "disk")}
        for name, check in [*checks.items(), *_witness_checks(settings)]:
            try:
                yield Finding(name, True, check(store))
            except (TwincoreError, AuditError, CoreError) as error:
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
    if store.settings.upstream_url:
        checks["gateway"] = _gateway
    if not isinstance(store, ServerStore):
        return {**checks, "disk": _disk}
    cores = {f"{name} core": partial(_core, name) for name in CORES}
    return {**checks, "role": _role, "durability": _durability, **cores, "workers": _workers}


def _witness_checks(settings: Settings) -> Iterator[tuple[str, Callable[..., str]]]:
    if settings.witnesses:
        yield "witnesses", _witnesses
        with suppress(SetupError):  # that check has reported it
            for witness in witnesses.configured(settings):
                yield f"witness {witness.key.name}", partial(_witness, witness)


def _master_key(store: Store) -> str:
    path = store.keys.key_file
    if stat.S_IMODE(path.stat().st_mode) & 0o007 and not store.settings.server:
        raise SetupError(f"every user of this machine can read {path}: chmod 600 it")
    if retired := store.keys.retired_file():
        raise SetupError(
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
    count, torn = len(store.journal.read()), store.journal.torn
    freshness.check(store)
    if store.journal.epoch in torn:
        raise SetupError("it has a torn tail, as a crash leaves: start Twincore, which mends it")
    others = "; another epoch's torn tail is ignored" if torn else ""
    return f"{count:,} choices verify, and it can be written{others}"


def _head(store: Store) -> str:
    if store.get(RESTORING):
        raise SetupError("a restore was cut short: finish it with `twincore restore`")
    if warning := store.ledger.query(clock_watch.behind_warning, store, system_clock()):
        raise SetupError(warning)
    return f"the head is signed at {store.size():,} entries; `audit verify` checks them all"


def _embedder(store: Store) -> str:
    stored = store.get(EMBEDDER)
    with closing(open_embedder(store, store.settings.embedder, stored)) as embedder:
        if stored and stored != embedder.identity:
            raise SetupError(f"the cores were filled by {stored.model}: run `twincore reindex`")
        embedder.embed(["Does it answer?"])
    advice = "" if embedder.identity.structured else "; `twincore reindex` would upgrade the cores"
    return embedder.identity.model + advice


def _gateway(store: Store) -> str:
    settings = store.settings
    url, key = settings.upstream_url or "", settings.upstream_key
    upstream = Upstream("TWINCORE_UPSTREAM_URL", url, key, settings.upstream_timeout_seconds)
    return (
        f"it sends to {upstream.name}, {'with a' if key else 'with no'} key; nothing was sent now"
    )


def _checkpoints(store: Store) -> str:
    if failed := store.get(publishing.SETBACK):
        raise SetupError(f"{failed.cause} {_TRY_NOW}")
    last = store.get(publishing.PUBLISHED)
    place = (
        "" if store.settings.checkpoints else "; TWINCORE_CHECKPOINTS can send them off this host"
    )
    if last is None:
        return f"none published yet{place}"
    return f"last published {_ago(last.time)}{place}"


def _witnesses(store: Store) -> str:
    if not (listed := witnesses.configured(store.settings)):
        raise SetupError(f"{store.settings.witnesses} lists none")
    return f"{len(listed)} listed; each must know the key {store.verifier_keys[-1][0]}"


def _witness(witness: Witness, store: Store) -> str:
    standing = store.ledger.query(witnesses.standing, witness.key, store.origin)
    if standing.fork:
        raise SetupError(
            f"{standing.fork}. Keep a copy of the data as it is, and check it against the "
            "published checkpoints with `twincore audit verify --checkpoint`"
        )
    if standing.setback:
        raise SetupError(f"{standing.setback.cause}. {_TRY_NOW}")
    if not standing.size:
        return "not asked yet; nothing was sent now"
    return f"cosigned {standing.size:,} entries {_ago(standing.time)}"


def _ago(then: float) -> str:
    minutes = round((time.time() - then) / 60)
    return f"{minutes:,} minute{'' if minutes == 1 else 's'} ago"


def _requests(store: Store) -> str:
    overdue = store.ledger.query(register.count_overdue, time.time())
    if overdue:
        raise SetupError(f"{overdue:,} overdue: see `twincore requests list`")
    return f"none overdue, {store.ledger.query(purges.count):,} purges owed"


def _disk(store: Store) -> str:
    free = shutil.disk_usage(store.settings.data).free
    ledger = (store.settings.data / "ledger.db").stat().st_size
    if free < max(_LEAST_FREE_BYTES, 2 * ledger):
        raise SetupError(
            f"{free / 1e9:.1f} GB free; keep 1 GB, and twice the ledger for its vacuum"
        )
    return f"{free / 1e9:,.0f} GB free"


def _role(store: ServerStore) -> str:
    if store.ledger.can_rewrite_entries():
        raise SetupError("the application's role can rewrite headers: give it only `init`'s grants")
    return "the application's role cannot update or delete a header"


def _durability(store: ServerStore) -> str:
    for database in (store.ledger, store.keys.database):
        if isinstance(database, Postgres) and not database.syncs_commits():
            raise SetupError(f"the {database.name} database has fsync off, so a crash loses writes")
    return "both databases sync their commits"


def _core(name: str, store: ServerStore) -> str:
    stored = store.get(EMBEDDER)
    embedder = open_embedder(store, stored.model if stored else store.settings.embedder, stored)
    with closing(open_core(store, name, embedder.dimension)) as core:
        core.ping()
    if store.get(behind_property(name)) is not None:
        raise SetupError("it answers, and waits for a worker to replay what it lacks")
    return "it answers"


def _workers(store: Store) -> str:
    if not queue.broker_answers(store.settings):
        raise SetupError("the broker does not answer, so expiry, replay and checkpoints wait")
    if not (count := queue.count_workers(store.settings)):
        raise SetupError("none answers: start `twincore worker` and `twincore beat`")
    return f"{count} answering"
