"""Read the rows of a table, a JSON file or a chat export as the fields of writes."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path, PurePosixPath
from stat import S_ISDIR, S_ISREG
from typing import Any, NamedTuple

from twincore.errors import Invalid
from twincore.interfaces.importing import _chat_exports, _chats, _csv, _json, _mem0, _packed, _text
from twincore.interfaces.importing._dates import DateOrder
from twincore.interfaces.importing._fields import write_fields
from twincore.interfaces.importing._problem import ImportProblem, reading
from twincore.interfaces.importing._text import MAX_DOCUMENT_BYTES
from twincore.schemas.fields import parse
from twincore.schemas.memories import Write

MAX_EXPORT_BYTES = 2 * 2**30  # all the conversations in an archive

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
    note: Callable[[str], None] = lambda note: None,
) -> Iterator[Row]:
    """Yield every row, or raise ImportProblem.

    A later row can show that an earlier one is wrong, so read to the end before storing any.
    `has_user` says that the caller has a user for rows that name none. `on_lapsed` is called for
    each memory from mem0 that had expired or been removed there. `note` is told of any other part
    of the file that is left out.
    """
    owners, now, unspoken = _Owners(), datetime.now(UTC), 0
    with reading():
        for where, record in _records(path, encoding, note):
            if isinstance(record, _chats.Unspoken):
                unspoken += 1
                continue
            from_mem0 = isinstance(record, _mem0.Memory)
            fields = _mem0.record_of(where, record, now) if from_mem0 else record
            if fields is None:
                on_lapsed()
                continue
            row = Row(where, write_fields(where, fields, dates))
            if not has_user:
                if from_mem0:
                    _require_owner(row)
                if isinstance(record, _chats.Turn) and "user_id" not in row.fields:
                    raise ImportProblem(f"{where}: a conversation needs a user: give --user")
                owners.check(row)
            yield row
    if unspoken:
        note(f"Messages left out as hidden, a tool's, instructions or without text: {unspoken:,}.")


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
    with reading():
        for where, record in _json.line_values(_text.lines(path, _text.codec(path, encoding))):
            text = record.get("text") if isinstance(record, dict) else None
            if not isinstance(text, str):
                raise ImportProblem(f"{where}, `text`: must be a string")
            if text.strip():
                write_at(where, {"text": text})
            yield text


def _records(path: Path, encoding: str | None, note: Callable[[str], None]) -> _json.Records:
    if S_ISDIR(mode := path.stat().st_mode) and (parts := _chat_exports.files_in(path)):
        return (one for part in parts for one in _in(part.name, _text_records(part, encoding)))
    if not S_ISREG(mode):
        raise ImportProblem("this is a folder or a pipe: give a file, since it is read twice")
    container = _packed.container_of(path)
    if container == "workbook":
        from twincore.interfaces.importing import _xlsx

        return _xlsx.records(path, note)
    return _zipped_records(path) if container == "zip" else _text_records(path, encoding)


def _in(name: str, records: _json.Records) -> _json.Records:
    try:
        yield from ((f"{name}, {where}", record) for where, record in records)
    except ImportProblem as problem:
        raise ImportProblem(f"{name}, {problem}") from None


def _zipped_records(path: Path) -> _json.Records:
    with _packed.archive(path) as archive:
        named = [(PurePosixPath(part.filename).name, part) for part in archive.infolist()]
        parts = [(name, part) for name, part in named if _chat_exports.FILE_NAME.fullmatch(name)]
        if not parts:
            raise ImportProblem(
                "this archive has no conversations.json, and is no .xlsx or .docx file: unpack it "
                "and import what it holds, or save it as .xlsx"
            )
        _packed.require_within((part for _, part in parts), MAX_EXPORT_BYTES)
        for _, part in parts:
            _packed.require_within([part], MAX_DOCUMENT_BYTES)
        for name, part in sorted(parts, key=lambda one: one[0]):
            with archive.open(part) as content:
                text = content.read(part.file_size).decode("utf-8-sig")
            yield from _in(name, _json.document_records(text))


def _text_records(path: Path, stated_encoding: str | None) -> _json.Records:
    size = path.stat().st_size
    encoding = _text.codec(path, stated_encoding)
    whole = size <= MAX_DOCUMENT_BYTES
    limit = MAX_DOCUMENT_BYTES if whole else _text.MAX_ROW_CHARACTERS
    first = next(filter(None, map(str.strip, _text.lines(path, encoding, limit))), "")
    if not first:
        raise ImportProblem("the file is empty")
    if not _is_json(path, first):
        top = list(islice(_text.lines(path, encoding), _csv.MAX_LINES_ABOVE_HEADER + 1))
        if path.suffix.lower() not in (".csv", ".tsv") and _csv.is_markdown(top):
            raise ImportProblem("this looks like a document: give it a name that ends in .md")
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
