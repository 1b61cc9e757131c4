"""Build the deployments that the scale benchmarks share.

    python benchmarks/scale_filler.py DATA/recall --keep DIR

Every memory takes the real write path. The guard's findings and the vector are computed once for
each distinct text, and reused wherever that text is written again. To build a deployment anew,
delete its folder in DIR.
"""

import argparse
import pickle
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import workload
from workload import History

from twincore import Twincore
from twincore_encoders import Encoder
from twincore_guard._finder import Finder

EACH = 100
# By deployment: how many users have EACH memories, and which other users have how many.
DEPLOYMENTS = {"deep": (0, {"short": 700, "long": 20_000}), "few": (10, {}), "many": (1000, {})}


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = workload.arguments(description)
    parser.add_argument("--keep", type=Path, help="build the deployments here, or reuse them")
    return parser


def history_of(user: int, histories: Sequence[History]) -> History:
    return histories[user % len(histories)]


@contextmanager
def built(histories: Sequence[History], keep: Path | None, *names: str) -> Iterator[Path]:
    """A folder that holds a folder for each named deployment."""
    with tempfile.TemporaryDirectory() as scratch:
        root = keep or Path(scratch)
        for name in names:
            if not (root / name / "complete").exists():
                with _models_remembered(root / "models.pickle"):
                    _build(root / name, histories, *DEPLOYMENTS[name])
        yield root


def _build(folder: Path, histories: Sequence[History], users: int, deep: dict[str, int]) -> None:
    print(f"Building {folder}", file=sys.stderr)
    for unfinished in ("data", "keys"):
        shutil.rmtree(folder / unfinished, ignore_errors=True)
    with Twincore.open(workload.settings_in(folder)) as memory:
        for user in range(users):
            writes = history_of(user, histories).writes(f"user-{user}")
            start = user * 37 % (len(writes) - EACH)
            workload.store(memory, writes[start : start + EACH])
        for name, count in deep.items():
            workload.store(memory, _years_of(histories, name, count))
    (folder / "complete").touch()


def _years_of(histories: Sequence[History], user: str, count: int) -> list[dict[str, Any]]:
    """The histories again and again, a year earlier. Metadata keeps them from being copies."""
    writes: list[dict[str, Any]] = []
    part = 0
    while len(writes) < count:
        earlier = timedelta(days=365 * (part // len(histories)))
        writes += [
            {
                **write,
                "session_id": f"{part}-{write['session_id']}",
                "occurred_at": datetime.fromisoformat(write["occurred_at"]) - earlier,
                "metadata": {"part": part},
            }
            for write in history_of(part, histories).writes(user)
        ]
        part += 1
    return writes[:count]


@contextmanager
def _models_remembered(saved: Path) -> Iterator[None]:
    embed, find = Encoder.embed, Finder.find
    vectors, findings = pickle.loads(saved.read_bytes()) if saved.exists() else ({}, {})

    def embed_once(encoder: Encoder, texts: Sequence[str]) -> np.ndarray:
        new = [text for text in texts if text not in vectors]
        vectors.update(zip(new, embed(encoder, new), strict=True))
        return np.array([vectors[text] for text in texts])

    def find_once(finder: Finder, *given: Any, **named: Any) -> Any:
        asked = repr((given, named))
        if asked not in findings:
            findings[asked] = find(finder, *given, **named)
        return findings[asked]

    with (
        mock.patch.object(Encoder, "embed", embed_once),
        mock.patch.object(Finder, "find", find_once),
    ):
        yield
    saved.write_bytes(pickle.dumps((vectors, findings)))


if __name__ == "__main__":
    parser = arguments(__doc__)
    options = parser.parse_args()
    if options.keep is None:
        parser.error("--keep is needed")
    with built(workload.histories(options.data, "locomo-*"), options.keep, *DEPLOYMENTS):
        pass
