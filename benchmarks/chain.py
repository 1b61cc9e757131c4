"""The ceiling of the single chain on PostgreSQL, against an earlier release, and bytes on disk.

    python benchmarks/chain.py [--seconds 5] [--rounds 2] [--against COMMIT]

Each process commits copies of one real, masked write, so no model runs and no core is asked. The
release runs its own copy of this benchmark, with the same shapes, in turns with this tree's. Each
figure is the best of the rounds. Exits 1 if a target is missed.
"""

import argparse
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import workload
from support.cluster import Cluster
from support.deployment import Deployment

from twincore.clock import system_clock
from twincore.operations.audit.verify import verify
from twincore.operations.memory import read
from twincore.storage.commit import Commit, needs_of
from twincore.storage.owner import new_id

TURN = "I spoke to Mia Chen about the trip, and she would rather take the early train on Friday."
SHAPES = ((1, 1), (1, 16), (4, 16), (1, 64), (1, 256), (2, 128))
TARGETS = {"writes": 5, "reads": 3}
MOST_BYTES = 4000


def load(folder: Path, server: Any, kind: str, threads: int, seconds: float, start: Any) -> int:
    with closing(Deployment(folder, system_clock, server=server)) as site:
        user, service = new_id(), site.service
        with mock.patch.object(Commit, "put", autospec=True, side_effect=Commit.put) as write:
            for _ in range(5):
                site.memory.remember(TURN + new_id()[:4], user_id=user)
        with mock.patch.object(read.Reading, "log", autospec=True) as log:
            site.memory.recall("the trip", user_id=user)
        _, caller, version = write.call_args.args
        reading, _, *logged = log.call_args.args

        needs = needs_of(caller, [version]) if kind == "writes" else reading.needs(logged[1])

        def work(commit: Any) -> None:
            if kind == "writes":
                commit.put(caller, replace(version, new_id=new_id()))
            else:
                reading.log(commit, *logged)

        def until(deadline: float) -> int:
            done = 0
            while time.monotonic() < deadline:
                service.record(work, needs)
                done += 1
            return done

        start.wait()
        with ThreadPoolExecutor(threads) as pool:
            return sum(pool.map(until, [time.monotonic() + seconds] * threads))


def main(seconds: float) -> None:
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as name,
        Cluster(Path(name)) as cluster,
        context.Manager() as shared,
        context.Pool(max(processes for processes, _ in SHAPES)) as pool,
    ):
        print("| Processes × threads | Kind | A second |\n|---|---|---|")
        for kind in ("writes", "reads"):
            folder, server, total = Path(name) / kind, cluster.new_server(), 0
            size = f"SELECT pg_database_size('{server.ledger_url.rpartition('/')[2]}')"
            with closing(Deployment(folder, system_clock, server=server)) as site:
                ((before,),) = cluster.postgres.sql(size)
                for processes, threads in SHAPES:
                    job = (folder, server, kind, threads, seconds, shared.Barrier(processes))
                    done = sum(pool.starmap(load, [job] * processes, chunksize=1))
                    total += done
                    print(f"| {processes} × {threads} | {kind} | {done / seconds:,.0f} |")
                ((after,),) = cluster.postgres.sql(size)
                entries = verify(site.store).entries
            print(f"{kind}: {(after - before) / total:,.0f} bytes each; {entries:,} entries verify")


def run(tree: Path, seconds: float) -> dict[tuple[str, str], int]:
    """What `main` prints in that tree, by kind and by shape or `bytes`."""
    script = f"import chain; chain.SHAPES = {SHAPES}; chain.main({seconds})"
    env = os.environ | {"PYTHONPATH": workload.python_path(tree)}
    said = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tree / "benchmarks", env=env, text=True
    ).replace(",", "")
    rates = re.findall(r"\| (\d+ × \d+) \| (\w+) \| (\d+)", said)
    sizes = [("bytes", *found) for found in re.findall(r"(\w+): (\d+) bytes", said)]
    return {(kind, shape): int(number) for shape, kind, number in rates + sizes}


def compare(against: str, seconds: float, rounds: int) -> None:
    with workload.release(against) as release:
        runs = [[run(tree, seconds) for tree in (workload.ROOT, release)] for _ in range(rounds)]
    now, then = (
        {key: max(one[key] for one in side) for key in side[0]} for side in zip(*runs, strict=True)
    )
    table = workload.Table("Kind", "Processes × threads", "Now", against, "Ratio")
    for kind, target in TARGETS.items():
        shapes = [key for key in now if key[0] == kind and key[1] != "bytes"]
        rows = [(key[1], now[key], then[key], True) for key in shapes]
        ours, theirs = (max(side[key] for key in shapes) for side in (now, then))
        rows.append(("Ceiling, a second", ours, theirs, ours >= target * theirs))
        ours, theirs = now[kind, "bytes"], then[kind, "bytes"]
        rows.append(("Bytes each", ours, theirs, ours <= MOST_BYTES))
        for name, ours, theirs, met in rows:
            table.row(kind, name, f"{ours:,}", f"{theirs:,}", f"{ours / theirs:.2f}", met=met)
    table.finish()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--against", default="e076df0", help="the release's commit")
    compare(**vars(parser.parse_args()))
