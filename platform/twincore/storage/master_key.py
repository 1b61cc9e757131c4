"""The master key's file: 64 hexadecimal digits."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from twincore.errors import SetupError
from twincore.storage import files


def read(path: Path) -> bytes:
    try:
        key = bytes.fromhex(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise SetupError(
            f"The master key is missing: there is no file at {path}. This data cannot be opened "
            "without it. Put it back, or set TWINCORE_MASTER_KEY_FILE to where it is.",
            code="master_key_missing",
        ) from None
    except OSError as error:
        raise SetupError(
            f"The master key at {path} cannot be read: {error.strerror}.", code="master_key_missing"
        ) from None
    except ValueError:
        key = b""
    if len(key) != 32:
        raise SetupError(
            f"The master key at {path} is wrong: a master key is 64 hexadecimal digits.",
            code="master_key_wrong",
        )
    return key


def create(path: Path) -> bytes:
    key = secrets.token_bytes(32)
    files.make_private_directory(path.parent)
    files.write_whole(path, f"{key.hex()}\n".encode())
    return key


def successor(path: Path) -> Path:
    """Where the next key waits while a rotation is under way."""
    return path.with_name(f"{path.name}.next")


def retired(path: Path) -> dict[Path, bytes]:
    """The keys that rotations have put aside, beside the file or beside what it links to."""
    found: list[Path] = []
    for place in {path, path.resolve()}:
        with suppress(OSError):
            prefix = f"{place.name}.retired-"
            found += (other for other in place.parent.iterdir() if other.name.startswith(prefix))
    return _readable(found)


def candidates(path: Path) -> list[bytes]:
    """Read in the order in which a rotation moves a key, so that none is missed on its way."""
    return [*_readable([successor(path)]).values(), read(path), *retired(path).values()]


def _readable(paths: Iterable[Path]) -> dict[Path, bytes]:
    """A spare file that is damaged, or is another user's, must not stop whoever needs none."""
    keys = {}
    for path in paths:
        with suppress(SetupError):
            keys[path] = read(path)
    return keys


@contextmanager
def rotating(path: Path) -> Iterator[None]:
    """Deployments that share the file take turns, or one would overwrite the other's new key."""
    try:
        with filelock.FileLock(path.with_name(f".{path.name}.lock"), mode=0o600):
            yield
    except OSError as error:
        raise SetupError(
            f"The master key at {path} cannot be replaced: {error.strerror}.", code="bad_setting"
        ) from None


def promote(path: Path) -> Path:
    """Put the successor in place. The old key is kept, for backups and other deployments."""
    old = path.with_name(f"{path.name}.retired-{secrets.token_hex(4)}")
    files.write_whole(old, path.read_bytes())
    successor(path).replace(path)
    files.sync(path.parent)
    return old
