"""Signed commits, and the keys that may sign them."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from ._checkpoint import Checkpoint, checkpoint_text
from ._errors import AuditError
from ._notes import VerifierKey, is_signed, join_note
from ._schema import commits


class Commit(NamedTuple):
    """A row of `commits`, not yet trusted."""

    size: int
    root: bytes
    signature: bytes


LAST_COMMIT = sa.select(commits).order_by(commits.c.size.desc()).limit(1)


def last_commit(conn: sa.Connection) -> Commit | None:
    row = conn.execute(LAST_COMMIT).first()
    return None if row is None else Commit(*row)


class KeyHistory:
    """Each key signs the commits that grow the tree past its start, until a later key starts."""

    def __init__(self, keys: Sequence[tuple[VerifierKey, int]]) -> None:
        if not keys or min(start for _, start in keys) != 0:
            raise AuditError("a ledger needs a key that signs from size 0")
        self._newest_first = list(reversed(keys))
        self.keys = [key for key, _ in keys]
        self.current, self.current_start = keys[-1]

    def open(self, commit: Commit, checked: Commit | None = None) -> Checkpoint | None:
        """The commit as a checkpoint, or None unless the key in force at its size signed it.

        `checked` is one that this process signed or verified, which needs no second check.
        """
        size, root, signature = commit
        if not (isinstance(root, bytes) and isinstance(signature, bytes) and size > 0):
            return None
        key = next(key for key, start in self._newest_first if start < size)
        text = checkpoint_text(key.name, size, root)
        if commit != checked and not is_signed(text, key, signature):
            return None
        return Checkpoint(key.name, size, root, join_note(text, key, signature))
