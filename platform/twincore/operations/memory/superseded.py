"""Which recalled messages tell of a fact that has since been replaced, and by what."""

import re
from dataclasses import dataclass, replace

from twincore.engine import timeline
from twincore.engine.views import View
from twincore.engine.visibility import Visibility
from twincore.operations.memory import relations

_ASKS_BEFORE = re.compile(
    r"\b(?:used? to|before|previous\w*|former\w*|earlier|original\w*|first|back then)\b"
    r"|\b(?:did|was|were)\b(?!.*\b(?:say|tell|mention|move|now|current\w*)\b)"
    r"|以前|之前|曾经?|原来|从前|过去|最初|住过"
)
# A message with no more than this beside the value is about nothing else.
_BARE_BYTES = 24


@dataclass(frozen=True)
class Outdated:
    memory: str
    successor: str | None  # none if no message that may be shown tells of the change
    relation: str
    value: str

    def matters_to(self, query: str, message: str) -> bool:
        """A query may want the message for something else in it, or for its old value."""
        query = timeline.key(query)
        if _ASKS_BEFORE.search(query):
            return False
        if relations.is_asked_about(self.relation, query):
            return True
        # Whatever the task, an old address or number must not be the one that it uses.
        if self.relation in relations.CONTACT_DETAILS:
            return self.value not in query
        bare = len(message.encode()) - len(self.value.encode()) <= _BARE_BYTES
        return bare and self.value not in query


def outdated(view: View, visibility: Visibility, memories: list[str]) -> list[Outdated]:
    def is_shown(memory: str) -> bool:
        info = view.info(memory)
        return info is not None and visibility.shows(info)

    found = []
    for topic in sorted(view.statements.topics_of(memories)):
        # A filter chooses the results, and has no say in what is true.
        spans = view.facts(replace(visibility, tests=(), kind=None), [topic])
        single = {one.relation for span in spans for one in span.statements if one.single}
        fresh = {
            span.first.relation: memory
            for span in spans
            if span.first.relation in single and span.holds_at(visibility.now)
            for memory in span.sources
            if is_shown(memory)
        }
        for span in (span for span in spans if span.valid_to <= visibility.now):
            endings = [one for one in span.statements if not one.affirms]
            endings += [span.ended_by] if span.ended_by else []
            shown = [m for one in endings for m in one.sources if is_shown(m)]
            successor = fresh.get(span.first.relation) or (shown[-1] if shown else None)
            found += [
                Outdated(memory, successor, span.first.relation, span.first.value)
                for memory in memories
                if memory in span.sources and memory != successor
            ]
    return found
