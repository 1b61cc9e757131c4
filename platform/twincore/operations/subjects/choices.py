"""Restriction, consent and the blocklist. Each change is journalled, so that a restore keeps it."""

from twincore.storage.choices import BlocklistChange, StatusChange
from twincore.storage.commit import Commit
from twincore.storage.owner import Owner
from twincore.storage.tables import blocklist


def choose(commit: Commit, owner: Owner, restricted: bool, withdrawn: frozenset[str]) -> None:
    commit.set_status(
        owner.id, commit.status(owner)._replace(restricted=restricted, withdrawn=withdrawn)
    )
    commit.note(StatusChange(subject=owner.id, restricted=restricted, withdrawn=sorted(withdrawn)))


def restrict(commit: Commit, owner: Owner, *, on: bool) -> None:
    choose(commit, owner, on, commit.status(owner).withdrawn)


def consent(commit: Commit, owner: Owner, purpose: str, *, given: bool) -> None:
    before, this = commit.status(owner), {owner.hash("purpose", purpose)}
    withdrawn = before.withdrawn - this if given else before.withdrawn | this
    choose(commit, owner, before.restricted, withdrawn)


def set_blocked(commit: Commit, hashed: str, *, on: bool) -> bool:
    """Returns whether that changed anything."""
    commit.has_choices = True  # a repeat may follow an attempt that never reached the journal
    if changes := blocklist.has(commit.connection, hashed) != on:
        blocklist.put(commit.connection, hashed, on=on)
        commit.note(BlocklistChange(id=hashed, on=on))
    return changes
