"""What the recall and speed benchmarks share: the histories, a deployment, and a results table."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from twincore import Twincore

ROOT = Path(__file__).parent.parent
BATCH = 200


@dataclass(frozen=True)
class History:
    """One user's turns and questions. docs/benchmarks.md gives the format."""

    name: str
    turns: list[dict[str, Any]]
    questions: list[dict[str, Any]]

    def writes(self, user: str) -> list[dict[str, Any]]:
        return [
            {
                "text": turn["text"],
                "user_id": user,
                "speaker": turn["speaker"],
                "session_id": str(turn["session"]),
                "occurred_at": turn["time"],
            }
            for turn in self.turns
        ]

    def queries(self) -> list[str]:
        return [question["question"] for question in self.questions]


def histories(folder: Path, pattern: str = "*") -> list[History]:
    paths = sorted(folder.glob(f"{pattern}.json"))
    if not paths:
        sys.exit(f"{folder} holds no {pattern}.json")
    read = ((path.stem, json.loads(path.read_bytes())) for path in paths)
    return [History(name, data["turns"], data["questions"]) for name, data in read]


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of recall sets")
    return parser


def settings_in(folder: Path) -> Path:
    """Default settings, with the data and the master key in `folder`. Gives the data directory."""
    for name in list(os.environ):
        if name.startswith("TWINCORE_") and name != "TWINCORE_MODELS":
            del os.environ[name]
    os.environ["TWINCORE_MASTER_KEY_FILE"] = str(folder.absolute() / "keys" / "master.key")
    return folder / "data"


def store(memory: Twincore, writes: Sequence[dict[str, Any]]) -> list[str | None]:
    batches = (writes[start : start + BATCH] for start in range(0, len(writes), BATCH))
    written = [one for batch in batches for one in memory.remember_many(batch)]
    if not all(one.indexed for one in written):
        sys.exit("A write was not indexed.")
    return [one.id for one in written]


def recall(memory: Twincore, query: str, user: str, limit: int = 10) -> list[str]:
    """A partial or empty answer would be quick, so it ends the run."""
    answer = memory.recall(query, user_id=user, limit=limit)
    if answer.degraded or not answer.items:
        sys.exit("A recall was degraded or empty.")
    return [hit.id for hit in answer.items]


@contextmanager
def served(folder: Path, **settings: str) -> Iterator[tuple[str, str, int]]:
    """`twincore serve` on loopback. Gives its URL, a key that writes and recalls, and its pid."""
    command = [str(Path(sys.executable).with_name("twincore")), "--data", str(settings_in(folder))]
    serve = [*command, "serve", "--port", "0", "--json"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, env=os.environ | settings) as server:
        try:
            assert server.stdout
            url = json.loads(server.stdout.readline() or sys.exit("The server failed."))["url"]
            create = ["keys", "create", "benchmark", "--role", "agent", "--role", "curator"]
            key = json.loads(subprocess.check_output([*command, *create, "--json"]))["key"]
            yield url, key, server.pid
        finally:
            server.terminate()


@contextmanager
def release(commit: str) -> Iterator[Path]:
    """A copy of the project as it was at that commit."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
        yield Path(folder)


def python_path(tree: Path) -> str:
    packages = ("platform", "privacy_guard", "routing_rules", "audit", "encoders")
    return os.pathsep.join(str(tree / package) for package in packages)


def seconds(work: Callable[..., object], *given: Any, **named: Any) -> float:
    start = time.perf_counter()
    work(*given, **named)
    return time.perf_counter() - start


def milliseconds(times: Sequence[float], percentile: float = 50) -> float:
    return 1000 * float(np.percentile(times, percentile))


class Table:
    """Prints Markdown rows, and remembers whether a target was missed."""

    def __init__(self, *columns: str) -> None:
        self._missed = False
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells: object, met: bool = True) -> None:
        self._missed |= not met
        print("| " + " | ".join(map(str, cells)) + (" |" if met else " (missed) |"), flush=True)

    def finish(self) -> None:
        sys.exit(int(self._missed))
