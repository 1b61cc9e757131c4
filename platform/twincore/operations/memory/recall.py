"""Recall: search the cores that the table chose, merge, and log before answering."""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from twincore import metrics
from twincore.engine import filters, ranking
from twincore.engine.indexer import Indexer, scope_of
from twincore.engine.service import Service
from twincore.engine.visibility import Visibility
from twincore.operations.handlers import handles
from twincore.operations.memory import published, read, relatedness, sessions, superseded, waking
from twincore.operations.memory.excerpts import Excerpt, excerpts
from twincore.operations.memory.read import Reading
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.kinds import Body
from twincore.schemas.memories import Hit, Memory, Passage, Recall, Recalled
from twincore.storage.caller import Caller
from twincore.storage.commit import Commit
from twincore.storage.cores.contract import CoreError
from twincore.storage.records import Record, Stale
from twincore.storage.tables.tiers import Tier

_log = logging.getLogger(__name__)
# Decay reorders results, so under it more candidates are ranked than are returned.
_DECAY_CANDIDATES = 50
# Recall has no cut-off. Only a result with this share of the best score counts as used.
_USED = 0.7
_CATCH_UP_SECONDS = 1
# Waking may take this share of the deadline. The rest is for searching what is warm by then.
_WAKING = 0.8
# However faded, a memory keeps this share of its score, so a strong match still surfaces.
_FLOOR = 0.5

_Questions = dict[str, ranking.Question]  # by core
_Ranked = dict[str, ranking.Ranked]  # by id
_Found = tuple[_Ranked, list[superseded.Outdated], bool]


@dataclass(frozen=True)
class _Result:
    record: Record[Body]
    score: float
    signals: dict[str, float]
    passages: Mapping[int, float] = field(default_factory=dict)
    outdated: Sequence[str] = ()


@dataclass(frozen=True)
class Recollection:
    """A hit, with what a context needs to quote from it."""

    hit: Hit
    record: Record[Body]
    excerpts: list[Excerpt]  # best first
    sought: frozenset[str]  # the query's terms

    @property
    def is_long(self) -> bool:
        return self.excerpts[0].passage.text != self.hit.text


@handles(routes.RECALL)
def recall(service: Service, caller: Caller, request: Recall) -> Recalled:
    """The memories that best answer a query, best first.

    Raises what `read.begin` does. A core that is down or late raises nothing: it is `degraded`.
    """
    return recollect(service, caller, request)[0]


def recollect(
    service: Service, caller: Caller, request: Recall, *, related_only: bool = False
) -> tuple[Recalled, list[Recollection]]:
    """The answer of `recall`, and what is behind each of its hits."""
    # 1. Authorize, guard and route.
    reading = read.begin(service, caller, request)
    visibilities, crossing = _visibilities(reading)

    # 2. Search the cores that the rule names, once a cold user is awake.
    with metrics.STAGE.labels("search").time():
        questions = _questions(reading, visibilities)
        seconds = service.settings.recall_deadline_seconds
        deadline, user = time.monotonic() + seconds, reading.user_visibility
        tier = waking.within(reading, user.owner, _WAKING * seconds) if user else Tier()
        ranked, outdated, degraded = _search(
            reading, visibilities, questions, request.limit, related_only, deadline
        )
        degraded |= tier.state is not None

    # 3. Open the best from the ledger, and order them by decay and by what is still true.
    ids = [*ranked, *(one.successor for one in outdated if one.successor)]
    found = reading.open(ids, service.store.keys.tenant(caller.tenant))
    results = _weigh(service, ranked, found)
    if outdated and reading.masked:
        results = _current_first(results, outdated, found, reading.masked.text)
    results = [one for one in results if one.score >= (request.min_score or 0)][: request.limit]
    records = [result.record for result in results]
    recollections = _shown(reading, results, questions, explain=request.explain)

    # 4. Log the read, before any result leaves.
    def work(commit: Commit) -> None:
        if user and not degraded and commit.status(user.owner).tier.entry != tier.entry:
            raise Stale  # they went cold during the search
        reading.log(commit, Action.RECALL, records)
        if crossing:
            rule = reading.decision.rule
            commit.log(caller, Action.JOIN, crossing, reading.owner, core="both", rule=rule)
        for result in results:
            if result.score >= _USED * results[0].score:
                commit.note_use(result.record, result.score)

    service.record(work, reading.needs(records))
    items, rule = [one.hit for one in recollections], reading.decision.rule or ""
    return Recalled(items=items, rule=rule, degraded=degraded), recollections


def _visibilities(reading: Reading) -> tuple[list[Visibility], dict[str, Any] | None]:
    """What to search, and what to log if a value crosses from the user core."""
    core, join = reading.decision.core, reading.decision.join
    visibilities = [visibility] if (visibility := reading.user_visibility) else []
    if core == "user":
        return visibilities, None
    system = reading.visibility(reading.service.store.keys.tenant(reading.caller.tenant))
    if join is None:
        return [*visibilities, system], None
    if not visibilities:
        return [], None
    unfiltered = replace(visibilities[0], tests=())
    index = reading.service.views.level(unfiltered.owner).index
    latest = index.latest_having(join.field, index.shown(unfiltered))
    if latest is None:
        return visibilities, None
    test = filters.equal_to(join.field, latest.metadata[join.field])
    joined = replace(system, tests=(*system.tests, test), kind=join.kind)
    return [*visibilities, joined], {"field": join.field, "kind": join.kind, "from": latest.id}


def _questions(reading: Reading, visibilities: list[Visibility]) -> _Questions:
    if not visibilities or reading.masked is None:
        return {}
    question = ranking.ask(reading.service.index.encoder, reading.masked, reading.service.clock())
    owners = (visibility.owner for visibility in visibilities)
    return {owner.core: published.asked_of(owner, reading, question) for owner in owners}


def _search(
    reading: Reading,
    visibilities: list[Visibility],
    questions: _Questions,
    limit: int,
    related_only: bool,
    deadline: float,
) -> _Found:
    """Every core's best, and whether one was down, behind or late."""
    service = reading.service
    if not questions:
        return {}, [], False
    index = service.index
    indexers = [index.indexers[visibility.owner.core] for visibility in visibilities]
    searches = [
        service.searchers[indexer.name].submit(
            _rank, service, indexer, visibility, questions[indexer.name], limit, related_only
        )
        for indexer, visibility in zip(indexers, visibilities, strict=True)
    ]
    ranked, outdated = _Ranked(), []
    degraded = any(question.vector is None for question in questions.values())
    for indexer, search in zip(indexers, searches, strict=True):
        try:
            found, superseded, whole = search.result(max(0, deadline - time.monotonic()))
            ranked |= found
            outdated += superseded
            degraded |= not whole
        except (CoreError, TimeoutError) as error:
            search.cancel()
            _log.warning("The %s core gave no answer: %s", indexer.name, type(error).__name__)
            degraded = True
    return ranked, outdated, degraded


def _rank(
    service: Service,
    indexer: Indexer,
    visibility: Visibility,
    question: ranking.Question,
    limit: int,
    related_only: bool,
) -> _Found:
    """One owner's best, and whether the core held all that it should."""
    view = service.views.level(visibility.owner)
    if not len(index := view.index):
        return {}, [], True
    whole = not indexer.behind or indexer.try_catch_up(_CATCH_UP_SECONDS)
    shown = index.shown(visibility)
    repeats = index.thin_copies(shown, question.periods)
    wanted = limit + (_DECAY_CANDIDATES if index.has_decay else 0)
    most, scope = wanted + min(repeats, 2 * wanted), scope_of(visibility.owner)
    distinct: dict[int, ranking.Ranked] = {}
    for one in ranking.rank(indexer.core, scope, index.corpus, question, limit=most, shown=shown):
        distinct.setdefault(index.likeness(one.position), one)
    best = list(distinct.values())[:wanted]
    if related_only:
        best = relatedness.related(best, question, int(shown.sum()))
    ranked = {index.id(one.position): one for one in best}
    # A question about another time wants what was true then.
    past = question.periods and all(period.end <= visibility.now for period in question.periods)
    if past or visibility.owner.subject is None:
        return ranked, [], whole
    with view.lock:
        return ranked, superseded.outdated(view, visibility, list(ranked)), whole


def _weight(record: Record[Body], now: float) -> float:
    """What decay multiplies a memory's score by."""
    if (half_life := record.body.half_life(record.row.relevance)) is None:
        return 1.0
    idle = max(0.0, now - (record.row.used_at or now))
    return float(_FLOOR + (1 - _FLOOR) * 2 ** (-idle / half_life))


def _weigh(service: Service, ranked: _Ranked, found: dict[str, Record[Body]]) -> list[_Result]:
    now, results = service.clock().timestamp(), []
    for memory, one in ranked.items():
        if record := found.get(memory):
            weight = _weight(record, now)
            signals = {**one.signals, **({"decay": weight} if record.body.decay else {})}
            results.append(_Result(record, one.score * weight, signals, one.passages))
    return sorted(results, key=lambda result: -result.score)


def _current_first(
    results: list[_Result],
    outdated: list[superseded.Outdated],
    found: dict[str, Record[Body]],
    query: str,
) -> list[_Result]:
    """Lift the source of a current fact to just above the best source of one that it closed.

    The latter is marked as outdated, whether or not anything moves.
    """
    by_id = {result.record.id: result for result in results}
    for one in outdated:
        if old := by_id.get(one.memory):
            by_id[one.memory] = replace(old, outdated=sorted({*old.outdated, one.relation}))
        if one.successor is None:
            continue
        old, new = by_id.get(one.memory), by_id.get(one.successor)
        if not old or one.successor not in found or (new and new.score > old.score):
            continue
        if one.matters_to(query, old.record.masked.text):
            signals = {**old.signals, "current": 0.0}
            score = math.nextafter(old.score, 1)
            lifted = new or _Result(found[one.successor], score, signals)
            by_id[one.successor] = replace(lifted, score=score, signals=signals)
    return sorted(by_id.values(), key=lambda result: -result.score)


def _shown(
    reading: Reading, results: list[_Result], questions: _Questions, *, explain: bool
) -> list[Recollection]:
    values = reading.values(result.record.masked for result in results)
    records, made = [result.record for result in results], []
    memories = sessions.named(
        reading.service, reading.request, records, [record.shown(values) for record in records]
    )
    for result, memory in zip(results, memories, strict=True):
        record, encoder = result.record, reading.service.index.encoder
        sought = frozenset(questions[record.owner.core].terms)
        matches = ranking.matching(encoder, record.masked.text, result.passages, sought)
        parts = excerpts(matches, record.masked, memory.text, values)
        hit = _hit(memory, result, parts[0].passage, explain=explain)
        made.append(Recollection(hit, record, parts, sought))
    return made


def _hit(memory: Memory, result: _Result, passage: Passage, *, explain: bool) -> Hit:
    cited = memory.metadata.get("source")
    source = memory.source or (cited if isinstance(cited, str) else None)
    fields = {**vars(memory), "source": source, "passage": passage, "outdated": result.outdated}
    return Hit(**fields, score=result.score, explain=result.signals if explain else None)
