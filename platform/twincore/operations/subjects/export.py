"""Everything held about one user, revealed. It is made when fetched and never stored."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import timedelta
from typing import Any

from pydantic_core import to_jsonable_python

from twincore.engine.service import Service
from twincore.engine.visibility import Visibility
from twincore.operations.facts import facts, scenes
from twincore.operations.subjects import details, holds
from twincore.schemas.actions import Action, Does
from twincore.schemas.memories import Memory
from twincore.schemas.stored import Compliance, Operation
from twincore.storage import merges, shortenings
from twincore.storage.caller import Caller
from twincore.storage.database import Connection
from twincore.storage.owner import Owner
from twincore.storage.records import Record, open_version
from twincore.storage.store import Store
from twincore.storage.tables import actors, catalogue, register
from twincore.storage.tables.statuses import SubjectStatus
from twincore_audit import Entry
from twincore_guard import VaultValue

FORMAT = "twincore-export-1"
_STORES = Action.that(Does.STORES)
_VERSIONED = {"version", "text", "speaker", "source", "metadata"}
# For each memory, the semantic and the compliance entry of each version, oldest first.
_Histories = Mapping[str | None, list[Entry]]


def make(service: Service, caller: Caller, owner: Owner, request: register.Row) -> dict[str, Any]:
    store, names = service.store, actors.Names(service.store)
    histories, shown, held = defaultdict(list), {}, {}
    # With purges paused, no vault value goes between reading a memory and revealing it.
    with service.purging, store.ledger.snapshot() as connection:
        shortened = shortenings.read(connection)
        summary = holds.summarize(store, connection, owner)
        rows, values = catalogue.live(connection, owner.id), service.vaults.values(owner)
        for entry in store.entries(connection, subject=owner.id, action=_STORES):
            if entry.header.log != "operation":
                histories[entry.header.memory].append(entry)
        for row in rows:
            shown[row.id], held[row.id] = _memory(row, owner, histories[row.id], values, shortened)
        # What was done under a user id that has since been merged into this one is theirs too.
        family = merges.family(connection, store, owner)
        for former in family[1:]:
            for entry in store.entries(
                connection, subject=former.id, action=_STORES, log="semantic"
            ):
                histories[entry.header.memory].append(entry)
        for memory, told in held.items():
            first = min(histories[memory], key=lambda entry: entry.header.index)
            told["written_by"] = names[first.header.actor]
        reads = list(_reads(store, connection, family, histories, names))
        asked = [row for one in family for row in register.of_subject(connection, one.id)]
    _name_conversations(held.values())
    body = {"outcome": "served", "purpose": request.type, "returned": list(held)}
    body["types"] = sorted({value.type for value in values.values()})
    service.record(lambda c: c.log(caller, Action.EXPORT, body, owner, core="user", ref=request.id))

    memories = [held[row.id] for row in rows if row.kind is None]
    purposes = {memory.purpose for memory in shown.values()} | {read["purpose"] for read in reads}
    untold = {"subject", "receipt", "export", "notes", "warnings"}
    document = {
        "format": FORMAT,
        "user_id": details.of(owner, request).user_id,
        "exported_at": service.clock(),
        "count": len(memories),
        "memories": memories,
        "records": [held[row.id] for row in rows if row.kind],
        **_derived(service, caller, owner, shown),
        "purposes": sorted(filter(None, purposes)),
        "reads": sorted(reads, key=lambda read: read["time"]),
        "restricted": summary.restricted,
        "withdrawn_purposes": summary.withdrawn_purposes,
        "requests": [details.describe(store, row).model_dump(exclude=untold) for row in asked],
    }
    return dict(to_jsonable_python(document))


def _derived(
    service: Service, caller: Caller, owner: Owner, held: Mapping[str, Memory]
) -> dict[str, Any]:
    """The facts, scenes and profile that the exported records make."""
    everything = Visibility(caller, owner, SubjectStatus(), service.clock().timestamp())
    with service.views.current(owner) as view:
        spans = [s for s in view.facts(everything, view.statements.by_topic) if s.first.id in held]
        stretches = scenes.every(view, everything)
        stated = scenes.facts_by_source(view, everything, held)
    scene_of = {info.id: infos[0].id for infos in stretches for info in infos}
    known = {s.first.id: facts.fact_of(s, held[s.first.id], scene_of) for s in spans}
    told = ([held[info.id] for info in infos if info.id in held] for infos in stretches)
    true = [known[span.first.id] for span in facts.current(everything.now, spans)]
    return {
        "facts": list(known.values()),
        "scenes": [scenes.scene_of(turns, stated) for turns in told if turns],
        "profile": facts.profile_of(true).text,
    }


def _memory(
    row: catalogue.Row,
    owner: Owner,
    history: list[Entry],
    values: Mapping[int, VaultValue],
    shortened: shortenings.Shortenings,
) -> tuple[Memory, dict[str, Any]]:
    """Its current version, and all that the export says of it."""
    opened = (open_version(entry, owner.seal_key, shortened) for entry in history[::2])
    *earlier, now = (Record(row, owner, *version) for version in opened)
    compliance, shown = Compliance.load(history[-1].body(owner.seal_key)), now.shown(values)
    return shown, {
        **vars(shown),
        **now.body.exported(),
        **now.body.versioned(owner.open),
        "occurred_at": now.body.occurred_at,
        "created_at": now.body.created_at,
        "stored_at": now.body.stored_at or history[-2].header.time,
        "intent": now.body.intent,
        "session": now.body.session,
        "session_id": now.body.session_id and owner.open_id(now.body.session_id),
        "rule": history[-1].header.rule,
        "legal_basis": compliance.legal_basis,
        "retention_days": _period(shown, history[-1].header.rule, compliance, shortened),
        "special_categories": compliance.special_categories,
        "earlier_versions": [
            one.shown(values).model_dump(include=_VERSIONED)
            | one.body.versioned(owner.open)
            | {"stored_at": one.body.stored_at or entry.header.time}
            for one, entry in zip(earlier, history[::2], strict=False)
        ],
    }


def _period(
    shown: Memory, rule: str | None, written: Compliance, shortened: shortenings.Shortenings
) -> int | None:
    """The days that it was written under, or fewer if a later table has reached it."""
    periods = [written.retention_days]
    if shown.expires_at and rule:
        lasts = shown.expires_at - shown.created_at
        later = filter(None, (one.days.get(rule) for one in shortened))
        periods += [days for days in later if lasts <= timedelta(days, seconds=1)]
    return min(filter(None, periods), default=None)


def _name_conversations(told: Collection[dict[str, Any]]) -> None:
    """Where no memory has a conversation's id, its keyed hash still groups the same turns."""
    ids = {one["session"]: one["session_id"] for one in told if one["session_id"]}
    for one in told:
        session = one.pop("session")
        one["session_id"] = ids.get(session, session)


def _reads(
    store: Store,
    connection: Connection,
    family: list[Owner],
    histories: _Histories,
    names: actors.Names,
) -> Iterator[dict[str, Any]]:
    def read(entry: Entry, body: Operation) -> dict[str, Any]:
        header = entry.header
        who = {"time": header.time, "by": names[header.actor], "action": header.action}
        what = {"purpose": body.purpose, "memories": body.returned, "types": body.types}
        rarely = {"upstream": body.upstream, "withheld": body.is_withheld}
        return who | what | {name: value for name, value in rarely.items() if value}

    for owner in family:
        for entry in store.entries(connection, subject=owner.id, action=Action.that(Does.READS)):
            yield read(entry, Operation.load(entry.body(owner.seal_key)))
    # An officer who is shown entries reads memories too. That is logged under the tenant.
    theirs = {e.header.index: m for m, entries in histories.items() if m for e in entries}
    for entry in store.entries(connection, tenant=family[0].tenant, action=Action.AUDIT):
        if shown := {theirs[n] for n in store.tenant_body(entry, Operation).entries if n in theirs}:
            yield read(entry, Operation(returned=sorted(shown)))
