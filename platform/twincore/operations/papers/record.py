"""The record of processing activities that GDPR Article 30(1) asks of a controller."""

from collections.abc import Collection, Mapping
from datetime import timedelta

from twincore.engine.service import Service
from twincore.errors import Invalid
from twincore.operations.audit.report import report
from twincore.operations.handlers import handles
from twincore.operations.papers import printing, providers
from twincore.operations.review import history
from twincore.schemas import routes
from twincore.schemas.actions import Action, Does
from twincore.schemas.audit import NO_PURPOSE
from twincore.schemas.papers import Paper, RecordQuestion
from twincore.storage.caller import Caller
from twincore.storage.shortenings import Shortening

_WRITES = [action for action in Action.that(Does.STORES) if action.does & Does.ROUTED]
_COLUMNS = _WRITES, Action.that(Does.READS), Action.that(Does.IN_CLEAR)


def _total(counts: Mapping[str, int], actions: Collection[Action]) -> int:
    return sum(counts.get(action, 0) for action in actions)


@handles(routes.RECORD)
def record(service: Service, caller: Caller, asked: RecordQuestion) -> Paper:
    """What the table in force allows, beside what the ledger shows to have happened in a period.

    Raises `Invalid` for a period that ends before it begins.
    """
    if asked.since and asked.until and asked.until < asked.since:
        raise Invalid("The period ends before it begins.")
    store, table, happened = service.store, service.rules.table, report(service, caller, asked)
    with store.ledger.snapshot() as connection:
        in_force = history.in_force(store, connection)
        shortened = [
            (entry.header.time, store.tenant_body(entry, Shortening).days)
            for entry in store.entries(connection, action=Action.RETENTION_APPLY)
        ]
    actors = {
        name: [_total(counts, kind) for kind in _COLUMNS]
        for name, counts in sorted(happened.agents.items())
    }
    ruled = {purpose for rule in table.rules if rule.outcome.core for purpose in rule.when.purposes}
    return printing.paper(
        service,
        caller.tenant,
        "record",
        asked.language,
        report=happened,
        last=asked.until and asked.until - timedelta(microseconds=1),
        in_force=in_force,
        table=table,
        shortened=shortened,
        storing=[r for r in table.rules if r.outcome.core and "write" in r.when.operations],
        purposes=sorted(ruled.union(happened.uses) - {NO_PURPOSE}),
        without_purpose=happened.uses.get(NO_PURPOSE, 0),
        actors={name: totals for name, totals in actors.items() if any(totals)},
        providers=providers.configured(service.settings),
        tenant=store.keys.tenant_name(caller.tenant),
    )
