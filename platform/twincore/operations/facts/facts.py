"""Recording facts, asking about them, and the profile that the current ones make."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from twincore.engine import timeline
from twincore.engine.service import Service
from twincore.engine.timeline import Span
from twincore.engine.views import View
from twincore.engine.visibility import Visibility
from twincore.errors import Invalid
from twincore.operations.facts import scenes
from twincore.operations.facts.sentence import FactSentence
from twincore.operations.handlers import handles
from twincore.operations.memory import lookup, read, records, relations, scope
from twincore.operations.memory.pipeline import Draft
from twincore.operations.memory.read import Reading
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.facts import Fact, FactQuestion, NewFact, Profile, UserRead
from twincore.schemas.fields import MAX_PAGE, Page, cut_page_at
from twincore.schemas.kinds import DAY, Body, FactBody, moment
from twincore.schemas.memories import Memory
from twincore.storage.caller import Caller
from twincore.storage.owner import Owner
from twincore.storage.records import Record
from twincore_guard import Masked, VaultValue, tokens


class Said(NamedTuple):
    """What a line of the profile needs of a fact."""

    id: str
    subject: str
    relation: str
    value: str
    origin: str
    doubted: bool


@handles(routes.ADD_FACT)
def add(service: Service, caller: Caller, new: NewFact) -> Fact:
    """Record a fact. It confirms one with the same value, and may close one with another.

    Raises what `pipeline.store` does, and `Invalid` for a source that is not this user's memory.
    """
    owner = scope.record_writer(service, caller, new)
    sources = [lookup.find(service, caller, memory) for memory in dict.fromkeys(new.sources)]
    if any(source.owner != owner or source.row.kind for source in sources):
        raise Invalid("sources: must be ids of what was remembered for this user")
    said_at = max((source.body.occurred for source in sources), default=service.clock())
    # With an end and no start, it holds until then, or if that is past, ends what was known.
    start = new.valid_from or min(said_at, new.valid_to or said_at)
    body = FactBody(
        occurred_at=said_at.isoformat(),
        sources=[source.id for source in sources],
        relation=new.relation,
        single=relations.is_single(new.relation) if new.single is None else new.single,
        valid_from=start.timestamp(),
        valid_to=new.valid_to.timestamp() if new.valid_to else None,
        confidence=new.confidence,
        origin=new.origin,
    )

    def wording(masked: Masked) -> str:
        subject, value = timeline.parts(masked.content)
        return f"{subject} {new.relation.replace('_', ' ')} {value}"

    said = FactSentence(new.subject, new.relation, new.value)
    draft = Draft(
        new, owner, said.content, body, None, new.ttl_seconds, sources, said.bare, wording
    )
    record = records.store(service, caller, draft)
    statement = timeline.statement_of(record)
    return fact_of(Span([statement], statement.valid_to), record.shown(), {})


def fact_of(span: Span, first: Memory, scene_of: Mapping[str, str]) -> Fact:
    subject, value = timeline.parts(first)
    return Fact(
        id=span.first.id,
        subject=subject,
        relation=span.first.relation,
        value=value,
        valid_from=moment(span.first.valid_from),
        valid_to=moment(None if span.valid_to == math.inf else span.valid_to),
        confidence=span.confidence,
        doubted=span.doubted,
        origin="stated" if span.stated else "inferred",
        confirmed_at=moment(span.confirmed_at),
        sources=span.sources,
        scenes=list(dict.fromkeys(scene_of[m] for m in span.sources if m in scene_of)),
    )


def find(
    reading: Reading, choose: Callable[[View, Visibility], list[Span]]
) -> tuple[list[Fact], list[Record[Body]]]:
    """The facts that `choose` picks, and the records to log."""
    if (visibility := reading.user_visibility) is None:
        return [], []
    with reading.service.views.current(visibility.owner) as view:
        spans = choose(view, visibility)
        scene_of = scenes.holding(view, visibility, (m for span in spans for m in span.sources))
    found = reading.open([span.first.id for span in spans])
    shown = dict(zip(found, reading.shown(found.values()), strict=True))
    facts = [fact_of(s, shown[s.first.id], scene_of) for s in spans if s.first.id in shown]
    return facts, list(found.values())


@handles(routes.FACTS)
def list_facts(service: Service, caller: Caller, question: FactQuestion) -> Page[Fact]:
    """What is true now or was on a date, a timeline, an entity's neighbours, or stale facts."""
    reading = read.begin_user_read(service, caller, question, question.entity)
    cursor = None
    alias = _aliases(service, reading.owner) if question.entity else {}

    def choose(view: View, visibility: Visibility) -> list[Span]:
        nonlocal cursor
        time = question.as_of.timestamp() if question.as_of else visibility.now
        spans: Iterable[Span] = view.of_facts(
            visibility, _all if question.history or question.as_of else _holding
        )
        if question.as_of and not question.history:
            spans = (span for span in spans if span.holds_at(time))
        if question.entity and reading.masked:
            names = {timeline.key(question.entity), timeline.key(reading.masked.text)}
            spans = _around(list(spans), names, question.hops, alias)
        if question.relation:
            spans = (span for span in spans if span.first.relation == question.relation)
        if (days := question.stale_days) is not None:
            spans = (s for s in spans if s.doubted or s.confirmed_at <= time - days * DAY)
        page, cursor = cut_page_at(spans, question.cursor, question.limit)
        return page

    facts, seen = find(reading, choose)
    reading.record(Action.FACTS, seen)
    return Page[Fact](items=facts, next=cursor)


def _all(_now: float, spans: list[Span]) -> list[Span]:
    return spans


def _holding(now: float, spans: list[Span]) -> list[Span]:
    return [span for span in spans if span.holds_at(now)]


def _aliases(service: Service, owner: Owner | None) -> dict[str, str]:
    """A name may be in clear in one fact, and a token in another that came after the vault's."""
    values = service.vaults.values(owner).values() if owner else ()
    return {timeline.key(v.value): timeline.key(tokens.spell(v.type, v.number)) for v in values}


def _around(spans: list[Span], names: set[str], hops: int, alias: Mapping[str, str]) -> list[Span]:
    def ends(span: Span) -> set[str]:
        return {alias.get(name, name) for name in (span.first.subject, span.first.value)}

    reached, near = {alias.get(name, name) for name in names}, []
    for _ in range(hops):
        near = [span for span in spans if not reached.isdisjoint(ends(span))]
        reached = reached.union(*map(ends, near))
    return near


def current(now: float, spans: list[Span]) -> list[Span]:
    """The profile's facts: single values first, and then the most lately confirmed."""
    holding = _holding(now, spans)
    ordered = sorted(holding, key=lambda s: (not s.first.single, -s.confirmed_at, s.first.order))
    return ordered[:MAX_PAGE]


def said_in(span: Span, values: Mapping[int, VaultValue | None] | None = None) -> Said:
    """From the view alone, and revealed if the vault's `values` are given."""
    first = span.first
    content = first.masked.content if values is None else first.masked.reveal(values)
    subject, value = timeline.parts(content)
    origin = "stated" if span.stated else "inferred"
    return Said(first.id, subject, first.relation, value, origin, span.doubted)


def grouped(facts: Iterable[Fact | Said]) -> list[tuple[str, list[str]]]:
    """A line of the profile for each subject and relation, with the ids of the facts behind it."""
    topics: dict[timeline.Topic, list[Fact | Said]] = {}
    for fact in facts:
        topics.setdefault((timeline.key(fact.subject), fact.relation), []).append(fact)
    return [(line_of(some), [fact.id for fact in some]) for some in topics.values()]


def line_of(facts: Sequence[Fact | Said]) -> str:
    values = "; ".join(
        f.value + " (inferred)" * (f.origin == "inferred") + " (may have changed)" * f.doubted
        for f in facts
    )
    return " ".join(f"{facts[0].subject} {facts[0].relation.replace('_', ' ')}: {values}".split())


def profile_of(facts: list[Fact]) -> Profile:
    return Profile(text="\n".join(line for line, _ in grouped(facts)), facts=facts)


@handles(routes.PROFILE)
def profile(service: Service, caller: Caller, request: UserRead) -> Profile:
    """What is true of a user now, built from the current facts."""
    reading = read.begin_user_read(service, caller, request)
    facts, seen = find(reading, lambda view, visibility: view.of_facts(visibility, current))
    reading.record(Action.PROFILE, seen)
    return profile_of(facts)
