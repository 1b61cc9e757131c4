"""How the ledger scales: python benchmarks/ledger.py [--small N] [--large N] [--keep DIR]

Builds two ledgers and prints Markdown tables. Times are CPU time with a warm file cache.
Exits 1 if a target is missed. Linux only, for the memory figures. A million entries take 1.3 GB,
and twice that while they are built.
"""

import argparse
import hashlib
import multiprocessing
import random
import re
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import sqlalchemy as sa

from twincore_audit import Draft, Ledger, SealKey, Signer, create_v1
from twincore_audit._packing import unpack

START = datetime(2026, 1, 1, tzinfo=UTC)
SIGNER = Signer.from_seed("benchmark.test/ledger", bytes(32))
KEY = SealKey(bytes(32))
TABLE = "0" * 64
LOGS = ("operation", "semantic", "compliance")
BODIES = (
    {"purpose": "support", "outcome": "stored"},
    {"text": "<PERSON_1> moved the review to Friday and asked for the notes. " * 2, "hash": TABLE},
    {"verdict": "masked", "guard": "1", "masked": {"PERSON": 1}, "retention_days": 90},
)
WRITES_PER_COMMIT = 4
TRAIL_WRITES = 100
BASELINE = "Only reading and hashing the headers"
CHAIN = "Chain, tree and the head's signature"
FULL = "Also every signature, column, index and body"


def ident(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def connect(path):
    engine = sa.create_engine(f"sqlite:///{path}")
    conn = engine.connect()
    conn.exec_driver_sql("PRAGMA journal_mode=WAL")
    return conn, Ledger([(SIGNER.verifier, 0)], SIGNER)


def write_drafts(number, user, tenant):
    fields = {"subject": ident("user", user), "memory": ident("memory", number), "key": KEY}
    who = (ident("tenant", tenant), ident("actor", tenant, number % 5))
    return [
        Draft(log, "write", *who, TABLE, core="user", rule="user-write", body=body, **fields)
        for log, body in zip(LOGS, BODIES, strict=True)
    ]


def build(path, size):
    """Ten tenants, about 300 entries a user in random order, and a tenth of the users erased."""
    conn, ledger = connect(path)
    conn.exec_driver_sql("PRAGMA synchronous=OFF")
    conn.exec_driver_sql("PRAGMA cache_size=-500000")
    create_v1(conn)
    rng, users = random.Random(0), size // 300
    erased = range(0, users, 10)
    writes = (size - len(erased)) // 3
    # The measured user has the same number of entries at every size, spread over the whole file.
    trail = set(rng.sample(range(writes), TRAIL_WRITES))
    for first in range(0, writes, WRITES_PER_COMMIT):
        appender = ledger.appender(conn, START + timedelta(seconds=first * 3))
        for number in range(first, min(first + WRITES_PER_COMMIT, writes)):
            user = "measured" if number in trail else rng.randrange(users)
            for draft in write_drafts(number, user, 0 if number in trail else user // 10 % 10):
                appender.append(draft)
        appender.finish()
    appender = ledger.appender(conn, START + timedelta(seconds=size))
    for user in erased:
        subject, who = ident("user", user), (ident("tenant", user // 10 % 10), ident("officer"))
        ledger.destroy_subject_bodies(conn, subject, size)
        appender.append(Draft(LOGS[0], "erase", *who, TABLE, subject=subject, ref=ident(user)))
    while appender.size < size:
        appender.append(Draft(LOGS[0], "recall", ident("tenant", 0), ident("officer"), TABLE))
    appender.finish()
    conn.commit()
    conn.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    conn.close()
    conn.engine.dispose()


def cpu(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def lookups(path, size):
    conn, ledger = connect(path)
    rng, user = random.Random(1), ident("user", "measured")
    middle = START + timedelta(seconds=size // 2)

    def search(**filters):
        return lambda: ledger.search(conn, limit=30, **filters)

    def trail():
        found = ledger.search(conn, tenant=ident("tenant", 0), subject=user, limit=1000)
        assert len([entry.body(KEY) for entry in found]) == 3 * TRAIL_WRITES

    def bundle():
        found = ledger.search(conn, subject=user, limit=1000)
        ledger.bundle(conn, found, lambda header: KEY, {"subject": user})

    def append():
        appender = ledger.appender(conn, middle)
        for draft in write_drafts(rng.random(), "new", 0):
            appender.append(draft)
        appender.finish()

    return {
        "A user's trail (300 entries, opened)": trail,
        "Inclusion proof": lambda: ledger.inclusion(conn, rng.randrange(size), size),
        "Consistency proof": lambda: ledger.consistency(conn, rng.randrange(1, size), size),
        "A user's bundle (300 entries and paths)": bundle,
        "Search by memory": search(memory=ident("memory", 7)),
        "Search by ref": search(ref=ident(10)),
        "Search by tenant": search(tenant=ident("tenant", 1)),
        "Search by a rare actor": search(actor=ident("officer")),
        "Search by a rare action": search(action="erase"),
        "Search by log": search(log="semantic", newest_first=True),
        "Search by time": search(since=middle, until=middle + timedelta(hours=1)),
        "Search by common values that never meet": search(
            tenant=ident("tenant", 1), actor=ident("actor", 2, 0), log="semantic"
        ),
        # Last, and never committed, so the files stay as they were built.
        "Append and sign three entries (no fsync)": append,
    }


def compare_lookups(paths):
    small, large = (lookups(path, size) for size, path in paths.items())
    for name in small:
        # Alternating the sizes gives both the same share of the machine's noise.
        pairs = [(cpu(small[name]), cpu(large[name])) for _ in range(101)]
        yield name, *(1000 * statistics.median(times) for times in zip(*pairs, strict=True))


def passes(path):
    conn, ledger = connect(path)

    def read_and_hash():
        # On the bare driver, so that SQLAlchemy's cost counts against verification alone.
        for (leaf,) in conn.connection.driver_connection.execute("SELECT leaf FROM entries"):
            hashlib.sha256(unpack(leaf)).digest()

    return {
        BASELINE: read_and_hash,
        CHAIN: lambda: ledger.verify(conn, key_for=None),
        FULL: lambda: ledger.verify(conn, key_for=lambda header: KEY),
    }


def alone(path, name):
    """Runs in a process of its own. Returns CPU seconds and peak resident megabytes."""
    seconds = cpu(passes(path)[name])
    # Not getrusage, whose peak is inherited from the process that built the ledger.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return seconds, int(peak[1]) / 1024


def report(paths):
    small, large = paths
    missed = []
    print(f"| Median, ms | {small:,} entries | {large:,} entries | Ratio |\n|---|---|---|---|")
    for name, before, after in compare_lookups(paths):
        print(f"| {name} | {before:.2f} | {after:.2f} | {after / before:.2f} |", flush=True)
        if re.search("trail|proof", name) and after > 2 * before:
            missed.append(name)

    print(f"\n| Whole pass | {small:,} entries | {large:,} entries |\n|---|---|---|")
    for name in (BASELINE, CHAIN, FULL):
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            runs = [pool.apply(alone, (path, name)) for path in paths.values()]
        cells = " | ".join(f"{spent:.2f} s, {peak:.0f} MB" for spent, peak in runs)
        print(f"| {name} | {cells} |", flush=True)
        if runs[1][1] > runs[0][1] + 10:
            missed.append(f"constant memory ({name})")

    work = passes(paths[large])
    ratios = sorted(cpu(work[CHAIN]) / cpu(work[BASELINE]) for _ in range(5))
    ratio = statistics.median(ratios)
    print(
        f"\nChain, tree and signature cost {ratio:.1f} times reading and hashing"
        f" (five alternating pairs: {ratios[0]:.1f} to {ratios[-1]:.1f})."
    )
    print(f"The file takes {paths[large].stat().st_size / large:,.0f} bytes an entry.")
    return [*missed, "verification cost"] if ratio > 5 else missed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", type=int, default=10_000)
    parser.add_argument("--large", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, help="build the ledgers here, and reuse them")
    options = parser.parse_args()
    if not 1000 <= options.small < options.large:
        parser.error("sizes must satisfy 1000 <= small < large")
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        paths = {size: folder / f"ledger-{size}.db" for size in (options.small, options.large)}
        for size, path in paths.items():
            if not path.exists():
                print(f"Building {size:,} entries", file=sys.stderr)
                unfinished = path.with_suffix(".partial")
                for leftover in folder.glob(f"{unfinished.name}*"):
                    leftover.unlink()
                build(unfinished, size)
                unfinished.rename(path)
        missed = report(paths)
    if missed:
        sys.exit(f"Missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
