"""Which files are documents, and the text of each. A parser is imported only when it is used."""

import codecs
import re
import unicodedata
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from twincore.interfaces.importing import _csv, _packed, _text
from twincore.interfaces.importing._problem import ImportProblem
from twincore.schemas.fields import MAX_TEXT_BYTES

MAX_FILE_BYTES = 100 * 2**20
MAX_HTML_BYTES = 20 * 2**20

_TEXT = (".txt", ".text")
_MARKDOWN = (".md", ".markdown", ".mdx")
_HTML = (".html", ".htm", ".xhtml")
_PACKED = (".pdf", ".docx", ".docm", ".xlsx")
# These are documents too, so to pass over one would leave a gap that nobody expects.
_UNREAD = (".doc", ".rtf", ".odt", ".pages", ".wps", ".epub", ".mht", ".mhtml", ".ppt", ".pptx")
SUFFIXES = (*_TEXT, ".rst", *_MARKDOWN, *_HTML, *_PACKED, *_UNREAD)
_JSON = re.compile(r'\s*((//|```).*\n)?\s*(\[\s*)*\{\s*"|\s*\[\s*\]\s*$')
TOO_LONG = f"its text is over {MAX_TEXT_BYTES // 2**10} kB, the most that a memory holds: split it"


def is_named_as_document(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def is_named_as_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def is_document(path: Path, encoding: str | None) -> bool:
    """A .txt file may hold rows: Excel saves its "Unicode Text" so."""
    if is_named_as_workbook(path) and _packed.container_of(path) == "workbook":
        from twincore.interfaces.importing import _xlsx

        return not _xlsx.has_header(path)
    if path.suffix.lower() not in _TEXT:
        return is_named_as_document(path) or _packed.container_of(path) in ("pdf", "word")
    if container := _packed.container_of(path):
        return container in ("pdf", "word")
    lines = _text.lines(path, _text.codec(path, encoding), _text.MAX_DOCUMENT_BYTES)
    top = list(islice(lines, _csv.MAX_LINES_ABOVE_HEADER + 1))
    return not (_JSON.match("".join(top)) or _csv.has_header(top))


def read(path: Path, encoding: str | None, note: Callable[[str], None]) -> str:
    """The document as Markdown. `note` is told of any part that was not read."""
    # After a no-break space, `#` starts no heading.
    text = unicodedata.normalize("NFC", _markdown(path, encoding, note)).replace("\xa0", " ")
    if not text.strip():
        raise ImportProblem("it has no text")
    if len(text.encode(errors="replace")) > MAX_TEXT_BYTES:
        raise ImportProblem(TOO_LONG)
    return text


def _markdown(path: Path, encoding: str | None, note: Callable[[str], None]) -> str:
    suffix, size = path.suffix.lower(), path.stat().st_size
    limit = MAX_HTML_BYTES if suffix in (*_HTML, *_MARKDOWN) else MAX_FILE_BYTES
    if size > limit:
        raise ImportProblem(f"the file is over {limit // 2**20} MB: split it")
    container = _packed.container_of(path)
    if container == "pdf":
        from twincore.interfaces.importing.documents._pdf import from_pdf

        return from_pdf(path, note)
    if container == "word":
        from twincore.interfaces.importing.documents._word import from_word

        return from_word(path)
    if container == "workbook" and is_named_as_workbook(path):
        from twincore.interfaces.importing.documents._workbook import from_workbook

        return from_workbook(path, note)
    if suffix in _UNREAD:
        raise ImportProblem(f"{suffix} files are not read: save it as .docx or PDF")
    if size and (container or suffix in _PACKED):
        raise ImportProblem(f"it is not the {suffix} file that its name says: save it again")
    if suffix in _HTML:
        from twincore.interfaces.importing.documents._html import from_html

        return from_html(_decoded(path, encoding or _declared(path)))
    if suffix in _MARKDOWN:
        from twincore.interfaces.importing.documents._markdown import from_markdown

        return from_markdown(_decoded(path, encoding), note)
    if size > 4 * MAX_TEXT_BYTES:  # in whichever encoding
        raise ImportProblem(TOO_LONG)
    return _decoded(path, encoding)


def _decoded(path: Path, encoding: str | None) -> str:
    return "".join(_text.lines(path, _text.codec(path, encoding), MAX_HTML_BYTES))


def _declared(path: Path) -> str | None:
    """A page's own `charset`. An editor that saves it as UTF-8 leaves the old one in place."""
    from bs4.dammit import EncodingDetector

    content = path.read_bytes()
    if content.decode(errors="ignore").encode() == content:
        return None
    try:
        name = codecs.lookup(EncodingDetector.find_declared_encoding(content, True) or "").name
    except (LookupError, ValueError):
        return None
    # To a browser, Latin-1 means Windows-1252.
    return None if name.startswith(("utf", "ascii")) else {"iso8859-1": "cp1252"}.get(name, name)
