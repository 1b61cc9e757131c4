"""The job that has an LLM read new turns. What is owed is in the ledger's database.

A worker leases some turns, asks the LLM outside any transaction, and stores the facts only if the
lease, the turns and the user's choices all still stand.
"""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

from twincore.engine import timeline
from twincore.engine import tokens as model_tokens
from twincore.engine.service import Service
from twincore.engine.visibility import Visibility, info_of
from twincore.operations.facts import llm
from twincore.operations.facts.sentence import FactSentence
from twincore.operations.memory import derive
from twincore.schemas.actions import Action
from twincore.schemas.kinds import Body
from twincore.storage.caller import Caller
from twincore.storage.commit import Commit
from twincore.storage.owner import Owner
from twincore.storage.records import Record, Stale, open_rows
from twincore.storage.tables import catalogue, extractions
from twincore.storage.tables.properties import Property
from twincore_guard import tokens

_log = logging.getLogger(__name__)

EVERY_TURNS = 5
_QUIET_SECONDS = 300
_MOST_TURNS = 10
_TURN_CHARACTERS = 2000
# With the prompt and the answer, this fits the 4,000 tokens that Ollama gives a model by default.
_BATCH_TOKENS = 2400
_TOKENS_AROUND_A_TURN = 20
_SHORTEST_PAUSE_SECONDS = 30
_ROUND_SECONDS = 20
_BAD_ANSWERS = 3
# The time before which the endpoint has asked not to be called.
_NOT_BEFORE = Property("llm_not_before", float)


@dataclass(frozen=True)
class _Lease:
    owner: Owner
    caller: Caller
    turns: list[Record[Body]]
    until: float
    attempts: int

    @property
    def ids(self) -> list[str]:
        return [turn.id for turn in self.turns]


def extract(service: Service) -> None:
    deadline, worked = time.monotonic() + _ROUND_SECONDS, bool(service.settings.llm_url)
    if worked:
        # A time further ahead than any pause was noted by a clock that ran fast.
        wait = (service.store.get(_NOT_BEFORE) or 0) - service.clock().timestamp()
        worked = not 0 < wait <= extractions.LONGEST_PAUSE_SECONDS
    while worked:
        worked = False
        for conversation in service.store.ledger.query(
            extractions.waiting, service.clock().timestamp()
        ):
            if time.monotonic() > deadline:
                return
            owner = service.store.keys.owner(conversation.tenant, conversation.owner)
            # If anything changed meanwhile, the lease runs out and the turns are read again.
            with suppress(Stale):
                if owner and _is_due(service, owner, conversation):
                    _read(service, owner, conversation)
                    worked = True


def _is_due(service: Service, owner: Owner, waiting: extractions.Conversation) -> bool:
    if (
        waiting.turns >= EVERY_TURNS
        or abs(service.clock().timestamp() - waiting.since) >= _QUIET_SECONDS
    ):
        return True
    # A new conversation is read after 1, 2, 4 and 8 turns.
    return 2 * waiting.turns >= len(service.views.level(owner).index.turns(waiting.session or None))


def _read(service: Service, owner: Owner, waiting: extractions.Conversation) -> None:
    service.refresh()
    lease = service.record(lambda commit: _lease(service, commit, owner, waiting.session))
    if not lease.turns:
        return
    try:
        proposed = llm.ask(service.settings, [_as_sent(turn) for turn in lease.turns])
    except llm.BadAnswer as error:
        hopeless = lease.attempts >= _BAD_ANSWERS
        service.record(lambda commit: _give_back(commit, lease, hopeless))
        _log.warning("%s These turns are %s.", error, "left out" if hopeless else "still owed")
        return
    except llm.Outage as outage:
        service.record(partial(_wait_out, outage, lease, waiting.since))
        raise
    found = [fact for one in proposed if (fact := _vetted(service, lease, one))]
    service.record(lambda commit: _store(commit, lease, found))


def _as_sent(turn: Record[Body]) -> tuple[str, str]:
    text = model_tokens.cut(turn.masked.text[:_TURN_CHARACTERS], _BATCH_TOKENS)
    return derive.subject_of(turn.masked) or "assistant", text


def _batch(turns: list[Record[Body]], sent: Mapping[str, int]) -> list[Record[Body]]:
    """The first turns. After a bad answer each goes alone, so that only the culprit is lost."""
    if turns and sent[turns[0].id]:
        return turns[:1]
    sizes = (sum(map(model_tokens.count, _as_sent(t))) + _TOKENS_AROUND_A_TURN for t in turns)
    return turns[: max(1, sum(size <= _BATCH_TOKENS for size in accumulate(sizes)))]


def _lease(service: Service, commit: Commit, owner: Owner, session: str) -> _Lease:
    """Take the oldest turns, and log that they are about to be sent."""
    connection, now = commit.connection, commit.now.timestamp()
    caller, status = service.scheduler(owner.tenant), commit.status(owner)
    commit.flush()
    sent = extractions.attempts(connection, owner.id, session, now)
    rows = sorted(catalogue.by_id(connection, sent).values(), key=lambda row: row.first_entry)
    if status.frozen or not (rows := rows[:_MOST_TURNS]):
        raise Stale
    # The job has no roles, so a message that is limited to some readers is never sent.
    visibility = Visibility(caller, owner, status, now)
    opened = open_rows(service.store, connection, owner, rows, Body)
    turns = [r for r in opened if not r.row.has_lapsed(now) and visibility.shows(info_of(r))]
    extractions.drop(connection, {row.id for row in rows}.difference(turn.id for turn in turns))
    turns = _batch(turns, sent)
    seconds = min(3 * service.settings.llm_timeout_seconds, extractions.LONGEST_PAUSE_SECONDS)
    attempts = 1 + min((sent[turn.id] for turn in turns), default=0)
    lease = _Lease(owner, caller, turns, now + seconds, attempts)
    if turns:
        extractions.put_off(connection, lease.ids, lease.until, lease.attempts)
        body = {"outcome": "served", "purpose": None, "returned": lease.ids}
        commit.log(caller, Action.EXTRACT, body, owner, core=owner.core)
    return lease


def _give_back(commit: Commit, lease: _Lease, hopeless: bool) -> None:
    if hopeless:
        extractions.drop(commit.connection, lease.ids, lease.until)
    else:
        until = commit.now.timestamp() + _SHORTEST_PAUSE_SECONDS * lease.attempts
        extractions.put_off(commit.connection, lease.ids, until, lease.attempts, lease.until)


def _wait_out(outage: llm.Outage, lease: _Lease, since: float, commit: Commit) -> None:
    """It does not count against the turns. They wait as long again as they have waited."""
    now, longest = commit.now.timestamp(), extractions.LONGEST_PAUSE_SECONDS
    if outage.retry_after is None:
        until = now + min(max(now - since, _SHORTEST_PAUSE_SECONDS), longest)
    else:
        until = now + min(outage.retry_after, longest)
        _NOT_BEFORE.set(commit.connection, until)
    extractions.put_off(commit.connection, lease.ids, until, lease.attempts - 1, lease.until)


def _vetted(service: Service, lease: _Lease, one: llm.Proposed) -> derive.Derived | None:
    """The fact, unless it is unsure, names a stranger, or holds anything for the guard to mask."""
    turn, rules = lease.turns[one.turn - 1], service.rules
    said, speaker = timeline.key(turn.masked.text), derive.subject_of(turn.masked)
    subject = timeline.key(one.subject)
    own = speaker is not None and subject == timeline.key(speaker)
    known = own or subject in said or subject == derive.USER
    if not known or one.confidence < service.settings.llm_confidence:
        return None
    sentence = FactSentence(one.subject, one.relation, one.value)
    (scan,) = rules.scan([sentence.content])
    masked = sentence.bare(service.vaults.mask(rules.guard, scan, lease.owner))
    if any(finding.action != "keep" for finding in masked.findings):
        return None
    if tokens.BARE.search(one.value) or rules.guard.holds_identifier(one.relation):
        return None
    # What the turn does not say in these words may have come from any turn that was sent.
    stated = speaker is not None and (own or subject in said) and timeline.key(one.value) in said
    sources = [turn] if stated else [turn, *(other for other in lease.turns if other is not turn)]
    values = {
        text[slot.start : slot.end]: slot.value
        for source in sources
        for field, text in (("text", source.masked.text), ("speaker", source.masked.speaker or ""))
        for slot in source.masked.slots(field)
    }
    if not values.keys() >= set(tokens.NUMBERED.findall(f"{one.subject} {one.value}")):
        return None
    bound, ids = masked.bound(values.get), [source.id for source in sources]
    return derive.Derived(
        bound, one.relation, ids, one.confidence, "stated" if stated else "inferred"
    )


def _store(commit: Commit, lease: _Lease, found: list[derive.Derived]) -> None:
    status, turns = commit.status(lease.owner), {turn.id: turn for turn in lease.turns}
    commit.require_current(lease.turns)
    withdrawn = any(status.has_withdrawn(lease.owner, turn.body.purpose) for turn in lease.turns)
    taken = extractions.drop(commit.connection, lease.ids, lease.until)
    if status.frozen or withdrawn or taken != len(turns):
        raise Stale
    for fact in found:
        commit.put(lease.caller, fact.version(commit.placed(turns[fact.sources[0]])))
