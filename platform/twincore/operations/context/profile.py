"""The profile's lines in a context. They come from the view, so no fact is opened."""

from dataclasses import dataclass
from functools import partial

from twincore.engine import timeline, tokens
from twincore.engine.timeline import Span
from twincore.operations.context.lines import AnyLine, Deferred, Line
from twincore.operations.facts import facts
from twincore.operations.memory.read import Reading

_FIRST_VALUES = 8


@dataclass(frozen=True)
class Profile:
    """Masked lines, and the facts behind them."""

    lines: list[Line]
    spans: dict[str, Span]
    named: list[Span]  # those whose subject has a token


def of(now: float, spans: list[Span]) -> Profile:
    true = {span.first.id: span for span in facts.current(now, spans)}
    lines = [
        Line("fact", ids, "", text)
        for text, ids in facts.grouped(map(facts.said_in, true.values()))
    ]
    named = [s for s in true.values() if s.first.masked.slots("text")]
    return Profile(lines, true, named)


def revealed(reading: Reading, profile: Profile, budget: int) -> list[AnyLine]:
    groups = [line.ids for line in profile.lines]
    if profile.named:
        # Two spellings of a name share a token, and have a line each once they are revealed.
        subjects = {one.id: timeline.key(one.subject) for one in _reveal(reading, profile.named)}
        topics: dict[timeline.Topic, list[str]] = {}
        for fact, span in profile.spans.items():
            topic = subjects.get(fact, span.first.subject), span.first.relation
            topics.setdefault(topic, []).append(fact)
        groups = list(topics.values())
    return [Deferred("fact", ids, partial(_line, reading, profile, ids, budget)) for ids in groups]


def _reveal(reading: Reading, spans: list[Span]) -> list[facts.Said]:
    values = reading.values(span.first.masked for span in spans)
    return [facts.said_in(span, values) for span in spans]


def _line(reading: Reading, profile: Profile, ids: list[str], budget: int) -> tuple[str, str]:
    """As much of a line as it takes to pass the budget, beyond which it is always cut."""
    said: list[facts.Said] = []
    while True:
        more = ids[len(said) : 2 * len(said) + _FIRST_VALUES]
        said += _reveal(reading, [profile.spans[fact] for fact in more])
        text = facts.line_of(said)
        if len(said) == len(ids) or tokens.count(text) > budget:
            return "", text
