"""The ceiling of the single chain on PostgreSQL, and what a write and a read take on disk.

python benchmarks/chain.py [--seconds 10]

Each process commits copies of one real, masked write, so no model runs and no core is asked.
"""

import argparse
import multiprocessing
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

from support.cluster import Cluster
from support.deployment import Deployment

from twincore.clock import system_clock
from twincore.operations.audit.verify import verify
from twincore.operations.memory import read
from twincore.storage.commit import Commit
from twincore.storage.owner import new_id

TURN = "I spoke to Mia Chen about the trip, and she would rather take the early train on Friday."
SHAPES = ((1, 1), (1, 16), (2, 16), (4, 16))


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

        def work(commit: Any) -> None:
            if kind == "writes":
                commit.put(caller, replace(version, new_id=new_id()))
            else:
                reading.log(commit, *logged)

        def until(deadline: float) -> int:
            done = 0
            while time.monotonic() < deadline:
                service.record(work)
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    main(parser.parse_args().seconds)
