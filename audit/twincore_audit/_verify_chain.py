"""Checking the chain, the tree and the signatures, in constant memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from hashlib import sha256
from typing import Any

import sqlalchemy as sa

from ._checkpoint import Checkpoint
from ._entry import NO_PREVIOUS, stored_header
from ._errors import Tampered
from ._head import LAST_COMMIT, Commit, KeyHistory
from ._merkle import Frontier, fold, leaf_hash
from ._schema import READ_ERRORS, commits, entries, nodes, stream, unreadable
from ._search import LEAF_AT
from ._tree import LOWEST_STORED, node_id

PROGRESS_STEP = 4096

_ENTRIES = sa.select(entries.c.idx, entries.c.leaf, entries.c.hash).order_by(entries.c.idx)
_NODES = sa.select(nodes).order_by(nodes.c.id)
_COMMITS = sa.select(commits).order_by(commits.c.size)

_Rows = Iterator[Sequence[Any]]


class Unsigned(Tampered):
    """A commit's entries agree with each other but not with its signature."""

    def __init__(self, start: int, end: int) -> None:
        super().__init__(
            start, f"entries {start} to {end - 1} are not what the ledger's key signed"
        )
        self.span = range(start, end)


class ChainCheck:
    """One pass over the entries.

    The head's signature vouches for every entry. `every_commit` checks the earlier signatures
    too, which costs far more than the hashing and places a forgery within one commit.
    """

    def __init__(
        self,
        conn: sa.Connection,
        history: KeyHistory,
        checkpoints: Sequence[Checkpoint],
        *,
        every_commit: bool,
    ) -> None:
        self._conn = conn
        self._history = history
        self._checkpoints = sorted(checkpoints, key=lambda held: held.size, reverse=True)
        self._every_commit = every_commit
        self._frontier = Frontier()
        self._signed = 0  # entries under a good signature
        self._witnessed = 0  # entries under a checkpoint that matched
        self._bad_node: Tampered | None = None

    def run(self, progress: Callable[[int], None]) -> tuple[int, bytes]:
        """Return the size and root of the tree, or raise `Tampered`."""
        wanted = _COMMITS if self._every_commit else LAST_COMMIT
        try:
            with ExitStack() as open_results:
                # While a result is open, SQLite shows all three the same snapshot.
                rows, stored, signed = (
                    iter(open_results.enter_context(stream(self._conn, query)))
                    for query in (_ENTRIES, _NODES, wanted)
                )
                self._walk(rows, stored, (Commit(*row) for row in signed), progress)
        except READ_ERRORS as error:
            raise unreadable(error, self._frontier.size) from None
        return self._frontier.size, self._frontier.root()

    def _walk(
        self, rows: _Rows, stored: _Rows, signed: Iterator[Commit], progress: Callable[[int], None]
    ) -> None:
        size, previous, push = 0, NO_PREVIOUS, self._frontier.push
        commit = next(signed, None)
        self._compare_checkpoints()
        stop = self._next_stop(commit)
        for index, leaf, stored_hash in rows:
            # 1. The entry is in its place, unchanged, and cites the one before it.
            if index != size:
                if isinstance(index, int) and index > size:
                    raise Tampered(size, "it is missing")
                raise Tampered(size, "a row was inserted before it")
            if type(leaf) is not bytes:
                raise Tampered(index, "its header cannot be read")
            digest = sha256(b"\x00" + leaf).digest()
            if (
                digest != stored_hash
                or b'"index":%d,' % index not in leaf
                or previous.hex().encode() not in leaf
            ):
                raise self._diagnose(leaf, stored_hash, previous, commit)
            # 2. The stored nodes, from which proofs are served, are those of the true tree.
            completed = push(digest)
            size, previous = size + 1, digest
            if len(completed) > LOWEST_STORED:
                self._compare_nodes(completed, stored)
            # 3. The root is the one that was signed, and the one that was published.
            if size == stop:
                if commit and commit.size <= size:
                    self._check_commit(commit)
                    commit = next(signed, None)
                self._compare_checkpoints()
                stop = self._next_stop(commit)
                if size % PROGRESS_STEP == 0:
                    progress(size)
        self._check_end(commit, stored)

    def _next_stop(self, commit: Commit | None) -> int:
        size = self._frontier.size
        stops = [size + PROGRESS_STEP - size % PROGRESS_STEP]
        if commit:
            if not isinstance(commit.size, int) or commit.size <= size:
                raise Tampered(size, "a stored commit has an impossible size")
            stops.append(commit.size)
        if self._checkpoints:
            stops.append(self._checkpoints[-1].size)
        return min(stops)

    def _diagnose(
        self, leaf: bytes, stored_hash: object, previous: bytes, commit: Commit | None
    ) -> Tampered:
        """Either end of a broken link may be at fault. What comes after it tells which."""
        index, digest = self._frontier.size, leaf_hash(leaf)
        following = self._conn.scalar(LEAF_AT, {"index": index + 1})

        def cited_next(candidate: bytes) -> bool:
            return isinstance(following, bytes) and candidate.hex().encode() in following

        # 1. A sound entry, one place late, was displaced by the one before it.
        displaced = b'"index":%d,' % (index - 1) in leaf and digest != previous
        if displaced and index > self._signed and cited_next(digest):
            return Tampered(index - 1, "it was inserted")
        cited = stored_header(index, leaf).previous
        if digest != stored_hash:
            return Tampered(index, "its header, or the hash stored with it, was changed")
        # 2. It is this end if the other is signed, or if mending the link gives the leaf that
        # the next entry cites or that the commit ends in.
        mended = leaf_hash(leaf.replace(cited.encode(), previous.hex().encode()))
        root = fold([*self._frontier.peaks, mended])
        if index == self._signed or cited_next(mended) or (commit and commit.root == root):
            return Tampered(index, "it does not cite the entry before it")
        return Tampered(index - 1, "it is not the entry that the next one cites")

    def _compare_nodes(self, completed: list[bytes], stored: _Rows) -> None:
        size = self._frontier.size
        for height in range(LOWEST_STORED, len(completed)):
            expected = (node_id(size, height), completed[height])
            # Kept for the end: a changed entry also spoils its nodes, and is the better finding.
            if self._bad_node is None and tuple(next(stored, ())) != expected:
                reason = "a stored tree node over it is missing or was changed"
                self._bad_node = Tampered(size - (1 << height), reason)

    def _check_commit(self, commit: Commit) -> None:
        if commit.root != self._frontier.root() or self._history.open(commit) is None:
            raise Unsigned(self._signed, commit.size)
        self._signed = commit.size

    def _compare_checkpoints(self) -> None:
        size = self._frontier.size
        while self._checkpoints and self._checkpoints[-1].size == size:
            if self._checkpoints.pop().root != self._frontier.root():
                reason = f"the ledger forks from the checkpoint of size {size}, here or later"
                raise Tampered(self._witnessed, reason)
            self._witnessed = size

    def _check_end(self, commit: Commit | None, stored: _Rows) -> None:
        size = self._frontier.size
        if commit:
            raise Tampered(size, f"it is missing, though a commit has {commit.size} entries")
        if self._signed < size:
            raise Tampered(self._signed, "it lies past the last signed commit")
        known = max([self._history.current_start, *(held.size for held in self._checkpoints)])
        if size < known:
            reason = f"the ledger once had {known} entries, so it was truncated or rolled back"
            raise Tampered(size, f"it is missing: {reason}")
        if self._bad_node:
            raise self._bad_node
        if next(stored, None) is not None:
            raise Tampered(size, "it is missing, though a stored tree node lies past the head")
