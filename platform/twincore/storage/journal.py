"""The signed journal of people's choices, which a restore must not undo.

It holds random ids and keyed hashes only, and is kept where it outlasts the ledger. Each epoch
(a first start or a restore) has lines of its own, numbered from 1.
"""

import base64
import json
import shlex
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace

import sqlalchemy as sa
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import TypeAdapter

from twincore.errors import SetupError, Unavailable
from twincore.storage.choices import Choice
from twincore.storage.database import Database
from twincore.storage.sqlite import SqliteFile
from twincore.storage.tables.schema import choices

_CHOICE = TypeAdapter[Choice](Choice)

# A line is committed a moment before it is synced, so a check looks again before it complains.
_PAUSES_SECONDS = (0, 0.02, 0.1, 0.3, 0.6)


class Journal(ABC):
    """`place` names where it is kept, for messages."""

    def __init__(self, place: str, epoch: str, seed: bytes, ledger: Database) -> None:
        self.place = place
        self.epoch = epoch
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self._ledger = ledger
        # The epochs in which reading has met a torn tail.
        self.torn: set[str] = set()

    @abstractmethod
    def sync(self) -> None:
        """Make the journal hold every committed line. One that was lost is written again."""

    @abstractmethod
    def _probe(self) -> int:
        """How many lines of this epoch it holds. Raises if no more could be added."""

    def acknowledged(self) -> dict[str, int]:
        """How many lines each epoch is known to have had, where its own lines may not tell."""
        return {}

    @abstractmethod
    def epochs(self) -> Iterator[tuple[str, Iterable[bytes]]]:
        """Each epoch with its lines, unchecked."""

    @abstractmethod
    def keep_checkpoint(self, note: str) -> None:
        """Remember the last one published, for a restore to cite."""

    @abstractmethod
    def last_checkpoint(self) -> str | None: ...

    def check(self) -> None:
        """Raise unless it is level with the ledger and can be written. This takes no lock."""
        committed = self._ledger.query(self._committed)
        for pause in _PAUSES_SECONDS:
            time.sleep(pause)
            if (written := self._probe()) >= committed:
                self._require_ledger_has(written)
                return
        raise Unavailable(
            f"The journal in {self.place} is {committed - written:,} line(s) behind the ledger. "
            "A start, or the journal job, writes them if it can.",
            code="storage_failed",
        )

    def note(self, connection: sa.Connection, choice: Choice) -> None:
        """Add a line inside the ledger's transaction. `sync` then carries it over."""
        number = self._committed(connection) + 1
        text = json.dumps(replace(choice, epoch=self.epoch, number=number).dump())
        signature = base64.b64encode(self._key.sign(text.encode())).decode()
        row = {"epoch": self.epoch, "number": number, "line": f"{signature} {text}\n"}
        connection.execute(choices.insert(), row)

    def since(self, connection: sa.Connection, number: int) -> list[Choice]:
        """This epoch's choices after the one with `number`, whether or not they are synced."""
        return [self._open(line.encode()) for line in self._lines_after(connection, number)]

    def read(self) -> list[Choice]:
        """Every choice of every epoch, verified, oldest first."""
        committed = self._ledger.query(self._committed)
        acknowledged = self.acknowledged()
        epochs = {epoch: list(self._checked(epoch, lines)) for epoch, lines in self.epochs()}
        if self.epoch not in epochs:
            raise self._damaged("is missing")
        if len(epochs[self.epoch]) < committed:
            raise self._damaged("is older than the ledger")
        for epoch, count in acknowledged.items():
            if len(epochs.get(epoch, ())) < count:
                raise self._damaged(
                    f"has lost the last lines of epoch {epoch}, which a start of the newest "
                    "ledger of that epoch writes again"
                )
        found = (choice for epoch in epochs.values() for choice in epoch)
        return sorted(found, key=lambda choice: choice.time)

    def _committed(self, connection: sa.Connection) -> int:
        last = sa.select(sa.func.max(choices.c.number)).where(choices.c.epoch == self.epoch)
        return int(connection.scalar(last) or 0)

    def _lines_after(
        self, connection: sa.Connection, number: int, epoch: str | None = None
    ) -> list[str]:
        later = (choices.c.epoch == (epoch or self.epoch)) & (choices.c.number > number)
        return list(connection.scalars(sa.select(choices.c.line).where(later).order_by("number")))

    def _missing(self, written: int) -> list[str]:
        """The committed lines that a journal of `written` lines lacks."""
        self._require_ledger_has(written)
        return self._ledger.query(self._lines_after, written)

    def _require_ledger_has(self, number: int) -> None:
        if number > self._ledger.query(self._committed):
            raise self.outdated(
                "is older than its journal, so serving it would undo erasures or other choices. "
                "Use a newer copy if there is one"
            )

    def outdated(self, what: str) -> SetupError:
        """The refusal of a ledger that is behind, with the command that mends it."""
        command = ["twincore", "restore"]
        if isinstance(self._ledger, SqliteFile):
            folder = str(self._ledger.path.parent)
            command += [folder, folder, "--replace", "--data", folder]
        return SetupError(
            f"This ledger {what}. To bring this one up to date and keep its own writes, stop "
            f"Twincore and run `{shlex.join(command)}`.",
            code="older_than_journal",
        )

    def _open(self, line: bytes) -> Choice:
        signature, _, text = line.rstrip(b"\r\n").partition(b" ")
        try:
            self._key.public_key().verify(base64.b64decode(signature), text)
        except (InvalidSignature, ValueError):
            raise self._damaged("has a line whose signature is wrong") from None
        return _CHOICE.validate_json(text)

    def _checked(self, epoch: str, lines: Iterable[bytes]) -> Iterator[Choice]:
        latest = 0.0
        for number, line in enumerate(lines, 1):
            choice = self._open(line)
            if (choice.epoch, choice.number) != (epoch, number):
                raise self._damaged(f"lacks line {number} of epoch {epoch}")
            # Within an epoch the order of lines counts, even if the clock went back.
            latest = max(latest, choice.time)
            yield replace(choice, time=latest)

    def _damaged(self, what: str) -> SetupError:
        return SetupError(f"The journal in {self.place} {what}.", code="journal_damaged")
