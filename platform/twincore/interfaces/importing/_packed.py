"""Tell a file's container by its first bytes, and open a zip archive within limits."""

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from twincore.interfaces.importing._problem import ImportProblem

MAX_OFFICE_BYTES = 100 * 2**20  # the XML inside a Word file or a workbook

Container = Literal["pdf", "word", "workbook", "zip"]

_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_ENCRYPTED = "it is encrypted: save a copy with no password"
_MEDIA = re.compile(r"(?:word|xl)/(?:media|embeddings|fonts)/[^/]+(?<!\.xml)")


def container_of(path: Path) -> Container | None:
    """None for what may be text. Raises `ImportProblem` for a file that cannot be opened."""
    with path.open("rb") as file:
        start = file.read(64)
        if start.startswith(_OLD_OFFICE):
            # Office keeps a file that has a password in the old container, under this name.
            if "EncryptedPackage".encode("utf-16-le") in file.read(MAX_OFFICE_BYTES):
                raise ImportProblem(_ENCRYPTED)
            raise ImportProblem(
                "this is the old format of Word or Excel (.doc, .xls): save it as .docx or .xlsx"
            )
    if start.lstrip().startswith(b"%PDF-"):
        return "pdf"
    if not start.startswith(b"PK\x03\x04"):
        return None
    with archive(path) as opened:
        names = opened.namelist()
    if any(re.fullmatch(r"word/document\d*\.xml", name) for name in names):
        return "word"
    return "workbook" if "xl/workbook.xml" in names else "zip"


@contextmanager
def archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as opened:
            yield opened
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError):
        raise ImportProblem(
            "this is a damaged or incomplete archive: download or save it again"
        ) from None


def require_within(members: Iterable[zipfile.ZipInfo], limit: int) -> None:
    """`zipfile` gives no more of a member than the size that it declares."""
    members = list(members)
    if any(member.flag_bits & 1 for member in members):
        raise ImportProblem(_ENCRYPTED)
    # `zipfile` expands the other methods a whole block at a time, however large it is.
    if {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ImportProblem("it is compressed by an unusual method: unpack it, or save it again")
    if sum(member.file_size for member in members) > limit:
        raise ImportProblem(f"it expands to more than {limit // 2**20:,} MB: split it")


def office_parts(opened: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """All but the pictures, which are never expanded."""
    return [part for part in opened.infolist() if not _MEDIA.fullmatch(part.filename)]


def check_office(path: Path) -> None:
    with archive(path) as opened:
        parts = office_parts(opened)
        require_within(parts, MAX_OFFICE_BYTES)
        # The parsers expand a part in one call. A false size fails its checksum here first.
        for part in parts:
            with opened.open(part) as content:
                while content.read(2**20):
                    pass
