"""Move idle users to the cold tier, as the table in force says.

No request notes when a user was last heard from, since the ledger knows. A user is looked at when
they could first be due, and then either goes cold or is given a later time.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from twincore.engine import cold
from twincore.engine.embedding import EmbedderDown
from twincore.engine.service import Service
from twincore.operations.jobs import damage
from twincore.operations.memory import waking
from twincore.schemas.actions import Action, Does
from twincore.schemas.kinds import DAY, Body
from twincore.schemas.stored import Stored
from twincore.storage.commit import Commit
from twincore.storage.database import Connection, chunks
from twincore.storage.owner import Owner
from twincore.storage.records import Stale, open_rows
from twincore.storage.store import Store
from twincore.storage.tables import catalogue, statuses, tiers
from twincore.storage.tables.catalogue import Row
from twincore.storage.tables.properties import Property
from twincore.storage.tables.tiers import Tier
from twincore_audit import Header
from twincore_routing import Table

# What an officer reads or exports is no sign of the user.
_HEARD = (*Action.that(Does.STORES), Action.RECALL, Action.CONTEXT, Action.WAKE, Action.REVEAL)
_ROUND = 200
_CATCH_UP_SECONDS = 1
_SECONDS_AFTER_DAMAGE = 3600


class _Survey(Stored):
    """When the table's tiers change, every user is looked at again."""

    terms: str = "[]"
    after: str | None = None  # the subject that it has reached. None once it has ended


_SURVEY = Property("tiers surveyed", _Survey)


def cool(service: Service) -> None:
    store, table = service.store, service.rules.table
    _finish_moves(service)
    terms = {r.id: r.outcome.tiers for r in table.rules if r.outcome.tiers.cold_after_days}
    named = repr([(id, one.cold_after_days, one.warm_importance) for id, one in terms.items()])
    if (survey := store.get(_SURVEY) or _Survey()).terms != named:
        store.set(_SURVEY, survey := _Survey(terms=named, after=""))
    soonest = min((one.days_warm(0) for one in terms.values()), default=None)
    while soonest and not service.admission.stopping and service.rules.table is table:
        if survey.after is not None:
            after = store.ledger.change(tiers.make_due, survey.after, _ROUND)
            store.set(_SURVEY, survey := survey.but(after=after))
        due = store.ledger.query(tiers.due, service.clock().timestamp(), _ROUND)
        settled = [_look_at(service, table, subject, soonest) for subject in due]
        _finish_moves(service)
        if survey.after is None and not (len(due) == _ROUND and any(settled)):
            return
        service.refresh()


def _last_heard(store: Store, connection: Connection, subject: str) -> Header | None:
    found = store.chain.search(
        connection, subject=subject, action=_HEARD, limit=1, newest_first=True
    )
    return found[0].header if found else None


def _look_at(service: Service, table: Table, subject: str, soonest: float) -> bool:
    """False if the user stays due."""
    store, now = service.store, service.clock().timestamp()
    owner, rows, due = store.keys.subject(subject), list[Row](), None
    heard = store.ledger.query(partial(_last_heard, store), subject)

    def weigh(owner: Owner, since: float) -> None:
        nonlocal rows, due
        with suppress(Stale), store.ledger.snapshot() as connection:
            rows, days = _may_go_cold(store, connection, table, owner)
            due = since + days * DAY if rows else None

    if owner and heard:
        due = (since := heard.time.timestamp()) + soonest * DAY
        if due <= now and damage.stops(service, weigh, owner, since):
            due = now + _SECONDS_AFTER_DAMAGE
    if owner and rows and due is not None and due <= now:
        if not _seal(service, owner, rows):
            return False
        service.record(partial(_go_cold, service, table, owner, heard))
    else:
        store.ledger.change(partial(_look_again, store), subject, heard, due)
    return True


def _may_go_cold(
    store: Store, connection: Connection, table: Table, owner: Owner
) -> tuple[list[Row], float]:
    """The warm memories that no rule keeps so, and the longest of their periods."""

    def periods() -> Iterator[tuple[Row, float]]:
        for some in chunks(filter(lambda row: row.has_points, warm), 64):
            for one in open_rows(store, connection, owner, some, Body):
                yield one.row, table.tiers(one.rule).days_warm(one.body.importance)

    warm = catalogue.embedded(connection, owner.id)
    found = {row: days for row, days in periods() if days < math.inf}
    return list(found), max(found.values(), default=0)


def _look_again(
    store: Store, connection: Connection, subject: str, heard: Header | None, due: float | None
) -> None:
    """One who has been heard from meanwhile stays due, and the next look gives them their time."""
    tier = _drop_unmoved(connection, subject)
    if _last_heard(store, connection, subject) == heard:
        tiers.put(connection, subject, tier._replace(due=due))


def _drop_unmoved(connection: Connection, subject: str) -> Tier:
    """A warm user's sealed vectors are of a move that was not made, perhaps under another table."""
    if (tier := statuses.read(connection, subject).tier).state is None:
        tiers.drop_owner(connection, subject)
    return tier


def _seal(service: Service, owner: Owner, rows: Sequence[Row]) -> bool:
    """Copy the vectors out of the core, in steps that let writers in. False if it is behind."""
    indexer = service.index.indexers["user"]
    may_lack = indexer.behind or indexer.applied < max(row.entry for row in rows)
    if may_lack and not indexer.try_catch_up(_CATCH_UP_SECONDS):
        return False
    embedder = indexer.embedder_digest()  # first, as a reindex may come before the next line
    points = cold.by_memory(indexer.core.points(owner.id))
    service.store.ledger.change(_drop_unmoved, owner.id)
    for some in chunks(rows, _ROUND):
        sealed = [cold.seal(owner, r, embedder, points.get((r.id, r.version), ())) for r in some]
        with service.store.ledger.write() as connection:
            now = {
                (row.id, row.entry) for row in catalogue.unerased(connection, [r.id for r in some])
            }
            both = zip(some, sealed, strict=True)
            tiers.add_vectors(connection, [one for row, one in both if (row.id, row.entry) in now])
            if (tier := statuses.read(connection, owner.id).tier).state == "cold":
                tiers.put(connection, owner.id, tier._replace(state="cooling"))
    return True


def _go_cold(
    service: Service, table: Table, owner: Owner, heard: Header | None, commit: Commit
) -> None:
    connection = commit.connection
    commit.flush()  # a request in this very commit may be the user's
    status = statuses.read(connection, owner.id)
    is_idle = _last_heard(service.store, connection, owner.id) == heard
    stays = not (status.erased or status.merged_into) and status.tier.state != "waking"
    if (
        is_idle
        and stays
        and commit.table == table.digest
        and tiers.with_vectors(connection, owner.id)
    ):
        caller = service.scheduler(owner.tenant)
        entry = commit.log_header(caller, Action.COOL, owner.id, None, core="user")
        commit.set_tier(owner.id, Tier("cooling", entry, None))


def _finish_moves(service: Service) -> None:
    """Also those that a crash, a deadline or a core that was down left half made."""
    ledger = service.store.ledger
    for subject in ledger.query(tiers.in_state, "waking"):
        if owner := service.store.keys.subject(subject):
            with suppress(EmbedderDown):  # only those whose vectors were not kept need it
                caller = service.scheduler(owner.tenant)
                damage.stops(service, waking.finish, service, caller, subject)
    for some in chunks(ledger.query(tiers.in_state, "cooling"), _ROUND):
        began, indexer = ledger.query(statuses.of, some), service.index.indexers["user"]
        indexer.vacuum([subject for subject in some if indexer.level_owner(subject)])
        # fsck leaves out those who are on their way, so none arrives while it compares.
        with service.purging, ledger.write() as connection:
            for subject, status in statuses.of(connection, some).items():
                if ((tier := status.tier).state, tier.entry) == (
                    "cooling",
                    began[subject].tier.entry,
                ):
                    tiers.put(connection, subject, tier._replace(state="cold"))
        for subject in some:
            service.views.forget(subject)
            service.vaults.forget(subject)


def close_idle(service: Service) -> None:
    """Each process does this for its own hot tier."""
    table, now = service.rules.table, service.clock().timestamp()
    for owner, view in service.views.hot().items():
        rules = {group.rule for group in view.index.columns.groups}
        minutes = max((table.tiers(rule).minutes_hot for rule in rules), default=math.inf)
        if now - view.used_at >= 60 * minutes:
            service.views.forget(owner)
            service.vaults.forget(owner)
    # A user who only writes has no index open to tell their rules by.
    periods = {rule.outcome.tiers.minutes_hot for rule in table.rules} - {math.inf}
    if periods:
        for subject in service.vaults.idle(now - 60 * max(periods)) - service.views.hot().keys():
            service.vaults.forget(subject)
