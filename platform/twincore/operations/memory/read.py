"""What every read does before and after it looks, and the two plain reads: list and get."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

from twincore.engine import filters
from twincore.engine.service import Service
from twincore.engine.visibility import MemoryInfo, Visibility
from twincore.operations.handlers import handles
from twincore.operations.memory import inspection, lookup, scope, screening, sessions
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.facts import UserRead
from twincore.schemas.fields import Page, cut_page
from twincore.schemas.kinds import Body
from twincore.schemas.memories import Get, Listing, Memory, Read, Recall
from twincore.storage import merges, records
from twincore.storage.batching import Needs
from twincore.storage.caller import Caller, forbid
from twincore.storage.commit import Commit
from twincore.storage.owner import Owner
from twincore.storage.records import Record, Stale
from twincore.storage.tables import statuses
from twincore.storage.tables.statuses import SubjectStatus
from twincore.storage.versions import stored_traits
from twincore_guard import Content, History, Masked, VaultValue
from twincore_routing import Decision, Traits


@dataclass(frozen=True)
class Reading:
    """A read that has been authorized, guarded and routed."""

    service: Service
    caller: Caller
    request: Read
    owner: Owner | None  # None for a user with no data
    status: SubjectStatus
    masked: Masked | None
    tests: Sequence[filters.Test]
    traits: Traits
    decision: Decision
    # Whether an officer may also see what a restriction or a withdrawal hides.
    oversees: bool
    # The types of the values that have been taken out of the vault for it.
    revealed: set[str] = field(default_factory=set)
    # Whether it shows what is kept past its expiry.
    sees_expired: bool = False

    @property
    def now(self) -> float:
        """The time that expiries are compared with."""
        return 0 if self.sees_expired else self.service.clock().timestamp()

    @property
    def user_visibility(self) -> Visibility | None:
        """None if this read may see nothing of the user's."""
        owner, routed = self.owner, self.decision.core in ("user", "both")
        usable = owner and owner.subject and routed and not self.status.frozen
        return self.visibility(owner) if owner and usable else None

    def visibility(self, owner: Owner) -> Visibility:
        status = self.status if owner.subject else SubjectStatus()
        service, request = self.service, self.request
        plain = Visibility(self.caller, owner, status, self.now)
        if not isinstance(request, Listing | Recall):
            return plain
        # A merged memory's path is known only by its hash under the key that it was written with.
        family = merges.family_of(service.store, owner) if request.path else []
        under = frozenset(one.path(request.path or ())[-1] for one in family)
        tests: list[filters.Test | filters.Within] = [*self.tests]
        return replace(plain, tests=tests + sessions.within(service, owner, request), under=under)

    def open(self, ids: Sequence[str], *others: Owner) -> dict[str, Record[Body]]:
        """The current records, in order. A view may be a moment old, so access is checked again."""
        owners = [*filter(None, [self.owner]), *others]
        found = records.fetch(self.service.store, ids, owners) if ids else {}
        now = self.now
        live = (found[memory] for memory in ids if memory in found)
        return {r.id: r for r in live if not r.row.has_lapsed(now) and is_reader(self.caller, r)}

    def values(self, contents: Iterable[Masked]) -> dict[int, VaultValue | None] | None:
        """What reveals these, if this read reveals. A value that the rule withholds is None."""
        if not (self.request.reveal and self.owner):
            return None
        found = self.service.vaults.values_in(self.owner, contents)
        allows = self.decision.may_reveal
        values = {id: one if allows(one.type) else None for id, one in found.items()}
        self.revealed.update(one.type for one in values.values() if one and not one.is_erased)
        return values

    def shown(self, found: Iterable[Record[Body]]) -> list[Memory]:
        found = list(found)
        values = self.values(record.masked for record in found)
        return [record.shown(values) for record in found]

    def record(
        self, action: Action, found: Iterable[Record[Body]], memory: str | None = None
    ) -> None:
        """Commit the read's entry. No result may leave before this returns."""
        found = list(found)
        work = partial(self.log, action=action, found=found, memory=memory)
        self.service.record(work, self.needs(found))

    def needs(self, found: Sequence[Record[Body]]) -> Needs:
        """What `log` checks."""
        subjects = [self.owner.id] if self.owner and self.owner.subject else []
        return Needs(self.caller.key, subjects, [record.id for record in found])

    def log(
        self,
        commit: Commit,
        action: Action,
        found: Sequence[Record[Body]],
        *,
        ids: list[str] | None = None,
        memory: str | None = None,
        more: Mapping[str, object] | None = None,
    ) -> None:
        """Raises `Stale` if anything has changed. With `ids`, the caller has checked the others."""
        commit.require_current(found)
        commit.require_in_force(self.caller, self.decision)
        if self.owner:
            now = commit.status(self.owner)
            now = lookup.as_seen_by(self.caller, now) if self.oversees else now
            if (now.frozen, now.withdrawn) != (self.status.frozen, self.status.withdrawn):
                raise Stale
            if now.withdrawn:
                commit.require_consent(self.owner, self.request.purpose)
        body = {
            "outcome": "restricted" if self.status.frozen else "served",
            "operation": action,
            "purpose": self.request.purpose,
            "returned": [record.id for record in found] if ids is None else ids,
            "facts": stored_traits(self.traits),
            **(more or {}),
        }
        if self.request.reveal:
            action, body["types"] = Action.REVEAL, sorted(self.revealed)
        core, rule = self.decision.core, self.decision.rule
        commit.log(self.caller, action, body, self.owner, core=core, memory=memory, rule=rule)


class RecallForTurn(Recall):
    """Its query has just been masked for this user, so the scan is in their notes."""


def is_reader(caller: Caller, record: Record[Body]) -> bool:
    return caller.is_among(record.body.readers) and caller.is_among(record.body.rule_readers)


def begin(service: Service, caller: Caller, request: Listing | Recall) -> Reading:
    """Authorize, guard and route a list or a recall. Raises `Refusal` or `Invalid`."""
    user = scope.concerns_user(caller, request.user_id)
    scope.require_reader(caller, request, user=user)
    owner = scope.find_owner(service, caller, request.user_id)
    if isinstance(request, RecallForTurn) and owner and not request.filters:
        with service.vaults.scans.of(owner.id) as notes:
            noted = History(request.query, notes=notes)
            return _begin(service, caller, request, owner, noted, user, False)
    content = content_of(request) if isinstance(request, Recall) or request.filters else None
    return _begin(service, caller, request, owner, content, user, isinstance(request, Listing))


def begin_user_read(
    service: Service, caller: Caller, request: UserRead, text: str | None = None
) -> Reading:
    """The same for a user's records. `text` is any wording of the caller's that it goes by."""
    scope.require_user(caller, request.user_id)
    scope.require_reader(caller, request, user=True)
    owner, content = scope.find_owner(service, caller, request.user_id), text and Content(text)
    # These reads feed an agent, so being an officer as well does not lift a restriction.
    return _begin(service, caller, request, owner, content or None, True, not caller.has("agent"))


def _begin(
    service: Service,
    caller: Caller,
    request: Read,
    owner: Owner | None,
    content: Content | None,
    user: bool,
    oversees: bool,
) -> Reading:
    rules, masked, tests = service.rules, None, []
    screening.check_labels(rules, request)
    if content:
        (scan,) = rules.scan([content])
        masked = service.vaults.mask(rules.guard, scan, owner, search=isinstance(request, Recall))
        if isinstance(request, Listing | Recall):
            tests = filters.compile_filters(request.filters, masked.metadata)
    traits = screening.read_traits(caller, masked, request, user=user)
    return routed(service, caller, request, owner, masked, traits, tests, oversees=oversees)


def routed(
    service: Service,
    caller: Caller,
    request: Read,
    owner: Owner | None,
    masked: Masked | None,
    traits: Traits,
    tests: Sequence[filters.Test] = (),
    *,
    oversees: bool = False,
) -> Reading:
    """Route a read that has been authorized and guarded."""
    decision = screening.decide(service.rules, traits, masked, owner)
    subject = owner.subject if owner else None
    status = service.store.ledger.query(statuses.read, subject) if subject else SubjectStatus()
    if status.erased:
        raise Stale
    status = lookup.as_seen_by(caller, status) if oversees else status
    return Reading(
        service, caller, request, owner, status, masked, tests, traits, decision, oversees
    )


def content_of(request: Listing | Recall) -> Content:
    query = request.query if isinstance(request, Recall) else ""
    return Content(query, metadata=filters.for_guard(request.filters))


@handles(routes.LIST)
def list_memories(service: Service, caller: Caller, listing: Listing) -> Page[Memory]:
    """A page of memories, oldest first.

    Raises what `begin` does, and `Refusal` for an officer's options from anyone else.
    """
    if (listing.containing or listing.preserved) and not caller.has("officer"):
        raise forbid("`containing` and `preserved` need the officer role.", "role_required")
    reading = begin(service, caller, listing)
    owner, ids, cursor = reading.owner, [], None
    if owner and listing.preserved:
        is_kept = service.store.ledger.query(inspection.is_preserved, owner.subject)
        reading = replace(reading, sees_expired=is_kept)
    if owner and not reading.status.frozen and reading.decision.core in (owner.core, "both"):
        index = service.views.level(owner).index
        shown = index.infos(index.shown(reading.visibility(owner)), int(listing.cursor or -1))
        if listing.containing:
            shown = _containing(reading, owner, shown, listing.containing)
        page, cursor = cut_page(shown, listing.limit, lambda info: info.order)
        ids = [info.id for info in page]
    found = list(reading.open(ids).values())
    items = sessions.named(service, listing, found, reading.shown(found))
    reading.record(Action.LIST, found)
    return Page[Memory](items=items, next=cursor)


def _containing(
    reading: Reading, owner: Owner, infos: Iterator[MemoryInfo], query: str
) -> Iterator[MemoryInfo]:
    while some := {info.id: info for info in islice(infos, 200)}:
        found = reading.open(list(some)).values()
        values = reading.service.vaults.values_in(owner, (record.masked for record in found))
        yield from (some[one.id] for one in found if inspection.has_words(one, values, query))


def begin_by_id(service: Service, caller: Caller, request: Get) -> tuple[Reading, Record[Body]]:
    """Raises what `lookup.find` and `begin` do."""
    scope.require_reader(caller, request, user=False)
    record = lookup.find(service, caller, request.id)
    owner = record.owner
    reading = _begin(service, caller, request, owner, None, owner.subject is not None, True)
    if reading.decision.core not in (owner.core, "both"):
        raise lookup.unknown(owner, request.id)
    if reading.status.frozen or reading.status.has_withdrawn(owner, record.body.purpose):
        raise Stale
    return reading, record


@handles(routes.GET)
def get(service: Service, caller: Caller, request: Get) -> Memory:
    """One memory or record, by its id.

    Raises what `begin_by_id` does.
    """
    reading, record = begin_by_id(service, caller, request)
    (memory,) = sessions.named(service, request, [record], reading.shown([record]))
    reading.record(Action.GET, [record], request.id)
    return memory
