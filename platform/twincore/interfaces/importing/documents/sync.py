"""Bring the stored documents up to date with their files.

A `source` is masked, so two files may show the same one. A document is found by its `path`, which
the service keeps as keyed hashes and gives to one memory at a time.
"""

import hashlib
import json
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath

from twincore.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge
from twincore.interfaces.client.transport import Transport
from twincore.interfaces.importing._problem import ImportProblem, reading
from twincore.interfaces.importing.documents import formats
from twincore.interfaces.importing.documents._editions import edition_of
from twincore.interfaces.importing.documents.folder import Found
from twincore.interfaces.importing.run import Source
from twincore.schemas import routes
from twincore.schemas.fields import every
from twincore.schemas.memories import Memory

_ROOT = "twincore-import"
# Digests of the folder's name, of where that folder is, and of the file's state.
_FOLDER, _PLACE, _STAMP = "import_folder", "import_place", "import_stamp"
_SET_BY_HAND = {"readers", "editors", "importance", "pinned", "anchor", "speaker"}
_OF_ONE_FILE = (Invalid, Forbidden, Conflict, NotFound, TooLarge)


@dataclass
class Synced:
    """`missing` documents came from this folder, which no longer has their files."""

    documents: int = 0
    stored: int = 0
    updated: int = 0
    already_stored: int = 0
    skipped: int = 0
    removed: int = 0
    missing: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)


def _mark(*parts: object) -> str:
    """A short digest, in a shape that the guard takes for no name, number or secret."""
    digits = hashlib.sha256(json.dumps(parts).encode()).hexdigest()
    return "_".join(f"x{digits[at : at + 3]}" for at in range(0, 12, 3))


def _path_of(name: str) -> list[str]:
    return [_ROOT, hashlib.sha256(name.encode()).hexdigest()]


class Sync:
    def __init__(self, source: Source, transport: Transport, note: Callable[[str], None]) -> None:
        self._source, self._call, self._note = source, transport.call, note
        self._user = {"user_id": source.user_id}
        # Not a `message`, or whatever a document says of its author would be a fact of the user's.
        self._kind = source.kind or ("document" if source.user_id else "knowledge")
        self._done = Synced()
        self._seen: set[str] = set()
        self._places: set[object] = set()
        self._refused = False

    def run(self, found: Found, progress: Callable[[int], None], *, prune: bool) -> Synced:
        """A file that fails is listed, and keeps its stored version. Other errors are raised."""
        done, folder = self._done, _mark(found.folder.resolve().name)
        done.documents, done.left_out = len(found.documents), found.others
        self._places.add(place := _mark(str(found.folder.resolve())))
        done.failed |= found.unreadable
        table = self._call(routes.ROUTE, self._question("a document")).table
        stored = [one.model_copy(update={"text": ""}) for one in self._under(_ROOT)]
        stamps = {str(one.metadata.get(_STAMP)): one for one in stored}
        for number, (name, path) in enumerate(found.documents.items(), 1):
            try:
                with reading():
                    stamp = self._stamp(name, path, folder, table)
                if stamp in stamps:
                    self._match(stamps[stamp])
                    done.already_stored += 1
                else:
                    self._import(name, path, {_FOLDER: folder, _PLACE: place, _STAMP: stamp})
            except _OF_ONE_FILE as error:
                if error.code in ("role_required", "other_user", "erased"):
                    raise
                done.failed[name] = str(error)
                self._refused |= not isinstance(error, ImportProblem)
            progress(number)
        if found.whole:
            named = (one for one in stored if one.metadata.get(_FOLDER) == folder)
            from_here = [one for one in named if one.metadata.get(_PLACE) in self._places]
            # A folder that cannot be listed, or a refusal by the service, may hide any replacement.
            self._sweep(from_here, prune and not (found.unreadable or self._refused))
        return done

    def _question(self, text: str) -> dict[str, object]:
        return {"operation": "write", "text": text, "kind": self._kind, **self._user}

    def _under(self, *path: str) -> Iterator[Memory]:
        listing = {"path": list(path), "limit": 50, **self._user}
        return every(lambda cursor: self._call(routes.LIST, {**listing, "cursor": cursor}))

    def _stamp(self, name: str, path: Path, *context: str) -> str:
        """It changes whenever the file may have. A digest of the text would let a reader of the
        memory test guesses at what was masked.
        """
        at = path.stat()
        file = at.st_ino, at.st_size, at.st_mtime_ns, at.st_ctime_ns
        return _mark(name, file, self._kind, self._source.encoding, context)

    def _read(self, name: str, path: Path) -> str:
        with reading():
            if not path.is_file():
                raise ImportProblem("it is not a regular file")
            if not formats.is_document(path, self._source.encoding):
                raise ImportProblem("it holds rows, and is no document: import it by its own name")
            return formats.read(path, self._source.encoding, lambda n: self._note(f"{name}: {n}."))

    def _import(self, name: str, file: Path, marks: dict[str, str]) -> None:
        done, path = self._done, _path_of(name)
        namesakes = list(self._under(*path))
        try:
            text = self._read(name, file)
        except ImportProblem:
            self._seen |= {one.id for one in namesakes}
            raise
        masked = cache(lambda: self._call(routes.ROUTE, self._question(text)).text or "")

        # 1. Which document it is: the one from this very folder, or else an edition of it.
        own = next((one for one in namesakes if one.metadata.get(_PLACE) == marks[_PLACE]), None)
        before = own or (edition_of(masked(), namesakes) if namesakes else None)
        if any(one is not before for one in namesakes):
            path.append(uuid.uuid4().hex)
        content = {"text": text, "source": name}
        write = {**content, "kind": self._kind, "path": path, "metadata": marks, **self._user}

        # 2. Store it, if it is new.
        if before is None:
            dropped = self._write(write)
            done.skipped += dropped
            done.stored += not dropped
            if namesakes and not dropped:
                self._note(
                    f"{name} is unlike the document of that name from another folder, so both are "
                    f"kept. To drop the other, delete {' or '.join(one.id for one in namesakes)}."
                )
            return

        # 3. Or bring the stored one up to date.
        self._match(before)
        metadata = before.metadata | marks
        renamed = before.metadata.get(_FOLDER) != marks[_FOLDER]
        change = {"id": before.id, **content, "metadata": metadata}
        if before.kind != self._kind:  # which no update can change
            routed = self._call(routes.ROUTE, self._question(text) | content)
            if routed.core is None:
                raise Forbidden(routed.reason)
            self._call(routes.DELETE, {"id": before.id})
            self._write(write | before.model_dump(include=_SET_BY_HAND) | {"metadata": metadata})
        # A dry run numbers a user's tokens afresh, so it cannot show that their values differ.
        elif (not renamed and before.text == (text if before.core == "user" else masked())) or (
            self._call(routes.UPDATE, change).text == before.text
        ):
            done.already_stored += 1
            return
        done.updated += 1
        if not own:
            self._note(
                f"{name} replaced a similar document of that name from another folder. To keep "
                "both, import a folder that holds the two."
            )

    def _match(self, stored: Memory) -> None:
        """It has a file here, so the place that it came from is this folder's, or once was."""
        self._seen.add(stored.id)
        self._places.add(stored.metadata.get(_PLACE))

    def _write(self, write: Mapping[str, object]) -> bool:
        """Gives whether the table dropped it as chatter."""
        try:
            return self._call(routes.WRITE, write).id is None
        except Conflict as error:
            if error.code != "path_taken":
                raise
            raise Conflict("it is stored, but this key may not read it to compare") from None

    def _sweep(self, from_here: list[Memory], prune: bool) -> None:
        missing = [one for one in from_here if one.id not in self._seen]
        awaited = self._awaiting_a_failed_file(missing) if prune and missing else set()
        for gone in missing:
            name = gone.source or gone.id
            if not prune or gone.id in awaited:
                self._done.missing.append(name)
                continue
            try:
                self._call(routes.DELETE, {"id": gone.id})
                self._done.removed += 1
            except _OF_ONE_FILE as error:
                self._done.failed[name] = str(error)

    def _awaiting_a_failed_file(self, missing: list[Memory]) -> set[str]:
        """Those whose name a failed file has, in another format or another subfolder."""
        failed = [PurePosixPath(name) for name in self._done.failed]
        sources = {one.id: PurePosixPath(one.source or "") for one in missing}
        stems = {name.stem for name in failed}
        awaited = {id for id, source in sources.items() if source.stem in stems}
        # A source may be masked, so the name is also looked up by its path.
        suffixes = {name.suffix for name in (*failed, *sources.values())} & {*formats.SUFFIXES}
        for name in {str(name.with_suffix(suffix)) for name in failed for suffix in suffixes}:
            awaited |= {one.id for one in self._under(*_path_of(name))}
        return awaited
