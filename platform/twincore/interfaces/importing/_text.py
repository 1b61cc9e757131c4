"""Turn a file into lines of text."""

import re
from collections.abc import Iterator
from pathlib import Path

from twincore.interfaces.importing._problem import ImportProblem
from twincore.interfaces.importing.encoding import encoding_of

MAX_ROW_CHARACTERS = 4 * 1024 * 1024  # 512 kB of text, with every character escaped, and metadata
MAX_DOCUMENT_BYTES = 256 * 1024 * 1024  # a JSON document is read whole; the other formats stream

_NOT_TEXT = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"%PDF-", b"PAR1\x15")
_UNDECODED = re.compile("[\udc80-\udcff]")
_ASK = "save the file as UTF-8, or name its encoding, as in `--encoding gbk` or `--encoding cp1252`"


def codec(path: Path, stated: str | None) -> str:
    try:
        "".encode("utf-8" if stated is None else stated)
    except (LookupError, ValueError):
        raise ImportProblem(f"`--encoding` names no text encoding that is known: {_ASK}") from None
    with path.open("rb") as file:
        if file.peek().startswith(_NOT_TEXT):
            raise ImportProblem("this is a packed file: unpack it, or save it as CSV UTF-8")
        return encoding_of(file, stated)


def lines(path: Path, encoding: str, limit: int = MAX_ROW_CHARACTERS) -> Iterator[str]:
    """The file's lines, each ending in a plain newline however it was saved."""
    number = 0
    with path.open(encoding=encoding, errors="surrogateescape") as file:
        try:
            while line := file.readline(limit + 1):
                number += 1
                if len(line) > limit:
                    raise ImportProblem(f"line {number}: longer than {limit:,} characters")
                if "\0" in line:
                    raise ImportProblem(
                        f"line {number}: it holds a NUL character: remove it, or if the file is "
                        "UTF-16, pass `--encoding utf-16-le`"
                    )
                if _UNDECODED.search(line):
                    raise ImportProblem(f"line {number}: not valid {encoding} text: {_ASK}")
                # Files that were joined have a mark at each start, and DOS tools end with Ctrl-Z.
                yield line.lstrip("\ufeff").removesuffix("\x1a")
        except UnicodeError:
            raise ImportProblem(f"after line {number}: not valid {encoding} text: {_ASK}") from None
