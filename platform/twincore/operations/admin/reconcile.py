"""Compare the stores with the journal, and carry out the choices that they lack.

A restore uses this to catch up, and fsck to notice a choice that was undone by editing a row.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from twincore.operations import keys
from twincore.operations.memory import removal, retention
from twincore.operations.subjects import choices, details, erasure, holds, merging, value_erasure
from twincore.schemas.actions import Action
from twincore.storage import choices as journalled
from twincore.storage import shortenings
from twincore.storage.caller import Caller
from twincore.storage.choices import Choice, Erasure, Merger, ValueChoice, is_final, topic
from twincore.storage.commit import Commit
from twincore.storage.database import Connection
from twincore.storage.owner import Owner
from twincore.storage.store import Store
from twincore.storage.tables import api_keys, blocklist, catalogue, register, statuses
from twincore.storage.tables.holds import find as find_hold

_Missing = tuple[str, Callable[[Commit], object]]


class Gap(NamedTuple):
    what: str
    close: Callable[[Commit], object]
    choice: Choice


def gaps(store: Store, caller: Caller, journal: Iterable[Choice]) -> Iterator[Gap]:
    """Each is judged when it is reached, so close one before asking for the next."""
    latest: dict[tuple[str, str], Choice] = {}
    for choice in journal:
        if not is_final(latest.get(topic(choice))):
            latest[topic(choice)] = choice
    for choice in sorted(latest.values(), key=_turn):
        with store.ledger.snapshot() as connection:
            missing = _missing(store, connection, caller, choice)
        if missing:
            yield Gap(*missing, choice)


def _turn(choice: Choice) -> tuple[int, float, int]:
    # Erasures first: nothing else about an erased subject matters, and their keys may be gone.
    if isinstance(choice, Erasure) and is_final(choice):
        return 0, 0, 0
    # Then merges, which may make the subjects that later choices are about. They mix two vaults,
    # so a value that was erased before one must be gone by then.
    if isinstance(choice, Merger | ValueChoice):
        return 1, choice.time, choice.number
    return 2, 0, 0


def _missing(
    store: Store, connection: Connection, caller: Caller, choice: Choice
) -> _Missing | None:
    match choice:
        case Erasure():
            return _erasure(store, connection, replace(caller, tenant=choice.tenant), choice)
        case ValueChoice():
            if value_erasure.is_owed(store, connection, choice):
                caller = replace(caller, tenant=choice.tenant)
                what = f"a value of subject {choice.subject} should be {choice.state}"
                return what, lambda commit: value_erasure.repeat(commit, caller, choice)
        case journalled.RetentionChange(id=proposal, days=days):
            if proposal not in (one.proposal for one in shortenings.logged(store, connection)):
                what = f"proposal {proposal} applied its retention to what was stored"
                return what, lambda commit: retention.apply(commit, caller, proposal, days)
        case journalled.KeyChange(id=key, state=state):
            stored = api_keys.find(connection, key)
            if stored and stored.state not in (state, "revoked"):
                what = f"API key {key} should be {state}"
                return what, lambda commit: keys.set_state(commit, caller, key, state)
        case journalled.BlocklistChange(id=hashed, on=on):
            if blocklist.has(connection, hashed) != on:
                what = "a block is missing" if on else "a block was lifted"
                return what, lambda commit: choices.set_blocked(commit, hashed, on=on)
        case journalled.Deletion(id=memory):
            row = catalogue.by_id(connection, [memory]).get(memory)
            stands = row and row.is_live and not statuses.read(connection, choice.subject).erased
            if row and stands and (owner := store.keys.owner(row.tenant, row.owner)):
                what = f"memory {memory} was deleted"
                return what, lambda c: removal.remove(c, caller, owner, [row], Action.DELETE)
        case Merger():
            status, target = (statuses.read(connection, s) for s in (choice.subject, choice.target))
            is_owed = not (status.erased or status.merged_into or target.erased)
            if is_owed and (source := store.keys.subject(choice.subject)):
                what = f"subject {source.id} was merged into {choice.target}"
                return what, lambda commit: merging.repeat(commit, caller, source, choice)
        case _ if not (status := statuses.read(connection, choice.subject)).erased:
            # A merged subject's holds went with its data. Its other choices became the target's.
            if status.merged_into and isinstance(choice, journalled.StatusChange):
                return None
            if subject := store.keys.subject(status.merged_into or choice.subject):
                caller = replace(caller, tenant=subject.tenant)
                return _of_subject(connection, caller, subject, choice)
    return None


def _of_subject(
    connection: Connection,
    caller: Caller,
    owner: Owner,
    choice: journalled.StatusChange | journalled.HoldChange,
) -> _Missing | None:
    if isinstance(choice, journalled.HoldChange):
        hold = choice.id
        if bool(find_hold(connection, hold)) == choice.on:
            return None
        if choice.on:
            return f"hold {hold} is missing", lambda c: holds.add(c, caller, owner, hold, None)
        return f"hold {hold} was released", lambda c: holds.lift(c, caller, owner.id, hold)
    now = statuses.read(connection, owner.id)
    wanted = choice.restricted, frozenset(choice.withdrawn)

    def close(commit: Commit) -> None:
        commit.log(caller, Action.STATUS_RESTORE, {"restricted": wanted[0]}, owner)
        choices.choose(commit, owner, *wanted)

    what = f"subject {owner.id} chose another restriction or consent"
    return None if (now.restricted, now.withdrawn) == wanted else (what, close)


def _erasure(
    store: Store, connection: Connection, caller: Caller, choice: Erasure
) -> _Missing | None:
    subject, state = choice.subject, choice.state
    status, known = statuses.read(connection, subject), register.find(connection, choice.id)
    if status.merged_into and state != "erased":
        return None
    if status.erased or not (status.recorded or store.keys.subject(subject)):
        return None
    held = known is not None and known.status == "held"
    if (state == "held" and held and status.awaits_erasure) or (state == "refused" and not held):
        return None

    def close(commit: Commit) -> None:
        if not status.recorded:
            commit.add(statuses.new(subject, caller.tenant))
        entry = commit.log_header(caller, Action.REQUEST_RESTORE, subject, choice.id)
        if (row := register.find(commit.connection, choice.id)) is None:
            dates = choice.received_at, choice.due_at
            row = register.Row(
                choice.id, entry, caller.tenant, subject, "erasure", "pending", *dates
            )
            register.add(commit.connection, row := row._replace(block=choice.block))
        elif row.subject != subject:  # it was given to this user after the backup
            if owner := store.keys.subject(subject):
                row = details.keeping(store, row, owner, details.read(store, row))
            else:
                row = row._replace(subject=subject, details=None, lookup=None)
            register.update(commit.connection, row := row._replace(block=choice.block))
        if state == "erased":
            erasure.commit_erasure(commit, caller, subject, [row])
        else:
            erasure.set_waiting(commit, subject, row, state)

    return f"request {choice.id} should leave subject {subject} {state}", close
