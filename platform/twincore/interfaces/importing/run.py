"""Import a file: check all of it, then store it in batches that can be sent again."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from twincore.errors import Conflict, Invalid, TwincoreError
from twincore.interfaces.client.transport import Transport
from twincore.interfaces.importing._dates import DateOrder
from twincore.interfaces.importing._fields import tidy_speaker
from twincore.interfaces.importing._mem0 import KEY_PREFIX
from twincore.interfaces.importing._problem import ImportProblem
from twincore.interfaces.importing.files import read_rows, write_at
from twincore.schemas import routes
from twincore.schemas.memories import Write

_BATCH_ROWS = 200
_BATCH_BYTES = 2**20

_Row = tuple[str, Write]


@dataclass(frozen=True)
class Source:
    path: Path
    user_id: str | None = None
    dates: DateOrder | None = None
    encoding: str | None = None
    kind: str | None = None


@dataclass
class Imported:
    """`skipped` rows have been removed, here or where they come from, or were empty chatter."""

    rows: int = 0
    stored: int = 0
    already_stored: int = 0
    skipped: int = 0


def check(source: Source, note: Callable[[str], None] = lambda note: None) -> int:
    """Return the number of rows, or raise `Invalid` for the first that is wrong."""
    seen: dict[bytes, bytes] = {}
    counted = Imported()
    for where, write in _rows(source, counted, note):
        counted.rows += 1
        key, content = _digest([write.user_id, write.idempotency_key]), _digest(_content(write))
        if seen.setdefault(key, content) != content:
            raise Invalid(f"{where}, `idempotency_key`: an earlier row has it, with other content")
    return counted.rows


def store(source: Source, transport: Transport, progress: Callable[[int], None]) -> Imported:
    """Raises what a write raises, with the place of the row at fault."""
    imported = Imported()
    for batch in _batches(_rows(source, imported)):
        _send(batch, transport, imported)
        imported.rows += len(batch)
        progress(imported.rows)
    return imported


def _content(write: Write) -> dict[str, object]:
    return write.model_dump(mode="json", exclude_defaults=True)


def _digest(value: object) -> bytes:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()[:16]


def _rows(
    source: Source, imported: Imported, note: Callable[[str], None] = lambda note: None
) -> Iterator[_Row]:
    """A row with no key gets one from its content, so the same row is never stored twice.

    The count in it keeps rows apart that a file repeats on purpose.
    """
    repeats: Counter[bytes] = Counter()

    def lapsed() -> None:
        imported.rows += 1
        imported.skipped += 1

    for where, given in read_rows(
        source.path,
        dates=source.dates,
        encoding=source.encoding,
        has_user=source.user_id is not None,
        on_lapsed=lapsed,
        note=note,
    ):
        fields = {"user_id": source.user_id, **given}
        if fields["user_id"] is None:
            fields.setdefault("kind", source.kind)
        if source.user_id not in (None, fields["user_id"]):
            raise ImportProblem(f"{where}, `user_id`: it is not the one that --user gives")
        write = write_at(where, fields)
        if write.idempotency_key is None:
            digest = _digest(_content(write))
            repeats[digest] += 1
            key = f"import-{digest.hex()}-{repeats[digest]}"
            write = write.model_copy(update={"idempotency_key": key})
        yield where, write


def _batches(rows: Iterable[_Row]) -> Iterator[list[_Row]]:
    batch: list[_Row] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += len(row[1].model_dump_json().encode())
        if len(batch) == _BATCH_ROWS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _is_from_mem0(write: Write) -> bool:
    """Its expiry becomes a TTL, which is shorter on each run. Its key digests all the rest."""
    return (write.idempotency_key or "").startswith(KEY_PREFIX)


def _tidied(write: Write) -> Write:
    return write.model_copy(update={"speaker": write.speaker and tidy_speaker(write.speaker)})


def _send(batch: list[_Row], transport: Transport, imported: Imported, tidy: bool = True) -> None:
    try:
        items = [_tidied(write) if tidy else write for _, write in batch]
        answers = transport.call(routes.BATCH, {"items": items})
    except TwincoreError as error:
        if error.status not in (403, 409, 422):
            raise
        if len(batch) > 1:  # halve it until the row at fault stands alone
            _send(batch[: len(batch) // 2], transport, imported)
            _send(batch[len(batch) // 2 :], transport, imported)
        elif isinstance(error, Conflict) and error.code == "idempotency_key_spent":
            imported.skipped += 1
        elif error.code == "idempotency_key_reused" and _is_from_mem0(batch[0][1]):
            imported.already_stored += 1
        elif error.code == "idempotency_key_reused" and items[0].speaker != batch[0][1].speaker:
            _send(batch, transport, imported, tidy=False)  # as an earlier release stored it
        else:
            raise type(error)(
                f"{batch[0][0]}: {error} The rows before it are stored, and importing the file "
                "again will not repeat them.",
                code=error.code,
            ) from None
        return
    for answer in answers:
        imported.skipped += answer.id is None
        imported.already_stored += answer.repeated
        imported.stored += answer.id is not None and not answer.repeated
