"""Recording facts, asking about them, and the profile that the current ones make."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from twincore.access.caller import Caller
from twincore.errors import Invalid
from twincore.layers import relations, scenes, timeline
from twincore.layers.saying import Saying
from twincore.layers.timeline import Span
from twincore.memory import catalogue, lookup, read, records
from twincore.memory.catalogue import Record
from twincore.memory.read import Reading
from twincore.memory.views import Lens, View
from twincore.service import Service
from twincore.storage.owner import Owner
from twincore.wire.fields import MAX_PAGE, Page
from twincore.wire.layers import Fact, FactQuestion, Look, NewFact, Profile
from twincore_guard import Masked, VaultValue

_DAY = 86400


class Said(NamedTuple):
    """What a line of the profile needs of a fact."""

    id: str
    subject: str
    relation: str
    value: str
    origin: str


def add(service: Service, caller: Caller, new: NewFact) -> Fact:
    """Record a fact. It confirms one with the same value, and may close one with another."""
    owner = records.writer(service, caller, new)
    sources = [_source(service, caller, owner, memory) for memory in dict.fromkeys(new.sources)]
    times = (datetime.fromisoformat(source.body["occurred_at"]) for source in sources)
    said_at = max(times, default=service.clock())
    # With an end and no start, it holds until then, or if that is past, ends what was known.
    start = new.valid_from or min(said_at, new.valid_to or said_at)
    attributes = {
        "occurred_at": said_at.isoformat(),
        "relation": new.relation,
        "single": relations.is_single(new.relation) if new.single is None else new.single,
        "valid_from": start.timestamp(),
        "valid_to": new.valid_to and new.valid_to.timestamp(),
        "confidence": new.confidence,
        "origin": new.origin,
    }

    def wording(masked: Masked) -> str:
        subject, value = timeline.parts(masked.text, masked.metadata)
        return f"{subject} {new.relation.replace('_', ' ')} {value}"

    said = Saying(new.subject, new.relation, new.value)
    draft = records.Draft(
        "fact",
        said.content,
        attributes,
        sources=sources,
        ttl_seconds=new.ttl_seconds,
        wording=wording,
        finish=said.bare,
    )
    record = records.store(service, caller, owner, new, draft)
    statement = timeline.statement_of(record.row.id, 0, record.body, said_at.timestamp())
    return fact_of(Span([statement], statement.valid_to), record.fields(), {})


def _source(service: Service, caller: Caller, owner: Owner | None, memory: str) -> Record:
    record = lookup.find(service, caller, memory)
    if record.owner != owner or record.row.kind:
        raise Invalid("sources: must be ids of what was remembered for this user")
    return record


def fact_of(span: Span, fields: Mapping[str, Any], scene_of: Mapping[str, str]) -> Fact:
    """`fields` are those of the span's first statement."""
    subject, value = timeline.parts(fields["text"], fields["metadata"])
    return Fact(
        id=span.first.id,
        subject=subject,
        relation=span.first.relation,
        value=value,
        valid_from=catalogue.moment(span.first.valid_from),
        valid_to=catalogue.moment(None if span.valid_to == math.inf else span.valid_to),
        confidence=max(statement.confidence for statement in span.support),
        origin="stated" if span.stated else "inferred",
        confirmed_at=catalogue.moment(span.confirmed_at),
        sources=span.sources,
        scenes=list(dict.fromkeys(scene_of[m] for m in span.sources if m in scene_of)),
    )


def find(
    reading: Reading, choose: Callable[[View, Lens], list[Span]]
) -> tuple[list[Fact], list[Record]]:
    """The facts that `choose` picks, and the records to log."""
    if (lens := reading.user_lens) is None:
        return [], []
    with reading.service.views.current(lens.owner) as view:
        spans = choose(view, lens)
        scene_of = scenes.holding(view, lens, (m for span in spans for m in span.sources))
    found = read.visible(reading, [span.first.id for span in spans], [lens.owner])
    shown = dict(zip(found, reading.shown(list(found.values())), strict=True))
    facts = [fact_of(s, shown[s.first.id], scene_of) for s in spans if s.first.id in shown]
    return facts, list(found.values())


def list_facts(service: Service, caller: Caller, question: FactQuestion) -> Page[Fact]:
    """What is true now or was on a date, a timeline, an entity's neighbours, or stale facts."""
    reading = read.begin_look(service, caller, question, question.entity)
    start, more = int(question.cursor or 0), False
    end = start + question.limit
    alias = _aliases(service, reading.owner) if question.entity else {}

    def choose(view: View, lens: Lens) -> list[Span]:
        nonlocal more
        time = question.as_of.timestamp() if question.as_of else lens.now
        spans: Iterable[Span] = view.of_facts(
            lens, _all if question.history or question.as_of else _holding
        )
        if question.as_of and not question.history:
            spans = (span for span in spans if span.holds_at(time))
        if question.entity and reading.masked:
            names = {timeline.key(question.entity), timeline.key(reading.masked.text)}
            spans = _around(list(spans), names, question.hops, alias)
        if question.relation:
            spans = (span for span in spans if span.first.relation == question.relation)
        if (days := question.stale_days) is not None:
            spans = (span for span in spans if span.confirmed_at <= time - days * _DAY)
        page = list(islice(spans, start, end + 1))
        more = len(page) > question.limit
        return page[: question.limit]

    facts, seen = find(reading, choose)
    service.record(lambda commit: reading.log(commit, "facts", seen))
    return Page[Fact](items=facts, next=str(end) if more else None)


def _all(_now: float, spans: list[Span]) -> list[Span]:
    return spans


def _holding(now: float, spans: list[Span]) -> list[Span]:
    return [span for span in spans if span.holds_at(now)]


def _aliases(service: Service, owner: Owner | None) -> dict[str, str]:
    """A name may be in clear in one fact, and a token in another that came after the vault's."""
    values = service.vaults.values(owner).values() if owner else ()
    return {timeline.key(v.value): timeline.key(f"<{v.type}_{v.number}>") for v in values}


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


def said_in(span: Span, values: Mapping[int, VaultValue] | None = None) -> Said:
    """From the view alone, and revealed if the vault's `values` are given."""
    first = span.first
    content = first.masked if values is None else first.masked.reveal(values)
    subject, value = timeline.parts(content.text, content.metadata)
    return Said(first.id, subject, first.relation, value, "stated" if span.stated else "inferred")


def grouped(facts: Iterable[Fact | Said]) -> list[tuple[str, list[str]]]:
    """A line of the profile for each subject and relation, with the ids of the facts behind it."""
    topics: dict[timeline.Topic, list[Fact | Said]] = {}
    for fact in facts:
        topics.setdefault((timeline.key(fact.subject), fact.relation), []).append(fact)
    return [(line_of(some), [fact.id for fact in some]) for some in topics.values()]


def line_of(facts: Sequence[Fact | Said]) -> str:
    values = "; ".join(f.value + " (inferred)" * (f.origin == "inferred") for f in facts)
    return " ".join(f"{facts[0].subject} {facts[0].relation.replace('_', ' ')}: {values}".split())


def profile_of(facts: list[Fact]) -> Profile:
    return Profile(text="\n".join(line for line, _ in grouped(facts)), facts=facts)


def profile(service: Service, caller: Caller, look: Look) -> Profile:
    """What is true of a user now, built from the current facts."""
    reading = read.begin_look(service, caller, look)
    facts, seen = find(reading, lambda view, lens: view.of_facts(lens, current))
    service.record(lambda commit: reading.log(commit, "profile", seen))
    return profile_of(facts)
