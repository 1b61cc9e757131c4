"""Which recalled messages tell of a fact that has since been replaced, and by what."""

import re
from dataclasses import dataclass, replace

from twincore.engine import timeline
from twincore.engine.views import View, Visibility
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
    successor: str
    relation: str
    value: str

    def matters_to(self, query: str, message: str) -> bool:
        """A query may want the message for something else in it, or for its old value."""
        query = timeline.key(query)
        if _ASKS_BEFORE.search(query):
            return False
        if relations.is_asked_about(self.relation, query):
            return True
        bare = len(message.encode()) - len(self.value.encode()) <= _BARE_BYTES
        return bare and self.value not in query


def outdated(view: View, visibility: Visibility, memories: list[str]) -> list[Outdated]:
    found = []
    for topic in sorted(view.statements.topics_of(memories)):
        # A filter chooses the results, and has no say in what is true.
        spans = view.facts(replace(visibility, tests=(), kind=None), [topic])
        single = any(statement.single for span in spans for statement in span.statements)
        current = [span for span in spans if span.holds_at(visibility.now)] if single else []
        fresh = [m for span in current for m in span.sources if visibility.shows(view.infos[m])]
        for span in (span for span in spans if span.valid_to <= visibility.now):
            endings = [m for one in span.statements if not one.affirms for m in one.sources]
            successors = fresh or [m for m in endings if visibility.shows(view.infos[m])]
            if successors:
                closed = set(span.sources).difference(successors)
                found += [
                    Outdated(memory, successors[-1], span.first.relation, span.first.value)
                    for memory in memories
                    if memory in closed
                ]
    return found
