"""Find the documents at a path."""

import os
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from twincore.interfaces.importing import _chat_exports
from twincore.interfaces.importing._problem import ImportProblem, reading
from twincore.interfaces.importing.documents import formats

# Hidden files, Office's lock files, and what file managers and archivers leave behind.
_LITTER = (".", "~$", "__MACOSX", "Thumbs.db", "desktop.ini")


@dataclass
class Found:
    """Files go by their source: the path from `folder`. `whole` is false for a single file."""

    folder: Path
    whole: bool
    documents: dict[str, Path] = field(default_factory=dict)
    others: list[str] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)

    def source(self, path: Path) -> str:
        """The same on every system: macOS decomposes accents, and Linux allows any bytes."""
        name = os.fsencode(path.relative_to(self.folder).as_posix())
        return unicodedata.normalize("NFC", name.decode(errors="backslashreplace"))


def find(path: Path, encoding: str | None, *, published: bool = False) -> Found | None:
    """None if the path holds rows or conversations, and not documents."""
    with reading():
        if path.is_dir():
            return None if _chat_exports.files_in(path) else _walk(path)
        # Users' rows under a wrong header must not go to system memory as a document.
        if formats.is_named_as_workbook(path) and not published:
            return None
        if not path.is_file() or not formats.is_document(path, encoding):
            return None
    found = Found(path.parent, whole=False)
    found.documents[found.source(path)] = path
    return found


def _walk(folder: Path) -> Found:
    found = Found(folder, whole=True)

    def failed(error: OSError) -> None:
        found.unreadable[found.source(Path(error.filename))] = f"cannot be read: {error.strerror}"

    for parent, folders, files in os.walk(folder, onerror=failed):
        here = Path(parent)
        # A browser saves a page's frames and pictures in a folder beside it.
        assets = {f"{Path(name).stem}_files" for name in files if name.endswith((".html", ".htm"))}
        folders[:] = sorted(name for name in folders if not name.startswith(_LITTER))
        for name in list(folders):
            inner = here / name
            if name in assets or inner.is_symlink() or _is_a_chat_export(inner):
                folders.remove(name)
                found.others.append(f"{found.source(inner)}/")
        for path in (here / name for name in sorted(files) if not name.startswith(_LITTER)):
            if not formats.is_named_as_document(path):
                found.others.append(found.source(path))
            elif found.documents.setdefault(found.source(path), path) != path:
                found.unreadable[found.source(path)] = "two files have this name: rename one"
    if not found.documents and not found.unreadable:
        raise ImportProblem(
            "this folder has no Markdown, text, HTML, PDF, Word or Excel file. Import a file of "
            "rows or conversations by its own name"
        )
    return found


def _is_a_chat_export(folder: Path) -> bool:
    """Its chat.html is one person's whole history, and no document."""
    try:
        return bool(_chat_exports.files_in(folder))
    except OSError:
        return False  # the walk reports it
