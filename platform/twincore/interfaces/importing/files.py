"""Read the rows of a CSV, JSON or JSON Lines file as the fields of writes."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from twincore.errors import Invalid
from twincore.interfaces.importing import _csv, _json, _mem0, _text
from twincore.interfaces.importing._dates import DateOrder
from twincore.interfaces.importing._fields import write_fields
from twincore.interfaces.importing._problem import ImportProblem
from twincore.schemas.fields import parse
from twincore.schemas.memories import Write

MAX_DOCUMENT_BYTES = 256 * 1024 * 1024  # a JSON document is read whole; the other formats stream

_SYSTEM_KIND = "knowledge"
_USER_KIND = "message"


class Row(NamedTuple):
    """`where` is the row's place as its author sees it: "row 12", "line 3" or "item 7"."""

    where: str
    fields: dict[str, Any]


def read_rows(
    path: Path,
    *,
    dates: DateOrder | None = None,
    encoding: str | None = None,
    has_user: bool = False,
    on_lapsed: Callable[[], None] = lambda: None,
) -> Iterator[Row]:
    """Yield every row, or raise ImportProblem.

    A later row can show that an earlier one is wrong, so read to the end before storing any.
    `has_user` says that the caller has a user for rows that name none. `on_lapsed` is called for
    each memory from mem0 that had expired or been removed there.
    """
    owners, now = _Owners(), datetime.now(UTC)
    try:
        for where, record in _records(path, encoding):
            from_mem0 = isinstance(record, _mem0.Memory)
            fields = _mem0.record_of(where, record, now) if from_mem0 else record
            if fields is None:
                on_lapsed()
                continue
            row = Row(where, write_fields(where, fields, dates))
            if not has_user:
                if from_mem0:
                    _require_owner(row)
                owners.check(row)
            yield row
    except OSError as error:
        raise ImportProblem(f"the file cannot be read: {error.strerror}") from None


def _require_owner(row: Row) -> None:
    """What mem0 keeps for an agent or a run was often said by a person."""
    if "user_id" not in row.fields and row.fields.get("kind") != _SYSTEM_KIND:
        raise ImportProblem(
            f"{row.where}, `user_id`: this memory has no user. Give one with --user, or add "
            f'`"kind": "{_SYSTEM_KIND}"` to it if it is meant for system memory, which all users '
            "share"
        )


def write_at(where: str, fields: dict[str, Any]) -> Write:
    try:
        return parse(Write, fields)
    except Invalid as error:
        raise ImportProblem(f"{where}, {error}") from None


def read_texts(path: Path, encoding: str | None = None) -> Iterator[str]:
    """The `text` of each line of JSON Lines, which may be empty. Other fields are ignored."""
    try:
        for where, record in _json.line_values(_text.lines(path, _text.codec(path, encoding))):
            text = record.get("text") if isinstance(record, dict) else None
            if not isinstance(text, str):
                raise ImportProblem(f"{where}, `text`: must be a string")
            if text.strip():
                write_at(where, {"text": text})
            yield text
    except OSError as error:
        raise ImportProblem(f"the file cannot be read: {error.strerror}") from None


def _records(path: Path, stated_encoding: str | None) -> Iterator[tuple[str, dict[str, Any]]]:
    size = path.stat().st_size
    if not path.is_file():
        raise ImportProblem("this is a folder or a pipe: give a file, since it is read twice")
    encoding = _text.codec(path, stated_encoding)
    whole = size <= MAX_DOCUMENT_BYTES
    limit = MAX_DOCUMENT_BYTES if whole else _text.MAX_ROW_CHARACTERS
    first = next(filter(None, map(str.strip, _text.lines(path, encoding, limit))), "")
    if not first:
        raise ImportProblem("the file is empty")
    if not _is_json(path, first):
        return _csv.records(_text.lines(path, encoding))
    if _json.is_a_row(first):
        return _json.line_records(_text.lines(path, encoding))
    if not whole:
        raise ImportProblem(
            f"a JSON document may be up to {MAX_DOCUMENT_BYTES // 2**20} MB: use JSON Lines, "
            "with one whole object on each line"
        )
    return _json.document_records("".join(_text.lines(path, encoding, limit)))


def _is_json(path: Path, first_line: str) -> bool:
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):  # whose title may start with a bracket
        return first_line.startswith(('{"', "[{"))
    return suffix in (".json", ".jsonl", ".ndjson") or first_line.startswith(("{", "["))


class _Owners:
    """Stops a row that has lost its user id from going to system memory, which everyone reads.

    Among users' rows, a row with no user has to say so: by the kind `knowledge`, or by a kind
    that no user's row has.
    """

    def __init__(self) -> None:
        self._user_kinds: set[str] = set()
        self._ownerless: dict[str, str] = {}  # the first row of each kind

    def check(self, row: Row) -> None:
        kind = row.fields.get("kind", _USER_KIND)
        if "user_id" in row.fields:
            self._user_kinds |= {kind, _USER_KIND}
        elif kind != _SYSTEM_KIND:
            self._ownerless.setdefault(kind, row.where)
        for suspect in (_USER_KIND, kind):
            if suspect in self._user_kinds and suspect in self._ownerless:
                raise ImportProblem(
                    f"{self._ownerless[suspect]}, `user_id`: it is blank, while other rows have a "
                    f"user. Fill it in, or set `kind` to `{_SYSTEM_KIND}` if the row is meant for "
                    "system memory, which all users share"
                )
