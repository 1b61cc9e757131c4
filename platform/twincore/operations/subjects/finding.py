"""Finding the users whose memories hold a value. The value itself is never logged."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from twincore.engine.service import Service
from twincore.errors import Invalid
from twincore.operations.handlers import handles
from twincore.operations.subjects import publications
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.console import REVIEW_PURPOSE
from twincore.schemas.finding import Holder, Holders, Mention, ValueSearch
from twincore.schemas.kinds import Body, MaskingBody
from twincore.storage import indexing, records
from twincore.storage.caller import Caller
from twincore.storage.commit import Commit
from twincore.storage.database import Connection
from twincore.storage.owner import Owner
from twincore.storage.records import Record
from twincore.storage.store import Store
from twincore.storage.tables import catalogue, holds, statuses, value_index, vault
from twincore_guard import VaultValue

_MENTIONS = 5
_AROUND = 120


def hashes_of(store: Store, caller: Caller, value: str) -> set[str]:
    """What to look up in the index, which is whole once this returns."""
    if not any(character.isalnum() for character in value):
        raise Invalid("value: must have a letter or a digit")
    indexing.catch_up(store.keys)
    return value_index.hashes(store.keys.tenant(caller.tenant), value)


def matches(store: Store, owner: Owner, hashes: Collection[str]) -> list[VaultValue]:
    with store.keys.database.snapshot() as connection:
        ids = value_index.matching(connection, owner.id, hashes)
        return vault.spellings(connection, owner, ids)


def uses(connection: Connection, owner: Owner, values: Iterable[VaultValue]) -> list[catalogue.Row]:
    """The memories and then the records that hold one of these values, the newest first."""
    found = catalogue.users_of(connection, owner.id, [one.id for one in values]).values()
    rows = {row.id: row for some in found for row in some}.values()
    return sorted(rows, key=lambda row: (row.kind is not None, -row.entry))


@handles(routes.FIND_PERSON)
def search(service: Service, caller: Caller, wanted: ValueSearch) -> Holders:
    """The users whose vaults hold a value in any layout, and the documents that keep it.

    Raises `Invalid` for a value with no letter or digit.
    """
    store = service.store
    hashes, after = hashes_of(store, caller, wanted.value), wanted.cursor or ""
    named = _known_as(store, caller.tenant, wanted.value.strip())
    found = list(islice(_holders(store, hashes, named, after, wanted), wanted.limit + 1))
    page = found[: wanted.limit]
    kept = () if after else publications.keeping(store, caller.tenant, [(wanted.value, None)])
    documents = [document for document, _ in kept]

    def work(commit: Commit) -> None:
        commit.require_in_force(caller, None)
        counts = {"subjects": len(page), "documents": len(documents)}
        commit.log(caller, Action.FIND_PERSON, counts)
        for owner, holder in page:
            if shown := [mention.memory_id for mention in holder.mentions]:
                body = {"outcome": "served", "purpose": REVIEW_PURPOSE, "returned": shown}
                commit.log(caller, Action.MENTIONS, body, owner, core="user")

    service.record(work)
    items = [holder for _, holder in page]
    cursor = items[-1].subject if len(found) > len(page) else None
    return Holders(items=items, next=cursor, documents=documents)


def _known_as(store: Store, tenant: str, user_id: str) -> set[str]:
    """The subject that has this user id, and those into which it was merged."""
    owner, former = store.keys.find_subject(tenant, user_id), store.keys.formerly(tenant, user_id)
    targets = (store.ledger.query(statuses.read, subject).merged_into for subject in former)
    return set(filter(None, [owner.id if owner else None, *targets]))


def _holders(
    store: Store, hashes: set[str], named: set[str], after: str, wanted: ValueSearch
) -> Iterator[tuple[Owner, Holder]]:
    while True:
        indexed = store.keys.database.query(value_index.holders, hashes, after, wanted.limit + 1)
        later = {*indexed, *(subject for subject in named if subject > after)}
        if not (subjects := sorted(later)[: wanted.limit + 1]):
            return
        for owner in filter(None, map(store.keys.subject, subjects)):
            holder = _holder(store, owner, matches(store, owner, hashes), wanted.mentions)
            # A value that nothing uses is about to be swept.
            if holder and (holder.tokens or owner.id in named):
                yield owner, holder
        after = subjects[-1]


def _holder(store: Store, owner: Owner, values: list[VaultValue], mentions: bool) -> Holder | None:
    with store.ledger.snapshot() as connection:
        status = statuses.read(connection, owner.id)
        if status.erased or status.merged_into:
            return None
        rows, is_held = uses(connection, owner, values), holds.of_subject(connection, owner.id)
        memories = [row for row in rows if row.kind is None]
        # A fact only repeats its message, and a masking keeps no words.
        worded = memories or [row for row in rows if row.kind != MaskingBody.kind]
        opened = records.open_rows(store, connection, owner, worded[: _MENTIONS * mentions], Body)
    tokens = sorted({one.token for one in values}) if rows else []
    return Holder(
        subject=owner.id,
        user_id=store.keys.user_id(owner.id),
        memories=len(memories),
        records=len(rows) - len(memories),
        tokens=tokens,
        held=bool(is_held),
        mentions=[_mention(record, tokens) for record in opened],
    )


def _mention(record: Record[Body], tokens: list[str]) -> Mention:
    masked = record.masked
    said = f"{masked.speaker}: {masked.text}" if masked.speaker else masked.text
    parts = (said, masked.source or "", f"{masked.text}: {masked.metadata_in_words().text}")
    places = ((part, part.index(token)) for part in parts for token in tokens if token in part)
    text, at = next(places, (said, 0))  # only an earlier version holds it
    start, end = max(0, at - _AROUND), at + _AROUND
    excerpt = "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
    body = record.body
    return Mention(memory_id=record.id, kind=body.kind, occurred_at=body.occurred, text=excerpt)
