"""The data directory: its manifest, its format version and its single owner."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path

import filelock

from twincore.errors import SetupError
from twincore.storage import files

_log = logging.getLogger(__name__)

FORMAT = 2
MANIFEST = "twincore.json"
SOCKET = "operator.sock"
CORES = {"user": "user-core", "system": "system-core"}


@dataclass(frozen=True)
class Manifest:
    deployment: str
    # False while the directory is being made, when it holds nothing worth keeping.
    ready: bool = True
    # Pairs the two halves of a backup. Set only there.
    backup: str | None = None
    # True once server mode has taken over the chain.
    moved: bool = False

    def write(self, directory: Path) -> None:
        content = json.dumps({"format": FORMAT, **vars(self)}, indent=2)
        files.write_whole(directory / MANIFEST, f"{content}\n".encode())


def read_manifest(directory: Path) -> Manifest | None:
    path = directory / MANIFEST
    try:
        stored = json.loads(path.read_bytes())
        version = stored.pop("format")
        if version > FORMAT:
            raise SetupError(
                f"{directory} has format {version}, and this release reads up to {FORMAT}. "
                "Upgrade Twincore to open it.",
                code="newer_format",
            )
        return Manifest(**stored)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise SetupError(f"{path} is damaged or unreadable.", code="data_damaged") from None


def awaits_upgrade(directory: Path) -> bool:
    if read_manifest(directory) is None:
        return False
    return bool(json.loads((directory / MANIFEST).read_bytes())["format"] < FORMAT)


def mark_upgraded(directory: Path, manifest: Manifest) -> None:
    """Before the first migration, so that an earlier release refuses what it would misread."""
    if awaits_upgrade(directory):
        _log.warning(
            "Upgrading %s to format %d. Earlier releases cannot open it, or its later backups.",
            directory,
            FORMAT,
        )
        manifest.write(directory)


def own(directory: Path) -> filelock.BaseFileLock:
    """Become the one process that may change the directory."""
    lock = filelock.FileLock(directory / "owner.lock", mode=0o600, thread_local=False)
    try:
        files.make_private_directory(directory)
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise SetupError(
            f"The data directory {directory} is in use by another Twincore process. Stop that "
            "process, or run `twincore serve` and share it with Twincore.connect(url, key).",
            code="directory_in_use",
        ) from None
    except OSError as error:
        raise SetupError(
            f"{directory} cannot be used as a data directory: {error.strerror}.",
            code="data_unusable",
        ) from None
    return lock
