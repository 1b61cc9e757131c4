"""Read the recall sets, mask them as the service would, and keep the slow results on disk."""

import hashlib
import json
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import written

import twincore_guard
from twincore.engine.embedding import Embedder
from twincore_encoders import Encoder
from twincore_guard import Content, Guard, Masked, TokenBook
from twincore_guard._masked import _restore


@dataclass(frozen=True)
class Turn:
    id: str
    session: str
    time: float
    masked: Masked


@dataclass(frozen=True)
class Query:
    masked: Masked
    category: int
    evidence: frozenset[str]
    answer: str = ""


@dataclass(frozen=True)
class History:
    family: str
    number: int
    turns: list[Turn]
    queries: list[Query]


class CachedVectors:
    """Embeds each distinct text once, across runs."""

    def __init__(self, encoder: Embedder, cache: Path) -> None:
        self._encoder = encoder
        self._path = cache / f"vectors-{_digest(encoder.identity.fingerprint.encode())}.pickle"
        self._vectors = pickle.loads(self._path.read_bytes()) if self._path.exists() else {}

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        if new := [text for text in texts if text not in self._vectors]:
            self._vectors.update(zip(new, self._encoder.embed(new), strict=True))
        return np.array([self._vectors[text] for text in texts])

    def save(self) -> None:
        self._path.write_bytes(pickle.dumps(self._vectors))


def read(folder: Path, encoder: Encoder, cache: Path, *, remask: bool) -> list[History]:
    guard = Guard(encoder)
    histories = []
    for path in [*sorted(folder.glob("*.json")), *sorted(written.FOLDER.glob("*.txt"))]:
        data = (json.loads if path.suffix == ".json" else written.parse)(path.read_text("utf-8"))
        saved = cache / f"masked-{_digest(path.read_bytes())}.json"
        stored = json.loads(saved.read_bytes()) if saved.exists() else None
        if stored is None or (remask and stored["guard"] != _guard_digest()):
            stored = {"guard": _guard_digest(), **_mask(guard, data)}
            saved.write_text(json.dumps(stored))
        turns = [
            Turn(turn["id"], str(turn["session"]), _seconds(turn["time"]), _restore(masked))
            for turn, masked in zip(data["turns"], stored["turns"], strict=True)
        ]
        queries = [
            _query(question, _restore(masked))
            for question, masked in zip(data["questions"], stored["queries"], strict=True)
        ]
        family, _, number = path.stem.rpartition("-")
        if not number.isdigit():
            family, number = path.stem, "0"
        histories.append(History(family, int(number), turns, queries))
    return histories


def _query(question: dict, masked: Masked) -> Query:
    answer = str(question.get("answer", ""))
    return Query(masked, question["category"], frozenset(question["evidence"]), answer)


def _mask(guard: Guard, data: dict) -> dict:
    book = TokenBook()
    turns = guard.scan([Content(turn["text"], turn["speaker"]) for turn in data["turns"]])
    queries = guard.scan([Content(query["question"]) for query in data["questions"]])
    return {
        "turns": [guard.mask(scan, book, allocate=True).stored() for scan in turns],
        "queries": [guard.mask(scan, book, allocate=False).stored() for scan in queries],
    }


def _guard_digest() -> str:
    files = sorted(Path(twincore_guard.__file__).parent.rglob("*.*"))
    return _digest(b"".join(path.read_bytes() for path in files if path.suffix != ".pyc"))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _seconds(text: str) -> float:
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()
