"""What every read does before and after it looks, and the two plain reads: list and get."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import sqlalchemy as sa

from twincore.access import scope
from twincore.access.caller import Caller
from twincore.errors import Invalid
from twincore.memory import catalogue, filters, lookup, paths, screening
from twincore.memory.catalogue import Record
from twincore.memory.views import Lens
from twincore.service import Service
from twincore.storage import standing
from twincore.storage.owner import Owner
from twincore.storage.recorder import Commit, Stale
from twincore.storage.standing import Standing
from twincore.storage.tables import memories, vault
from twincore.wire.fields import Page
from twincore.wire.layers import Look
from twincore.wire.memories import Get, Listing, Memory, Read, Recall
from twincore_guard import Content, Masked, VaultValue
from twincore_routing import Decision, Facts


@dataclass(frozen=True)
class Reading:
    """A read that has been authorized, guarded and routed."""

    service: Service
    caller: Caller
    request: Read
    owner: Owner | None  # None for a user with no data
    standing: Standing
    masked: Masked | None
    tests: Sequence[filters.Test]
    facts: Facts
    decision: Decision
    # Whether an officer reads, and so also sees what a restriction or a withdrawal hides.
    oversees: bool = True

    @property
    def user_lens(self) -> Lens | None:
        """None if this read may see nothing of the user's."""
        owner, routed = self.owner, self.decision.core in ("user", "both")
        usable = owner and owner.subject and routed and not self.standing.frozen
        return self.lens(owner) if owner and usable else None

    def lens(self, owner: Owner) -> Lens:
        chosen = self.standing if owner.subject else Standing()
        now = self.service.clock().timestamp()
        path = self.request.path if isinstance(self.request, Listing | Recall) else None
        under = paths.hashed(owner, path)[-1] if path else None
        return Lens(self.caller, owner, chosen, now, self.tests, under=under)

    def values(self, contents: Iterable[Masked]) -> dict[int, VaultValue] | None:
        """What reveals these, if this read reveals."""
        reveals = self.request.reveal and self.owner
        return values_in(self.service, reveals, contents) if reveals else None

    def shown(self, records: Sequence[Record]) -> list[dict[str, Any]]:
        values = self.values(record.masked for record in records)
        return [record.fields(values) for record in records]

    def log(
        self, commit: Commit, action: str, records: Sequence[Record], memory: str | None = None
    ) -> None:
        """No result leaves before this commits, and none that has changed since it was read."""
        catalogue.require_current(commit.connection, records)
        self.log_ids(commit, action, [record.row.id for record in records], memory)

    def log_ids(
        self, commit: Commit, action: str, ids: list[str], memory: str | None = None
    ) -> None:
        """For a caller that has checked, in this commit, that none of these has changed."""
        screening.require_in_force(commit, self.decision)
        commit.require_key(self.caller)
        if self.owner:
            now, then = commit.standing(self.owner), self.standing
            if self.oversees:
                now = lookup.as_seen_by(self.caller, now)
            if (now.frozen, now.withdrawn) != (then.frozen, then.withdrawn):
                raise Stale
            if now.withdrawn:
                screening.require_consent(commit, self.owner, self.request.purpose)
        body = {
            "outcome": "restricted" if self.standing.frozen else "served",
            "operation": action,
            "purpose": self.request.purpose,
            "returned": ids,
            "facts": screening.stored_facts(self.facts),
        }
        commit.log(
            self.caller,
            "reveal" if self.request.reveal else action,
            body,
            self.owner,
            core=self.decision.core,
            memory=memory,
            rule=self.decision.rule,
        )


def begin(service: Service, caller: Caller, request: Listing | Recall) -> Reading:
    user = scope.concerns_user(caller, request.user_id)
    scope.require_reader(caller, request, user=user)
    owner = scope.find_owner(service, caller, request.user_id)
    rules = service.rules
    screening.check_labels(rules, request)
    masked, tests = None, []
    if isinstance(request, Recall) or request.filters:
        (scan,) = rules.scan([content_of(request)])
        masked = service.vaults.mask(rules.guard, scan, owner)
        tests = filters.compile_filters(request.filters, masked.metadata)
    facts = facts_of(caller, request, masked, user=user)
    decision = screening.decide(rules, facts, masked, owner)
    chosen, oversees = _standing(service, owner), isinstance(request, Listing)
    if oversees:
        chosen = lookup.as_seen_by(caller, chosen)
    return Reading(
        service, caller, request, owner, chosen, masked, tests, facts, decision, oversees
    )


def begin_look(service: Service, caller: Caller, look: Look, text: str | None = None) -> Reading:
    """Begin a read of a user's records. `text` is any wording of the caller's that it goes by."""
    if not scope.concerns_user(caller, look.user_id):
        raise Invalid("user_id: is needed, unless the key is bound to a user")
    scope.require_reader(caller, look, user=True)
    owner, rules, masked = scope.find_owner(service, caller, look.user_id), service.rules, None
    screening.check_labels(rules, look)
    if text is not None:
        masked = service.vaults.mask(rules.guard, rules.scan([Content(text)])[0], owner)
    facts = facts_of(caller, look, masked, user=True)
    decision = screening.decide(rules, facts, masked, owner)
    # These reads feed an agent, so being an officer as well does not lift a restriction.
    chosen, oversees = _standing(service, owner), not caller.has("agent")
    if oversees:
        chosen = lookup.as_seen_by(caller, chosen)
    return Reading(service, caller, look, owner, chosen, masked, (), facts, decision, oversees)


def content_of(request: Listing | Recall) -> Content:
    query = request.query if isinstance(request, Recall) else ""
    return Content(query, metadata=filters.for_guard(request.filters))


def facts_of(caller: Caller, request: Read, masked: Masked | None, *, user: bool) -> Facts:
    intent = getattr(request, "intent", None)
    return screening.facts_of(
        caller, "recall", masked, has_user=user, intent=intent, purpose=request.purpose
    )


def _standing(service: Service, owner: Owner | None) -> Standing:
    if owner is None or owner.subject is None:
        return Standing()
    with service.store.ledger.read() as connection:
        found = standing.read(connection, owner.subject)
    if found.erased:
        raise Stale
    return found


def list_memories(service: Service, caller: Caller, listing: Listing) -> Page[Memory]:
    reading = begin(service, caller, listing)
    owner, page = reading.owner, []
    if owner and not reading.standing.frozen and reading.decision.core in (owner.core, "both"):
        lens = reading.lens(owner)
        with service.views.current(owner) as view:
            cards = view.ordered()
            start = bisect_right(cards, int(listing.cursor or -1), key=lambda card: card.order)
            rest = (cards[n] for n in range(start, len(cards)))
            page = list(islice(filter(lens.shows, rest), listing.limit + 1))
    cursor = str(page[-2].order) if len(page) > listing.limit else None
    ids = [card.id for card in page[: listing.limit]]
    records = list(visible(reading, ids, [owner] if owner else []).values())
    items = [Memory(**fields) for fields in reading.shown(records)]
    service.record(lambda commit: reading.log(commit, "list", records))
    return Page[Memory](items=items, next=cursor)


def visible(reading: Reading, ids: Sequence[str], owners: Sequence[Owner]) -> dict[str, Record]:
    """The current records, in order. A view may be a moment old, so access is checked again."""
    if not ids:
        return {}
    found = catalogue.fetch(reading.service.store, ids, owners)
    now, caller = reading.service.clock(), reading.caller
    return {
        memory: record
        for memory in ids
        if (record := found.get(memory))
        and record.is_served(now)
        and caller.is_among(record.body["readers"])
        and caller.is_among(record.body["rule_readers"])
    }


def values_in(service: Service, owner: Owner, contents: Iterable[Masked]) -> dict[int, VaultValue]:
    """The values behind these contents' tokens, and no others of the vault's."""
    ids = {value for masked in contents for value in masked.value_ids}
    if not ids:
        return {}
    mine = sa.select(vault).where(vault.c.subject == owner.id)
    with service.store.keys.database.read() as connection:
        parts = (connection.execute(mine.where(vault.c.id.in_(p))) for p in catalogue.chunks(ids))
        rows = [row for part in parts for row in part]
    if len(rows) < len(ids):
        raise Stale
    return {row.id: VaultValue(*owner.open(row.sealed, f"value {row.id}")) for row in rows}


def faded(service: Service, ids: Collection[str]) -> set[str]:
    """Those that decay has ended. Only the catalogue knows, since each use puts that off."""
    if not ids:
        return set()
    ended = sa.select(memories.c.id).where(memories.c.expires_at <= service.clock().timestamp())
    with service.store.ledger.read() as connection:
        return set(connection.scalars(ended.where(memories.c.id.in_(ids))))


def require_unchanged(commit: Commit, owner: Owner, ids: Collection[str], seen: int) -> None:
    """Start again if any of these, taken from a view as of the entry `seen`, has changed."""
    later = sa.select(memories.c.id).where(memories.c.owner == owner.id, memories.c.entry > seen)
    if ids and not set(commit.connection.scalars(later)).isdisjoint(ids):
        raise Stale


def get(service: Service, caller: Caller, request: Get) -> Memory:
    scope.require_reader(caller, request, user=False)
    record = lookup.find(service, caller, request.id)
    owner, rules = record.owner, service.rules
    screening.check_labels(rules, request)
    facts = facts_of(caller, request, None, user=owner.subject is not None)
    decision = screening.decide(rules, facts, None, owner)
    if decision.core not in (owner.core, "both"):
        raise lookup.unknown(owner, request.id)
    chosen = lookup.as_seen_by(caller, _standing(service, owner))
    if chosen.frozen or chosen.has_withdrawn(owner, record.body["purpose"]):
        raise Stale
    reading = Reading(service, caller, request, owner, chosen, None, (), facts, decision)
    (fields,) = reading.shown([record])
    service.record(lambda commit: reading.log(commit, "get", [record], request.id))
    return Memory(**fields)
