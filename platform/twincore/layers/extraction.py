"""The job that has an LLM read new turns. What is owed is in the ledger's database.

A worker leases some turns, asks the LLM outside any transaction, and stores the facts only if the
lease, the turns and the user's choices all still stand.
"""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from twincore.access.caller import Caller
from twincore.errors import Unavailable
from twincore.layers import derive, llm, timeline
from twincore.layers.saying import Saying
from twincore.memory import catalogue, excerpts, views
from twincore.memory.catalogue import Record, Row
from twincore.service import Service
from twincore.storage.owner import Owner
from twincore.storage.recorder import Commit, Stale
from twincore.storage.tables import extractions, memories, standings

_log = logging.getLogger(__name__)
EVERY_TURNS = 5
_QUIET_SECONDS = 300
_MOST_TURNS = 10
_TURN_CHARACTERS = 2000
_LEASE_SECONDS = 3 * llm.TIMEOUT_SECONDS
_ROUND_SECONDS = 20
_BAD_ANSWERS = 3

_LONGEST_PAUSE_SECONDS = 3600

_NOW = sa.bindparam("now", type_=sa.Double)
# A time further ahead than any pause was noted by a clock that ran fast.
_FREE = (extractions.c.free_at <= _NOW) | (
    extractions.c.free_at > _NOW + 2 * _LONGEST_PAUSE_SECONDS
)
_STOPPED = (
    standings.c.restricted | standings.c.awaits_erasure | standings.c.erased_entry.is_not(None)
)
_WAITING = (
    sa.select(
        *extractions.c["tenant", "owner", "session"],
        sa.func.count().label("turns"),
        sa.func.min(extractions.c.owed_at).label("since"),
    )
    .where(_FREE, ~sa.exists().where(standings.c.subject == extractions.c.owner, _STOPPED))
    .group_by(*extractions.c["tenant", "owner", "session"])
    .order_by("since")
)


@dataclass(frozen=True)
class _Lease:
    owner: Owner
    caller: Caller
    turns: list[Record]
    until: float
    attempts: int

    @property
    def rows(self) -> sa.ColumnElement[bool]:
        ids = [turn.row.id for turn in self.turns]
        return extractions.c.memory.in_(ids) & (extractions.c.free_at == self.until)


def extract(service: Service) -> None:
    deadline, worked = time.monotonic() + _ROUND_SECONDS, bool(service.settings.llm_url)
    while worked:
        worked = False
        with service.store.ledger.read() as connection:
            waiting = connection.execute(_WAITING, {"now": service.clock().timestamp()}).all()
        for conversation in waiting:
            if time.monotonic() > deadline:
                return
            owner = service.store.keys.owner(conversation.tenant, conversation.owner)
            # If anything changed meanwhile, the lease runs out and the turns are read again.
            with suppress(Stale):
                if owner and _is_due(service, owner, conversation):
                    _read(service, owner, conversation.session)
                    worked = True


def _is_due(service: Service, owner: Owner, waiting: Row) -> bool:
    if (
        waiting.turns >= EVERY_TURNS
        or abs(service.clock().timestamp() - waiting.since) >= _QUIET_SECONDS
    ):
        return True
    # A new conversation is read after 1, 2, 4 and 8 turns.
    with service.views.current(owner) as view:
        return bool(2 * waiting.turns >= len(view.turns.get(waiting.session or None, ())))


def _read(service: Service, owner: Owner, session: str) -> None:
    service.refresh()
    lease = service.record(lambda commit: _lease(service, commit, owner, session))
    if not lease.turns:
        return
    turns = [(_speaker(turn), turn.masked.text[:_TURN_CHARACTERS]) for turn in lease.turns]
    try:
        proposed = llm.ask(service.settings, turns)
    except Unavailable as error:
        hopeless = error.code == llm.BAD_ANSWER and lease.attempts >= _BAD_ANSWERS
        service.record(lambda commit: _give_back(commit, lease, hopeless))
        if error.code != llm.BAD_ANSWER:
            raise
        _log.warning("%s These turns are %s.", error, "left out" if hopeless else "still owed")
        return
    found = [fact for one in proposed if (fact := _vetted(service, lease, one))]
    service.record(lambda commit: _store(service, commit, lease, found))


def _speaker(turn: Record) -> str:
    return derive.subject_of(turn.masked) or "assistant"


def _lease(service: Service, commit: Commit, owner: Owner, session: str) -> _Lease:
    """Take the oldest turns, and log that they are about to be sent."""
    connection, now = commit.connection, commit.now.timestamp()
    caller, chosen = service.scheduler(owner.tenant), commit.standing(owner)
    if chosen.frozen:
        raise Stale
    commit.flush()
    rows = connection.execute(
        sa.select(memories, extractions.c.attempts)
        .join(extractions, extractions.c.memory == memories.c.id)
        .where(_FREE, extractions.c.owner == owner.id, extractions.c.session == session)
        .order_by(memories.c.first_entry)
        .limit(_MOST_TURNS),
        {"now": now},
    ).all()
    if not rows:
        raise Stale
    # The job has no roles, so a message that is limited to some readers is never sent.
    lens = views.Lens(caller, owner, chosen, now)
    opened = catalogue.records(service.store, connection, owner, rows)
    turns = [one for one in opened if one.is_served(commit.now) and lens.shows(views.card_of(one))]
    ids, attempts = [turn.row.id for turn in turns], 1 + min(row.attempts for row in rows)
    barred = {row.id for row in rows}.difference(ids)
    connection.execute(extractions.delete().where(extractions.c.memory.in_(barred)))
    if turns:
        leased = {"free_at": now + _LEASE_SECONDS, "attempts": attempts}
        connection.execute(extractions.update().where(extractions.c.memory.in_(ids)), leased)
        body = {"outcome": "served", "purpose": None, "returned": ids}
        commit.log(caller, "extract", body, owner, core=owner.core)
    return _Lease(owner, caller, turns, now + _LEASE_SECONDS, attempts)


def _give_back(commit: Commit, lease: _Lease, hopeless: bool) -> None:
    pause = min(_LONGEST_PAUSE_SECONDS, 15 * 2 ** min(lease.attempts, 10))
    rest = extractions.update().values(free_at=commit.now.timestamp() + pause)
    commit.connection.execute((extractions.delete() if hopeless else rest).where(lease.rows))


def _vetted(service: Service, lease: _Lease, one: llm.Proposed) -> derive.Derived | None:
    """The fact, unless it is unsure, names a stranger, or holds anything for the guard to mask."""
    turn, rules = lease.turns[one.turn - 1], service.rules
    said, speaker = timeline.key(turn.masked.text), derive.subject_of(turn.masked)
    subject = timeline.key(one.subject)
    own = speaker is not None and subject == timeline.key(speaker)
    known = own or subject in said or subject == derive.USER
    if not known or one.confidence < service.settings.llm_confidence:
        return None
    saying = Saying(one.subject, one.relation, one.value)
    (scan,) = rules.scan([saying.content])
    masked = saying.bare(service.vaults.mask(rules.guard, scan, lease.owner))
    if any(finding.action != "keep" for finding in masked.findings):
        return None
    if excerpts.REDACTED.search(one.value) or rules.guard.holds_identifier(one.relation):
        return None
    # What the turn does not say in these words may have come from any turn that was sent.
    stated = speaker is not None and (own or subject in said) and timeline.key(one.value) in said
    sources = [turn] if stated else [turn, *(other for other in lease.turns if other is not turn)]
    values = {t: v for source in sources for t, v in excerpts.tokens_of(source.masked).items()}
    tokens = [
        *excerpts.unclaimed(masked, one.subject, "text"),
        *excerpts.unclaimed(masked, one.value, "metadata", one.relation),
    ]
    if any(token not in values for token, _ in tokens):
        return None
    masked = excerpts.with_spans(masked, [{**at, "value": values[token]} for token, at in tokens])
    ids = tuple(source.row.id for source in sources)
    origin = "stated" if stated else "inferred"
    return derive.Derived(masked, one.relation, ids, one.confidence, origin)


def _store(service: Service, commit: Commit, lease: _Lease, found: list[derive.Derived]) -> None:
    connection, owner = commit.connection, lease.owner
    chosen, turns = commit.standing(owner), {turn.row.id: turn for turn in lease.turns}
    catalogue.require_current(connection, lease.turns)
    withdrawn = any(chosen.has_withdrawn(owner, turn.body["purpose"]) for turn in lease.turns)
    taken = connection.execute(extractions.delete().where(lease.rows)).rowcount
    if chosen.frozen or withdrawn or taken != len(turns):
        raise Stale
    for fact in found:
        turn = turns[fact.sources[0]]
        (placed,) = service.store.chain.entries(connection, [turn.row.entry + 1])
        source = derive.Placed(owner, placed.header.rule, turn.body, placed.body(owner.seal_key))
        commit.require_values(owner, fact.masked.value_ids)
        derive.record(commit, lease.caller, source, fact)
