"""The one file that says what a core's directory holds. Replacing it is the commit point."""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from twincore.storage.cores._shard import Seal
from twincore.storage.files import sync

# Raise it when stored points change meaning (terms, rotation, layout): cores then rebuild.
FORMAT = 1
LOCK_FILE = "lock"
_STATE_FILE = "state.json"


@dataclass(frozen=True)
class Saved:
    """A shard as it was last flushed."""

    directory: str
    seal: Seal
    signature: str


@dataclass(frozen=True)
class State:
    dimension: int
    watermark: int = -1
    shards: Mapping[str, Saved] = field(default_factory=dict)
    # Set while shards rewrite their files in place, which no engine promises to do atomically.
    torn: bool = False


def read(root: Path, dimension: int) -> State | None:
    """The saved state, or None if it is missing or cannot be trusted."""
    try:
        stored = json.loads((root / _STATE_FILE).read_bytes())
        body = stored["state"]
        if stored["format"] != FORMAT or stored["checksum"] != _checksum(body):
            return None
        shards = {name: Saved(**saved) for name, saved in body["shards"].items()}
        state = State(body["dimension"], body["mark"], shards, body["torn"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return state if state.dimension == dimension and not state.torn else None


def write(root: Path, state: State) -> None:
    body = asdict(state)
    body["mark"] = body.pop("watermark")
    draft = root / f"{_STATE_FILE}.new"
    draft.write_text(json.dumps({"format": FORMAT, "checksum": _checksum(body), "state": body}))
    sync(draft)
    draft.replace(root / _STATE_FILE)
    sync(root)


def forget(root: Path) -> None:
    """Make the next start begin empty. Unlike `write`, this works on a full disk."""
    (root / _STATE_FILE).unlink(missing_ok=True)
    with suppress(FileNotFoundError):
        sync(root)


def exists(root: Path) -> bool:
    return (root / _STATE_FILE).exists()


def sweep(root: Path, keep: Collection[str], shard: str = "*") -> None:
    """Delete the shard directories not named: unflushed, half-built or replaced ones."""
    strays = [path for path in root.glob(f"shard-{shard}-*") if path.name not in keep]
    for path in strays:
        shutil.rmtree(path)
    if strays:
        sync(root)


def signature(directory: Path) -> str:
    """Changes when any file under `directory` is added, lost or written."""
    files = []
    for parent, _, names in os.walk(directory):
        for name in names:
            try:
                status = os.stat(f"{parent}/{name}")  # noqa: PTH116 - a Path each costs 3 times more
            except FileNotFoundError:  # Milvus compacts in the background
                continue
            files.append((parent, name, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return _checksum(sorted(files))


def _checksum(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
