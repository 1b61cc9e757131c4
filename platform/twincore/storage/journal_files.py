"""The journal in embedded mode: a file for each epoch, beside the master key.

Beside each file is a count of the lines that have been synced. It tells bytes that a crash left
after the last line from bytes that have taken the place of an acknowledged one.
"""

import logging
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from twincore.errors import Unavailable
from twincore.storage import files, journal_format
from twincore.storage.database import Database
from twincore.storage.journal import Journal
from twincore.storage.journal_format import Contents

_log = logging.getLogger(__name__)
_LAST = "last.checkpoint"


class JournalFiles(Journal):
    def __init__(self, folder: Path, epoch: str, seed: bytes, ledger: Database) -> None:
        super().__init__(str(folder), epoch, seed, ledger)
        self.folder = folder
        self._path = folder / f"{epoch}.journal"
        self._lock = threading.Lock()
        # The file as `sync` left it, and its number of lines. Until it changes it is not read.
        self._synced: tuple[tuple[int, ...], int] = ((), 0)

    def sync(self) -> None:
        with self._lock, self._writing():
            self._append_missing()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(
                f"The journal in {self.folder} cannot be written: {error.strerror}. "
                "TWINCORE_JOURNAL_DIR gives it another place.",
                code="storage_failed",
            ) from None

    def _append_missing(self) -> None:
        if not self._path.exists():
            self._require_ledger_has(self._count(self.epoch) or 0)
            if self._missing(0):
                _log.warning(
                    "The journal in %s was missing, and is written again from this ledger. If this "
                    "is an old copy, later erasures are not in it.",
                    self.folder,
                )
            files.make_private_directory(self.folder)
            files.write_whole(self._path, b"")
        if _stamp(self._path) != self._synced[0]:
            self._mend()
        written = self._synced[1]
        with self._path.open("r+b") as file:
            if lines := self._missing(written):
                file.seek(0, os.SEEK_END)
                file.write("".join(lines).encode())
                file.flush()
                os.fsync(file.fileno())
                self._note_synced(written + len(lines))

    def _mend(self) -> None:
        """Leave the file with each committed line once, unless it shows this ledger to be old."""
        count, content = self._count(self.epoch), self._path.read_bytes()
        found = journal_format.parse(content)
        self._require_sound(found, count)
        self._require_ledger_has(max(len(found.lines), count or 0, found.last_begun(self.epoch)))
        whole = b"".join(found.lines)
        if content != whole:
            self._warn_of_tail(self.epoch, found)
            files.write_whole(self._path, whole)
        else:
            files.sync(self._path)  # an earlier attempt may have failed at just this step
        self._note_synced(len(found.lines))

    def _require_sound(self, found: Contents, count: int | None) -> None:
        """`read` checks every signature. A start checks those at the end."""
        for line in (*found.lines[-1:], *(line for _, line in found.strays)):
            self._open(line)
        if found.strays and not _is_torn(found, count):
            raise self._damaged(
                f"is damaged after line {len(found.lines)} of {self._path.name}. If this is the "
                "newest ledger, move that file away, and it is written again"
            )

    def _warn_of_tail(self, epoch: str, found: Contents) -> None:
        if found.tail:
            _log.warning(
                "The journal in %s has a torn tail after line %d of epoch %s, which is dropped. A "
                "choice that was in it counts only if this ledger has it.",
                self.folder,
                len(found.lines),
                epoch,
            )

    def _note_synced(self, lines: int) -> None:
        self._synced = (_stamp(self._path), lines)
        if lines <= (self._count(self.epoch) or -1):
            return
        # The count is a lower bound, so one that is late or lost refuses nothing wrongly.
        with suppress(OSError):
            path = self._path.with_suffix(".count")
            path.touch(mode=0o600)
            with path.open("r+b") as file:
                file.write(b"%020d\n" % lines)
                file.truncate()

    def _count(self, epoch: str) -> int | None:
        with suppress(OSError, ValueError):
            return int((self.folder / f"{epoch}.count").read_bytes())
        return None

    def acknowledged(self) -> dict[str, int]:
        return {path.stem: self._count(path.stem) or 0 for path in self.folder.glob("*.journal")}

    def _probe(self) -> int:
        with self._writing(), self._path.open("r+b") as file:
            stamp, lines = self._synced
            if _stamp(self._path) == stamp:
                return lines
            count = self._count(self.epoch)
            found = journal_format.parse(file.read())
        self._require_sound(found, count)
        return len(found.lines)

    def epochs(self) -> Iterator[tuple[str, Iterable[bytes]]]:
        for path in self.folder.glob("*.journal"):
            epoch, count = path.stem, self._count(path.stem)
            try:
                found = journal_format.parse(path.read_bytes())
            except OSError as error:
                raise self._damaged(f"cannot be read: {error.strerror}") from None
            lines, strays = list(found.lines), found.strays
            if _is_torn(found, count):
                self._warn_of_tail(epoch, found)
                self.torn.add(epoch)
                lines += map(str.encode, self._ledger.query(self._lines_after, len(lines), epoch))
                strays = [(n, line) for n, line in strays if lines[n - 1 : n] != [line]]
            elif strays:
                lines.append(bytes(found.tail))
            # What a crash does not explain is passed on, for `read` to refuse.
            yield epoch, [*lines, *(line for _, line in strays)]

    def keep_checkpoint(self, note: str) -> None:
        files.make_private_directory(self.folder)
        files.write_whole(self.folder / _LAST, note.encode())

    def last_checkpoint(self) -> str | None:
        with suppress(OSError, ValueError):
            return (self.folder / _LAST).read_text(encoding="utf-8")
        return None


def _is_torn(found: Contents, count: int | None) -> bool:
    """A power cut can keep a later page of one write and lose an earlier, which reads as NULs."""
    if not found.strays:
        return bool(found.tail)
    return count is not None and count <= len(found.lines) and b"\0" in found.tail


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_ctime_ns
