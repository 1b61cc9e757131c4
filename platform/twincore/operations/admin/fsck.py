"""Check that the catalogue, the vault, people's choices and both cores agree with the ledger."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from twincore.engine.indexer import Indexer
from twincore.engine.service import Service
from twincore.errors import SetupError
from twincore.operations.admin import (
    catalogue_check,
    derived_check,
    freshness,
    lost_keys,
    reconcile,
    register_check,
)
from twincore.operations.audit import watch
from twincore.operations.audit.verify import verify
from twincore.operations.handlers import handles
from twincore.operations.jobs import clock_watch, purge
from twincore.operations.subjects import erasure, value_erasure
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.admin import Checked, Fault, Fsck
from twincore.storage import indexing
from twincore.storage.caller import Caller, forbid
from twincore.storage.choices import topic
from twincore.storage.commit import Commit
from twincore.storage.cores.contract import CoreError
from twincore.storage.database import chunks
from twincore.storage.store import Store
from twincore.storage.tables import actors, catalogue, holds, purges, tiers
from twincore_audit import Tampered

_SHOWN = 20


@handles(routes.FSCK)
def fsck(service: Service, caller: Caller, request: Fsck) -> Checked:
    """Check the stores against the ledger, and mend them if asked to.

    Raises `Refusal` if anyone but the operator gives up keys. A fault is an answer, not an error.
    """
    if request.lost_keys and not caller.has(actors.OPERATOR):
        raise forbid("Only the operator can give up lost keys.", "role_required")
    with service.purging:
        try:
            given_up = list(_give_up_lost_keys(service, caller)) if request.lost_keys else []
            verify(service.store)
        except Tampered as finding:
            watch.notice(service, finding)
            # Everything else is repaired from the ledger, so nothing is while it is in doubt.
            broken = Fault(store="ledger", problem=str(finding))
            return Checked(memories=0, faults=[broken, *_report_lost_keys(service.store)])
        clock_watch.watch(service)
        count, faults = catalogue_check.check(service, repair=request.repair)
        replayed = request.repair and bool(faults)
        faults += given_up
        faults += _check_choices(service, caller, request.repair)
        faults += register_check.check(service.store)
        faults += _check_shreds(service, request.repair)
        faults += _check_value_index(service.store, request.repair)
        if request.repair:
            purge.purge(service)
    if request.repair or not any(fault.store == "catalogue" for fault in faults):
        faults += derived_check.check(service, repair=request.repair)
    for core, indexer in service.index.indexers.items():
        try:
            faults += _check_core(service, indexer, request.repair, replayed)
        except Tampered:  # the ledger has verified, so a row points to another's entry
            problem = "it cannot be checked until the catalogue is repaired"
            faults.append(Fault(store=f"{core} core", problem=problem))
    body = {"faults": len(faults), "repaired": sum(fault.repaired for fault in faults)}
    service.record(lambda commit: commit.log(caller, Action.FSCK, body))
    return Checked(memories=count, faults=faults)


def _report_lost_keys(store: Store) -> Iterator[Fault]:
    if keyless := store.ledger.query(lost_keys.find, store):
        yield Fault(
            store="key store",
            problem=f"{len(keyless):,} subject(s) who were not erased have no key, such as "
            f"{min(keyless)}. Restore a backup that has their keys, or give their data up with "
            "`twincore fsck --repair --lost-keys`",
        )


def _give_up_lost_keys(service: Service, caller: Caller) -> Iterator[Fault]:
    store = service.store
    with store.ledger.snapshot() as connection:
        store.chain.verify(connection, key_for=None)
        keyless = lost_keys.find(connection, store)
        held = [subject for subject in keyless if holds.of_subject(connection, subject)]
    if keyless:
        body = {"subjects": list(keyless), "held": held}
        service.record(lambda commit: commit.log(caller, Action.FSCK_LOST_KEYS, body))
        lost_keys.give_up(service, caller, keyless)
    for subject in keyless:
        hold = ". It was under a legal hold: place that again on the user's id" * (subject in held)
        problem = f"subject {subject} had no key, and is logged as erased{hold}"
        yield Fault(store="key store", problem=problem, repaired=True)


def _check_choices(service: Service, caller: Caller, repair: bool) -> Iterator[Fault]:
    journal = service.store.journal

    def confirm(gap: reconcile.Gap, commit: Commit) -> bool:
        """A gap is no fault if the person has chosen again since the journal was read."""
        if topic(gap.choice) in map(topic, journal.since(commit.connection, gap.choice.number)):
            return False
        if repair:
            gap.close(commit)
        return True

    try:
        journal.sync()
        chosen = [choice for choice in journal.read() if choice.epoch == journal.epoch]
        for gap in reconcile.gaps(service.store, caller, chosen):
            if service.record(partial(confirm, gap)):
                yield Fault(store="choices", problem=gap.what, repaired=repair)
        freshness.check(service.store)
    except SetupError as error:
        yield Fault(store="journal", problem=str(error))


def _check_shreds(service: Service, repair: bool) -> Iterator[Fault]:
    suspects = erasure.revived(service.store)
    erasure.shred(service)  # an erasure that has only just committed is no fault
    for subject in filter(service.store.keys.subject, suspects):
        problem = f"erased subject {subject} has a key"
        yield Fault(store="key store", problem=problem, repaired=repair)
    for subject in erasure.relinked(service.store):
        problem = f"merged subject {subject} has a user id"
        yield Fault(store="key store", problem=problem, repaired=repair)
    for part in value_erasure.revived(service.store):
        problem = f"subject {part.subject} has a value that request {part.request} erased"
        yield Fault(store="key store", problem=problem, repaired=repair)
    if repair:
        erasure.shred_again(service.store)
        value_erasure.destroy_again(service)


def _check_value_index(store: Store, repair: bool) -> Iterator[Fault]:
    if wrong := list(indexing.wrongly_indexed(store.keys)):
        for some in chunks(wrong) if repair else ():
            indexing.rebuild(store.keys, some)
        problem = f"it differs from {len(wrong):,} vault(s), such as that of {min(wrong)[:32]}"
        yield Fault(store="value index", problem=problem, repaired=repair)


def _check_core(service: Service, indexer: Indexer, repair: bool, replayed: bool) -> list[Fault]:
    fault = partial(Fault, store=f"{indexer.name} core")
    if indexer.is_empty() and not indexer.may_hold_points():
        return []
    try:
        # Embedding is done before and after, so that no erasure waits for it.
        indexer.catch_up()
        with service.purging:
            problems = list(_compare(service, indexer))
        if repair and (problems or replayed):
            indexer.rebuild()
    except CoreError as error:
        return [fault(problem=str(error))]
    if len(problems) > _SHOWN:
        problems[_SHOWN:] = [f"and {len(problems) - _SHOWN:,} more"]
    return [fault(problem=problem, repaired=repair) for problem in problems]


def _compare(service: Service, indexer: Indexer) -> Iterator[str]:
    points: defaultdict[str, set[tuple[str, int]]] = defaultdict(set)
    with indexer.paused() as core:
        applied = indexer.applied
        for scope, memory, version in core.inventory():
            points[memory].add((scope, version))
    with service.store.ledger.snapshot() as connection:
        erased, merged = purges.erased_subjects(connection), purges.merged_subjects(connection)
        moving = {*tiers.moved_after(connection, applied)}
        moving.update(*(tiers.in_state(connection, state) for state in ("cooling", "waking")))
        for row in catalogue.every(connection, indexer.name):
            found = {one for one in points.pop(row.id, ()) if one[0] not in merged}
            wanted = {(row.owner, row.version)} if row.has_points else set()
            if row.entry > applied or row.owner in erased or row.owner in moving or found == wanted:
                continue
            if row.is_live and not wanted:
                yield f"memory {row.id} is cold, and yet has a point"
            elif found:
                yield f"memory {row.id} has a point that the ledger did not put there"
            else:
                yield f"memory {row.id} is missing"
    # A stray point's ids are anybody's text, so they are counted and not shown.
    if strays := sum(scope not in erased for found in points.values() for scope, _ in found):
        yield f"{strays:,} point(s) belong to no memory in the ledger"
