"""The processing report: what one tenant did in a period, counted from the ledger."""

from collections import Counter, defaultdict

from twincore.engine.service import Service
from twincore.operations.handlers import handles
from twincore.schemas import routes
from twincore.schemas.actions import Action, Does
from twincore.schemas.audit import NO_PURPOSE, Period, Report
from twincore.schemas.stored import Compliance, Operation
from twincore.storage.caller import Caller
from twincore.storage.database import Connection
from twincore.storage.tables import actors, register

# What an agent or a person did with memories for a purpose.
USES = [one for one in Action.that(Does.ROUTED) if one not in (Action.REFUSE, Action.SKIP)]
_TALLIES = (
    "actions",
    "cores",
    "purposes",
    "masked",
    "special_categories",
    "legal_bases",
    "retention_days",
    "upstreams",
    "revealed",
    "uses",
    "rules",
    "kept",
)
# A derived fact is part of a message that has been counted, and a move adds nothing.
_COUNTED_ALREADY = (Action.DERIVE, Action.MOVE, Action.MOVE_RECORD)


@handles(routes.REPORT)
def report(service: Service, caller: Caller, period: Period) -> Report:
    """What the tenant processed in a period."""
    store = service.store
    key_for, names = store.body_keys(), actors.Names(store)
    tallies: dict[str, Counter[str]] = {name: Counter() for name in _TALLIES}
    agents: defaultdict[str, Counter[str]] = defaultdict(Counter)
    within = {"tenant": caller.tenant, "since": period.since, "until": period.until}
    erased = 0
    with store.ledger.snapshot() as connection:
        for entry in store.entries(connection, log="operation", **within):
            header = entry.header
            tallies["actions"][header.action] += 1
            agents[names[header.actor]][header.action] += 1
            is_new = header.action not in _COUNTED_ALREADY
            if header.core and is_new:
                tallies["cores"][header.core] += 1
            if not (entry.sealed and (key := key_for(header))):
                erased += bool(header.commitment)
            elif is_new:
                _count_operation(tallies, header.action, Operation.load(entry.body(key)))
        writes = [action for action in Action.that(Does.STORES) if action not in _COUNTED_ALREADY]
        for entry in store.entries(connection, log="compliance", action=writes, **within):
            if entry.sealed and (key := key_for(entry.header)):
                tallies["rules"].update(filter(None, [entry.header.rule]))
                _count_compliance(tallies, Compliance.load(entry.body(key)))
        asked = _requests(connection, caller, period, service.clock().timestamp())
    counts = {"agents": agents, "erased_entries": erased, "requests": asked, **tallies}
    return Report.model_validate({"since": period.since, "until": period.until, **counts})


def _count_operation(tallies: dict[str, Counter[str]], action: str, body: Operation) -> None:
    if action in USES and not body.is_withheld:
        tallies["uses"][body.purpose or NO_PURPOSE] += 1
    if body.purpose:
        tallies["purposes"][body.purpose] += 1
    # A sending's types left as tokens, so they were not revealed.
    if body.upstream:
        tallies["upstreams"][body.upstream] += 1
    else:
        tallies["revealed"].update(body.types)


def _count_compliance(tallies: dict[str, Counter[str]], body: Compliance) -> None:
    tallies["masked"].update(body.masked)
    tallies["kept"].update(body.kept)
    tallies["special_categories"].update(body.special_categories)
    tallies["legal_bases"][body.legal_basis or "none"] += 1
    tallies["retention_days"][str(body.retention_days or "none")] += 1


def _requests(
    connection: Connection, caller: Caller, period: Period, now: float
) -> dict[str, dict[str, int]]:
    since, until = (time.timestamp() if time else None for time in (period.since, period.until))
    counts: dict[str, dict[str, int]] = {}
    for row in register.search(connection, caller.tenant, since=since, until=until):
        of_type = counts.setdefault(row.type, {"on_time": 0, "late": 0, "open": 0, "overdue": 0})
        outcome = _timeliness(row, now)
        of_type[outcome] = of_type.get(outcome, 0) + 1
    return counts


def _timeliness(row: register.Row, now: float) -> str:
    if row.closed_by_erasure:
        return "unanswered"
    if row.closed_at is None:
        return "open" if now <= row.deadline else "overdue"
    return "on_time" if row.closed_at <= row.deadline else "late"
