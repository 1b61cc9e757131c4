"""Removing memories, for a deletion or an expiry."""

from collections.abc import Sequence

from twincore.errors import Conflict
from twincore.schemas.actions import Action
from twincore.schemas.kinds import StateBody
from twincore.storage.caller import Caller, Refusal
from twincore.storage.choices import Deletion
from twincore.storage.commit import Commit
from twincore.storage.database import chunks
from twincore.storage.owner import Owner
from twincore.storage.tables import catalogue, holds


def require_no_hold(commit: Commit, owner: Owner, memory: str | None = None) -> None:
    if holds.of_subject(commit.connection, owner.subject):
        error = Conflict("This user's data is under a legal hold.", code="held")
        raise Refusal(error, owner, memory=memory)


def remove(
    commit: Commit, caller: Caller, owner: Owner, rows: Sequence[catalogue.Row], action: Action
) -> None:
    """Remove these, and whatever was made from them."""
    doomed, reached = {row.id: row for row in rows}, rows
    # State that was inherited is in use, so it does not end when its source lies idle.
    spared = StateBody.kind if action is Action.EXPIRE else ""
    while reached:
        found = catalogue.made_from(commit.connection, owner.id, [row.id for row in reached])
        reached = [row for row in found if row.id not in doomed and row.kind != spared]
        doomed |= {row.id: row for row in reached}
    for part in chunks(doomed.values()):
        commit.destroy(caller, owner, part, action)
    for row in rows if action is Action.DELETE else ():
        commit.note(Deletion(subject=owner.subject, id=row.id))
