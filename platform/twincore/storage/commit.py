"""One signed transaction of the ledger, and the checks that are made inside it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from twincore.schemas.actions import Action, Does
from twincore.schemas.kinds import Body, RecordBody
from twincore.schemas.stored import Compliance
from twincore.storage import shortenings
from twincore.storage.batching import Batch, Needs
from twincore.storage.caller import Caller, forbid
from twincore.storage.choices import Choice
from twincore.storage.database import Connection
from twincore.storage.owner import Owner
from twincore.storage.records import Entries, Kind, Record, Stale, open_version, versions
from twincore.storage.store import Store
from twincore.storage.tables import catalogue, extractions, idempotency, purges, statuses, tiers
from twincore.storage.tables.statuses import SubjectStatus
from twincore.storage.versions import _BY_THE_LEDGER, Placed, Routed, Version, stored_traits
from twincore_audit import Appender, Draft, Rows
from twincore_guard import Masked
from twincore_routing import Decision


def _require_no_change(action: Action) -> None:
    if action.does & Does.CHANGES:
        raise TypeError("A memory changes only through `put`, `move` and `destroy`.")


def needs_of(
    caller: Caller, versions: Sequence[Version[Body]], claims: Collection[tuple[str, str]] = ()
) -> Needs:
    """What `put` checks of these."""
    return Needs(
        caller.key,
        subjects=[one.owner.id for one in versions if one.owner.subject],
        memories=[record.id for one in versions for record in one.builds_on],
        values=[(one.owner.id, value) for one in versions for value in one.masked.value_ids],
        claims=claims,
    )


class Commit:
    """`now` is the clock's time, and `table` the digest in force."""

    def __init__(
        self, store: Store, batch: Batch, appender: Appender, now: datetime, table: str
    ) -> None:
        self.store = store
        self.now = now
        self.table = table
        self.has_choices = False
        self.keeps_choices = True
        self._batch = batch
        self._appender = appender
        self._statuses: dict[str, SubjectStatus] = {}

    @property
    def connection(self) -> Connection:
        """For any other statement. The job that takes it shares none of its own with the rest."""
        return self._batch.direct()

    def add(self, rows: Rows) -> None:
        """Insert these along with the entries."""
        self._batch.add(rows)

    def claim(self, owner: Owner, memory: str, key: str, request: str) -> None:
        """Give an idempotency key to a memory."""
        if not self._batch.claim(owner.id, key, memory, request):
            raise Stale  # a twin came first, and the next attempt gives its answer

    def note_use(self, record: Record[Body], score: float = 0) -> None:
        """Put off the end of a memory that fades, or of state that would lie idle."""
        if record.body.lasts_by_use:
            # Never an earlier time, or one read under a slow clock would end it.
            now = max(self.now.timestamp(), record.row.used_at or 0)
            relevance = record.row.relevance + score
            used = record.row._replace(used_at=now, relevance=relevance)
            self._batch.note_use(used._replace(expires_at=record.body.end(now, relevance)))

    def status(self, owner: Owner) -> SubjectStatus:
        """Recheck a subject, so that nothing lands after its erasure or its merge."""
        if owner.subject is None:
            return SubjectStatus()
        if owner.id not in self._statuses:
            found = self._batch.status(owner.id)
            # Until the ledger knows a subject, a sweep may take its key.
            is_gone = found.erased or found.merged_into
            if is_gone or not (found.recorded or self.store.keys.subject(owner.id)):
                raise Stale
            if not found.recorded:
                self.add(statuses.new(owner.id, owner.tenant))
            self._statuses[owner.id] = found
        return self._statuses[owner.id]

    def set_status(self, subject: str, status: SubjectStatus) -> None:
        statuses.update(self.connection, subject, status)
        self._statuses.pop(subject, None)

    def set_tier(self, subject: str, tier: tiers.Tier) -> None:
        tiers.put(self.connection, subject, tier)
        self._statuses.pop(subject, None)

    def _note_memory(self, owner: Owner, *, is_new: bool = True) -> None:
        """Have the tiers' job look again. A new memory cannot bring a user's time forward."""
        status = self.status(owner)
        if status.recorded and (status.tier.due is None or (status.tier.due and not is_new)):
            self.set_tier(owner.id, status.tier._replace(due=0))

    def require_in_force(self, caller: Caller, decision: Decision | None) -> None:
        """No request outlasts the table that routed it, or the revocation of its key."""
        if decision and decision.table != self.table:
            raise Stale
        if caller.key and self._batch.is_revoked(caller.key):
            raise Stale

    def require_consent(self, owner: Owner, purpose: str | None) -> None:
        if self.status(owner).has_withdrawn(owner, purpose):
            raise forbid("The user has withdrawn consent for this purpose.", "no_consent", owner)

    def require_current(self, seen: Collection[Record[Body]]) -> None:
        now = self._batch.rows([record.row.id for record in seen]) if seen else {}
        for record in seen:
            before = record.row
            if (row := now.get(before.id)) == before:
                continue
            if row is None or row.entry != before.entry:
                raise Stale
            # With no use in between, only a shortening moves an expiry. Noting a use would undo it.
            if row._replace(expires_at=before.expires_at) == before:
                raise Stale

    def log(
        self,
        caller: Caller,
        action: Action,
        body: Mapping[str, Any],
        owner: Owner | None = None,
        **header: str | None,
    ) -> int:
        """Append an operation entry, with its body sealed under `owner` or the caller's tenant."""
        _require_no_change(action)
        owner = owner or self.store.keys.tenant(caller.tenant)
        return self._append(caller, action, {"operation": body}, owner, **header)[0]

    def log_header(
        self,
        caller: Caller,
        action: Action,
        subject: str | None,
        ref: str | None,
        log: str = "operation",
        core: str | None = None,
    ) -> int:
        """Append an entry with no body, as those about an erased subject must be."""
        _require_no_change(action)
        who = caller.tenant, caller.actor
        return self._appender.append(
            Draft(log, action.value, *who, self.table, core, subject, ref=ref)
        )

    def _append(
        self,
        caller: Caller,
        action: Action,
        bodies: Mapping[str, Mapping[str, Any]],
        owner: Owner,
        **header: str | None,
    ) -> list[int]:
        """An entry for each of `bodies`, which are by log."""
        self.status(owner)
        rest: dict[str, Any] = {"subject": owner.subject, "key": owner.seal_key, **header}
        same, append = (action.value, owner.tenant, caller.actor, self.table), self._appender.append
        return [append(Draft(log, *same, body=body, **rest)) for log, body in bodies.items()]

    def _log_change(
        self,
        caller: Caller,
        action: Action,
        bodies: Sequence[Mapping[str, Any]],
        owner: Owner,
        **header: str | None,
    ) -> Entries:
        logs = dict(zip(Entries._fields, bodies, strict=True))
        return Entries(*self._append(caller, action, logs, owner, **header))

    def put(self, caller: Caller, version: Version[Kind]) -> Placed[Kind]:
        """The only way to store a version: admit it, log its three entries, and catalogue it."""
        if (action := version.action) is Action.SKIP:
            raise TypeError("The table dropped this version, so it goes to `skip`.")
        is_correction = self._admit(caller, version)
        placement, masked, owner = version.placement, version.masked, version.owner
        operation, body, compliance = version.bodies(self.now)
        bodies = operation, {**masked.stored(), **body.dump()}, compliance.dump()
        header = {"core": placement.core, "memory": version.id, "rule": placement.rule}
        entries = self._log_change(caller, action, bodies, owner, **header)

        if action.does & Does.EMBEDS:
            self._note_memory(owner, is_new=version.previous is None)
        before = version.previous.row if version.previous else None
        row = catalogue.row_of(
            version.id, owner.tenant, owner.id, placement.core, entries.operation
        )
        row = (before or row).stored(body, entries.semantic, self.now.timestamp())
        if before:
            catalogue.update(self.connection, row)
            if row.core != catalogue.NO_CORE:
                tiers.drop_vectors(self.connection, [row.id])
            used = catalogue.values_used(self.connection, owner.id, row.id)
            catalogue.add_uses(self.connection, row, masked.value_ids - used)
        else:
            cited = body.sources if isinstance(body, RecordBody) else ()
            self.add(catalogue.new(row, masked.value_ids, cited))
        record = Record(row, owner, body, masked)
        return Placed(_BY_THE_LEDGER, record, placement.rule, compliance, entries, is_correction)

    def skip(self, caller: Caller, version: Version[Body]) -> int:
        """Log that the table dropped a write as chatter."""
        routed = version.placement
        assert isinstance(routed, Routed)
        self._admit(caller, version)
        body = {"outcome": "chatter", "facts": stored_traits(routed.traits)}
        return self.log(caller, Action.SKIP, body, version.owner, rule=routed.rule)

    def _admit(self, caller: Caller, version: Version[Body]) -> bool:
        """Recheck what may have changed since the guard ran. True for an officer's correction."""
        owner, body, placement = version.owner, version.body, version.placement
        self.require_in_force(caller, placement.decision if isinstance(placement, Routed) else None)
        status, values = self.status(owner), version.masked.value_ids
        if values and not self._batch.has_values(owner.id, values):
            raise Stale  # a sweep came between the masking and this commit
        self.require_current(version.builds_on)
        if isinstance(body, RecordBody) and body.alone and version.previous is None:
            where = owner.id, body.kind, body.slot, self.now.timestamp()
            if catalogue.in_slot(self.connection, *where, exact=True):
                raise Stale
        # A person's right to a correction outlasts their restriction and their consent. So does
        # the retraction of a fact that rested on what was corrected.
        is_retraction = version.previous is not None and version.ttl_seconds == 0
        is_inherited = isinstance(placement, Placed) and (placement.is_correction or is_retraction)
        if is_inherited or (version.action is Action.UPDATE and caller.has("officer")):
            return True
        if status.frozen:
            raise forbid("This user's data is restricted.", "restricted", owner)
        self.require_consent(owner, body.purpose)
        return False

    def placed(self, record: Record[Kind]) -> Placed[Kind]:
        """How an earlier commit placed this record."""
        entries = Entries.around(record.row.entry)
        (entry,) = self.store.chain.entries(self.connection, [entries.compliance])
        compliance = Compliance.load(entry.body(record.owner.seal_key))
        return Placed(_BY_THE_LEDGER, record, entry.header.rule, compliance, entries)

    def move(
        self,
        caller: Caller,
        record: Record[Body],
        target: Owner,
        change: Callable[[Body, Masked], tuple[Body, Masked]],
    ) -> None:
        """Store every version again for another subject, under the same id and the same rules."""
        source, row = record.owner, record.row
        if not (source.subject and target.subject and source.tenant == target.tenant):
            raise ValueError("A memory moves only between two subjects of one tenant.")
        action = Action.MOVE_RECORD if isinstance(record.body, RecordBody) else Action.MOVE
        logged, values, shortened = [], set[int](), shortenings.read(self.connection)
        for semantic, compliance in versions(self.store, self.connection, source, row):
            body, masked = change(*open_version(semantic, source.seal_key, shortened))
            if type(masked) is not Masked:
                raise TypeError("A version needs masked content.")
            body = replace(body, stored_at=body.stored_at or semantic.header.time.isoformat())
            operation = {"outcome": "moved", "purpose": body.purpose}
            bodies = operation, {**masked.stored(), **body.dump()}, compliance.body(source.seal_key)
            header = {"core": target.core, "memory": row.id, "rule": semantic.header.rule}
            logged.append(self._log_change(caller, action, bodies, target, **header))
            values |= masked.value_ids
        slot = body.slot if isinstance(body, RecordBody) else None
        first, last = logged[0].operation, logged[-1].semantic
        moved = row._replace(owner=target.id, first_entry=first, entry=last, slot=slot)
        catalogue.move(self.connection, row, moved.ending_by(body.expiry), values)
        if action is Action.MOVE:
            tiers.drop_vectors(self.connection, [row.id])
            self._note_memory(target)

    def destroy(
        self, caller: Caller, owner: Owner, rows: Sequence[catalogue.Row], action: Action
    ) -> None:
        """Destroy every version's semantic body, and owe a purge of the vectors and the values."""
        if not rows:
            return
        connection, chain, ids = self.connection, self.store.chain, [row.id for row in rows]
        self.flush()
        placed = [entry.header for entry in chain.entries(connection, [row.entry for row in rows])]
        chain.destroy_memory_bodies(connection, ids)
        state = catalogue.STATE_AFTER[action]
        for row, by in zip(rows, placed, strict=True):
            # No rule decides a removal. The entry cites the one that placed the memory.
            compliance = {"verdict": state, "placed_by": {"rule": by.rule, "table": by.table}}
            bodies = {"outcome": state}, {"versions_destroyed": row.version}, compliance
            entries = self._log_change(
                caller, action, bodies, owner, core=owner.core, memory=row.id
            )
            catalogue.update(connection, row.removed(state, entries.semantic))
        catalogue.unlink(connection, owner.id, ids)
        extractions.drop(connection, ids)
        tiers.drop_vectors(connection, ids)
        self._note_memory(owner, is_new=False)
        idempotency.forget_requests(connection, ids)
        purges.owe(connection, purges.Row(owner.id, owner.tenant, entries.semantic))

    def note(self, choice: Choice) -> None:
        """Journal a choice that a restore must not undo."""
        if self.keeps_choices:
            self.store.journal.note(self.connection, replace(choice, time=self.now.timestamp()))
            self.has_choices = True

    def flush(self) -> None:
        """Sign and insert the entries so far, so that this transaction can read them."""
        self._appender.finish(self._batch.take())
