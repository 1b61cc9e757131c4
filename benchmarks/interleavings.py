"""Race operations and fail their storage steps many times, and check each run against a model.

python benchmarks/interleavings.py [--runs 10000] [--seed 0] [--mode embedded] [--workers 2]
"""

import argparse
import hashlib
import itertools
import logging
import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.interleaving import plans
from support.interleaving.operations import ALSO_FAULTED, FAULTED, OPERATIONS
from support.interleaving.runs import Bench

PROBLEMS = ("lost", "revived", "unclean", "wrong")
# Of all runs, at most this share are faults, and as many stop one operation at a boundary.
SHARE = 0.2
MEMORY = Path("/dev/shm")


def chosen_runs(bench: Bench, options: argparse.Namespace, worker: int):
    """This worker's share. Every worker draws the same lists, and takes its own part of them."""
    chance, most = random.Random(options.seed), int(options.runs * SHARE)
    faults = [
        plan
        for name in (*FAULTED, *ALSO_FAULTED)
        for plan, step in plans.faults(bench, name)
        # Any other step leaves what the next durable one would, if that failed before its effect.
        if step.durable or not (plan.after or plan.crash)
    ]
    points = (*plans.BOUNDARIES, "ledger.write")
    stops = list(plans.at_boundaries(bench, options.seed, OPERATIONS, points))
    listed = [
        plan for some in (faults, stops) for plan in chance.sample(some, min(most, len(some)))
    ]
    return itertools.islice(
        itertools.chain(listed, plans.at_random(options.seed)), worker, None, options.workers
    )


def work(options: argparse.Namespace, worker: int) -> tuple[Counter[str], set[bytes]]:
    logging.disable(logging.WARNING)  # each injected fault is logged
    counts, schedules = Counter(), set()
    wanted = len(range(worker, options.runs, options.workers))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=options.folder)))
        cluster = None
        if options.mode == "server":
            from support.cluster import Cluster

            cluster = stack.enter_context(Cluster(folder))
        bench = stack.enter_context(Bench(folder, cluster, lifetime=40, restore_every=10))
        chosen = chosen_runs(bench, options, worker)
        while (done := counts["interleavings"] + counts["faults"]) < wanted:
            if done and done % 500 == 0:
                print(f"worker {worker}: {done:,} runs", file=sys.stderr, flush=True)
            bench.check_every = 1 if done == wanted - 1 else options.check_every
            if isinstance(plan := next(chosen), plans.Fault):
                run = bench.fail(plan)
                counts["faults"] += run.struck
            else:
                run = bench.race(plan)
                counts["interleavings"] += 1
                schedule = repr((plan.operations, plan.known, run.steps))
                schedules.add(hashlib.sha256(schedule.encode()).digest())
            if run.problems:
                counts.update({problem.kind for problem in run.problems})
                print(run, file=sys.stderr, flush=True)
    return counts, schedules


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--mode", choices=("embedded", "server"), default="embedded")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument(
        "--check-every",
        type=int,
        default=40,
        help="runs between one verify and fsck and the next, which cover all runs so far",
    )
    parser.add_argument("--folder", type=Path, default=MEMORY if MEMORY.is_dir() else None)
    options, started = parser.parse_args(), time.monotonic()
    with ProcessPoolExecutor(options.workers, multiprocessing.get_context("spawn")) as pool:
        results = list(pool.map(partial(work, options), range(options.workers)))
    counts = sum((counts for counts, _ in results), Counter())
    rows = {
        "runs": counts["interleavings"] + counts["faults"],
        "interleavings": counts["interleavings"],
        "distinct schedules": len(set().union(*(schedules for _, schedules in results))),
        "injected faults": counts["faults"],
        **{kind: counts[kind] for kind in PROBLEMS},
        "seconds": round(time.monotonic() - started),
    }
    for name, value in rows.items():
        print(f"{name:<20}{value:>8,}")
    return int(any(counts[kind] for kind in PROBLEMS))


if __name__ == "__main__":
    sys.exit(main())
