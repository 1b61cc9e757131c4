"""How long a search by a value takes among 100,000 users, against 1,000.

    python benchmarks/search_by_value.py

No model runs. Each user's key, sealed values, index rows and catalogue rows are inserted in bulk,
so the ledger has no entries for their memories. Exits 1 if the target is missed.
"""

import argparse
import random
import secrets
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import astuple
from pathlib import Path
from typing import Any

from twincore import Twincore
from twincore.interfaces.client.local import Local
from twincore.operations.runtime import Runtime
from twincore.settings import Settings
from twincore.storage import indexing
from twincore.storage.database import chunks
from twincore.storage.keystore import _context
from twincore.storage.owner import Owner, new_id
from twincore.storage.store import Store
from twincore.storage.tables import catalogue, schema, value_index
from twincore_guard import VaultValue

FEW, MANY = 1000, 100_000
SEARCHES = 300
TARGET = 2


def values_of(user: int) -> list[VaultValue]:
    """An address of their own, and a phone number that they share with one other user."""
    number = f"{user // 2:07}"
    return [
        VaultValue(1, "EMAIL_ADDRESS", 1, f"user{user}@example.com"),
        VaultValue(2, "PHONE_NUMBER", 1, f"415-{number[:3]}-{number[3:]}"),
    ]


def rows_of(store: Store, tenant: Owner, users: list[int]) -> dict[Any, list[dict[str, Any]]]:
    keys, rows = store.keys, defaultdict(list)
    for user in users:
        owner, memory = Owner(new_id(), tenant.id, secrets.token_bytes(32)), new_id()
        whose, values = {"subject": owner.id}, values_of(user)
        row = {"id": owner.id, "tenant": tenant.id, "lookup": keys.lookup(tenant.id, f"u{user}")}
        sealed = {"wrapped": keys._masters[0].seal(owner.secret, _context(row))}
        sealed["user_id"] = owner.seal(f"u{user}", "user id")
        rows[schema.subjects].append({**row, **sealed, "swept": True, "searchable": True})
        for one in values:
            value = owner.seal(astuple(one), f"value {one.id}")
            rows[schema.vault].append({**whose, "id": one.id, "sealed": value})
            rows[schema.value_uses].append({"owner": owner.id, "memory": memory, "value": one.id})
        for hashed, id in value_index.rows_for(tenant, values):
            rows[schema.value_index].append({**whose, "hash": hashed, "value": id})
        free = {"restricted": False, "awaits_erasure": False, "withdrawn": []}
        rows[schema.standings].append({**whose, "tenant": tenant.id, **free})
        row_of_memory = catalogue.row_of(memory, tenant.id, owner.id, "user", user)
        rows[schema.memories].append(row_of_memory._asdict())
    return rows


def fill(runtime: Runtime, users: int) -> None:
    store = runtime.service.store
    for some in chunks(range(users), 20_000):
        for table, rows in rows_of(store, store.keys.tenant(runtime.service.home), some).items():
            database = store.keys.database if table.metadata is schema.keys else store.ledger
            with database.write() as connection:
                connection.execute(table.insert(), rows)


def search(memory: Twincore, user: int, by_phone: bool) -> tuple[float, float]:
    """The time that passed, and this thread's share of it."""
    value = f"+1 415 {user // 2:07}" if by_phone else f"User{user}@Example.com"
    start, own = time.perf_counter(), time.thread_time()
    found = memory.search_subjects(value)
    spent = time.perf_counter() - start, time.thread_time() - own
    if {one.user_id for one in found} != {f"u{user}", f"u{user ^ by_phone}"}:
        sys.exit("A search found the wrong users.")
    return spent


def seconds_to_index(store: Store) -> float:
    """As after an upgrade from a release that had no index."""
    with store.keys.database.write() as connection:
        connection.execute(schema.value_index.delete())
        connection.execute(schema.subjects.update().values(searchable=None))
    start = time.thread_time()
    indexing.catch_up(store.keys)
    return time.thread_time() - start


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    draw, times = random.Random(0), defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        runtimes = {}
        for users in (FEW, MANY):
            folder = Path(scratch, str(users))
            settings = Settings(folder / "data", folder / "keys" / "master.key")
            runtimes[users] = stack.enter_context(Runtime(settings))
            fill(runtimes[users], users)
        upgrade = seconds_to_index(runtimes[FEW].service.store)
        memories = {users: Twincore(Local(runtime)) for users, runtime in runtimes.items()}
        for turn in range(SEARCHES):
            for users, memory in memories.items():
                times[users].append(search(memory, draw.randrange(users), bool(turn % 2)))
    ratios = []
    for part, name in enumerate(("Median search", "Its CPU time")):
        few, many = (statistics.median(one[part] for one in times[n]) for n in (FEW, MANY))
        ratios.append(many / few)
        print(f"{name}: {many * 1000:.1f} ms against {few * 1000:.1f} ms, ratio {many / few:.2f}")
    print(f"Indexing {FEW:,} users after an upgrade: {upgrade:.1f} s of CPU")
    return int(max(ratios) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
