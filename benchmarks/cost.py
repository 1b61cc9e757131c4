"""CPU time of a write, a batch, a recall, a start and the guard, against an earlier release.

    python benchmarks/cost.py DATA/recall [--against COMMIT]

Each side runs in a process of its own, and they take turns in short steps, so that they meet the
same machine. Every thread counts. Exits 1 if a target is missed.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import workload

SIDE = [sys.executable, str(Path(__file__).with_name("cost_side.py"))]
TARGETS = {"write": 0.6, "batch": 0.5, "recall": 0.6, "start": 0.6, "guard": 1}
NAMES = {
    "write": "A write",
    "batch": "A write in a batch of 100",
    "recall": "A recall",
    "start": "A start, with one write and one recall",
    "guard": "The guard, a message",
}
STEP, STARTS = 20, 2


class Side:
    """One tree's code, with a deployment of its own."""

    def __init__(self, tree: Path, folder: Path) -> None:
        data = workload.settings_in(folder)
        paths = workload.python_path(tree)
        self._command, self._env = [*SIDE, str(data)], os.environ | {"PYTHONPATH": paths}
        # Or the side with no compiled files yet would compile at every start.
        self._env.pop("PYTHONDONTWRITEBYTECODE", None)
        self.seconds, self.calls = Counter[str](), Counter[str]()

    def open(self) -> "subprocess.Popen[str]":
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            self._command, stdin=pipe, stdout=pipe, env=self._env, text=True
        )
        return self._process

    def run(self, job: str, items: list[Any], *, counts: bool) -> None:
        assert self._process.stdin and self._process.stdout
        print(json.dumps([job, items]), file=self._process.stdin, flush=True)
        seconds = float(self._process.stdout.readline() or sys.exit("A side failed."))
        if counts:
            self.seconds[job] += seconds
            self.calls[job] += len(items)

    def start(self, write: dict[str, Any], query: str) -> None:
        """A whole process, from the interpreter's start to its exit."""
        jobs = f"{json.dumps(['write', [write]])}\n{json.dumps(['recall', [query]])}\n"
        before = _children()
        subprocess.run(
            self._command, input=jobs, stdout=subprocess.PIPE, env=self._env, text=True, check=True
        )
        self.seconds["start"] += _children() - before
        self.calls["start"] += 1

    def milliseconds(self, job: str) -> float:
        return 1000 * self.seconds[job] / self.calls[job]


def _children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(sides: list[Side], history: workload.History) -> None:
    writes, queries = history.writes("reader"), history.queries()

    def in_turns(job: str, items: list[Any], step: int = STEP, *, counts: bool = True) -> None:
        for at in range(0, len(items), step):
            for side in sides[:: -1 if at // step % 2 else 1]:
                side.run(job, items[at : at + step], counts=counts)

    with ExitStack() as stack:
        for side in sides:
            stack.enter_context(side.open())
        in_turns("write", writes[:40], counts=False)
        in_turns("settle", [None], counts=False)
        in_turns("write", writes[40:280])
        in_turns("batch", writes[280:480], 100)
        in_turns("recall", queries[:20], counts=False)
        in_turns("recall", queries[20:140])
        in_turns("guard", writes[:20], counts=False)
        in_turns("guard", writes[20:180])
    for _ in range(STARTS):
        for side in sides:
            side.start(writes[0], queries[0])


def main() -> None:
    parser = workload.arguments(__doc__)
    parser.add_argument("--against", default="e076df0", help="the release's commit")
    parser.add_argument("--history", default="locomo-4", help="a file of 480 turns or more")
    options = parser.parse_args()
    history = workload.histories(options.data, options.history)[0]
    with tempfile.TemporaryDirectory() as scratch, workload.release(options.against) as release:
        now, then = Side(workload.ROOT, Path(scratch, "now")), Side(release, Path(scratch, "then"))
        measure([now, then], history)
    table = workload.Table("CPU time", "Now", options.against, "Ratio", "Target")
    for job, target in TARGETS.items():
        ours, theirs = now.milliseconds(job), then.milliseconds(job)
        cells = f"{ours:.1f} ms", f"{theirs:.1f} ms", f"{ours / theirs:.2f}", f"at most {target}"
        table.row(NAMES[job], *cells, met=ours <= target * theirs)
    table.finish()


if __name__ == "__main__":
    main()
