"""Check that the catalogue, the vault, people's choices and both cores agree with the ledger."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import sqlalchemy as sa

from twincore.access import actors
from twincore.access.caller import Caller, forbid
from twincore.cores.contract import CoreError
from twincore.errors import SetupError
from twincore.jobs import clock_watch, purge
from twincore.memory.catalogue import LIVE
from twincore.memory.feed import Feed
from twincore.service import Service
from twincore.storage import standing
from twincore.storage.recorder import Commit
from twincore.storage.tables import memories, purges
from twincore.subjects import erasure
from twincore.trail.verify import verify
from twincore.upkeep import catalogue_check, lost_keys, reconcile, register_check
from twincore.wire.admin import Checked, Fault, Fsck
from twincore_audit import Tampered

_SHOWN = 20


def fsck(service: Service, caller: Caller, request: Fsck) -> Checked:
    if request.lost_keys and not caller.has(actors.OPERATOR):
        raise forbid("Only the operator can give up lost keys.", "role_required")
    with service.purging:
        try:
            given_up = _give_up_lost_keys(service, caller) if request.lost_keys else []
            verify(service.store)
        except Tampered as finding:
            # Everything else is repaired from the ledger, so nothing is while it is in doubt.
            broken = Fault(store="ledger", problem=str(finding))
            return Checked(memories=0, faults=[broken, *_report_lost_keys(service)])
        clock_watch.watch(service)
        count, faults = catalogue_check.check(service, repair=request.repair)
        replayed = request.repair and bool(faults)
        faults += given_up
        faults += _check_choices(service, caller, request.repair)
        faults += register_check.check(service.store)
        faults += _check_shreds(service, request.repair)
        if request.repair:
            purge.purge(service)
    for feed in service.index.feeds.values():
        faults += _check_core(service, feed, request.repair, replayed)
    body = {"faults": len(faults), "repaired": sum(fault.repaired for fault in faults)}
    service.record(lambda commit: commit.log(caller, "fsck", body))
    return Checked(memories=count, faults=faults)


def _report_lost_keys(service: Service) -> Iterator[Fault]:
    with service.store.ledger.snapshot() as connection:
        keyless = lost_keys.find(service.store, connection)
    if keyless:
        yield Fault(
            store="key store",
            problem=f"{len(keyless):,} subject(s) who were not erased have no key, such as "
            f"{keyless[0].subject}. Restore a backup that has their keys, or give their data up "
            "with `twincore fsck --repair --lost-keys`",
        )


def _give_up_lost_keys(service: Service, caller: Caller) -> list[Fault]:
    store = service.store
    with store.ledger.snapshot() as connection:
        store.chain.verify(connection, key_for=None)
        keyless = lost_keys.find(store, connection)
        held = {row.subject for row in keyless if standing.is_held(connection, row.subject)}
    if keyless:
        body = {"subjects": [row.subject for row in keyless], "held": sorted(held)}
        service.record(lambda commit: commit.log(caller, "fsck.lost-keys", body))
        lost_keys.give_up(service, caller, keyless)
    hold = ". It was under a legal hold: place that again on the user's id"
    problems = (
        f"subject {row.subject} had no key, and is logged as erased{hold * (row.subject in held)}"
        for row in keyless
    )
    return [Fault(store="key store", problem=problem, repaired=True) for problem in problems]


def _check_choices(service: Service, caller: Caller, repair: bool) -> Iterator[Fault]:
    journal = service.store.journal
    try:
        journal.sync()
        chosen = [choice for choice in journal.read() if choice["epoch"] == journal.epoch]
        for gap in reconcile.gaps(service, caller, chosen):
            if service.record(partial(_confirm, service, gap, repair)):
                yield Fault(store="choices", problem=gap.what, repaired=repair)
    except SetupError as error:
        yield Fault(store="journal", problem=str(error))


def _check_shreds(service: Service, repair: bool) -> Iterator[Fault]:
    erased = erasure.erased_subjects(service)
    erasure.finish_shreds(service)
    for subject in filter(service.store.keys.subject, erased):
        yield Fault(
            store="key store", problem=f"erased subject {subject} has a key", repaired=repair
        )
    if repair:
        erasure.shred_again(service)


def _confirm(service: Service, gap: reconcile.Gap, repair: bool, commit: Commit) -> bool:
    """A gap is no fault if the person has chosen again since the journal was read."""
    later = service.store.journal.since(commit.connection, gap.choice["number"])
    if any(reconcile.topic(choice) == reconcile.topic(gap.choice) for choice in later):
        return False
    if repair:
        gap.close(commit)
    return True


def _check_core(service: Service, feed: Feed, repair: bool, replayed: bool) -> list[Fault]:
    fault = partial(Fault, store=f"{feed.name} core")
    if feed.is_empty() and not feed.may_hold_points():
        return []
    try:
        # Embedding is done before and after, so that no erasure waits for it.
        feed.catch_up()
        with service.purging:
            problems = list(_compare(service, feed))
        if repair and (problems or replayed):
            feed.rebuild()
    except CoreError as error:
        return [fault(problem=str(error))]
    if len(problems) > _SHOWN:
        problems[_SHOWN:] = [f"and {len(problems) - _SHOWN:,} more"]
    return [fault(problem=problem, repaired=repair) for problem in problems]


def _compare(service: Service, feed: Feed) -> Iterator[str]:
    points: defaultdict[str, set[tuple[str, int]]] = defaultdict(set)
    with feed.paused() as core:
        applied = feed.applied
        for scope, memory, version in core.inventory():
            points[memory].add((scope, version))
    with service.store.ledger.snapshot() as connection:
        erased = set(
            connection.scalars(sa.select(purges.c.owner).where(purges.c.removed.is_not(None)))
        )
        for row in connection.execute(sa.select(memories).where(memories.c.core == feed.name)):
            found = points.pop(row.id, set())
            wanted = {(row.owner, row.version)} if row.state == LIVE else set()
            if row.entry > applied or row.owner in erased or found == wanted:
                continue
            if found:
                yield f"memory {row.id} has a point that the ledger did not put there"
            else:
                yield f"memory {row.id} is missing"
    # A stray point's ids are anybody's text, so they are counted and not shown.
    if strays := sum(scope not in erased for found in points.values() for scope, _ in found):
        yield f"{strays:,} point(s) belong to no memory in the ledger"
