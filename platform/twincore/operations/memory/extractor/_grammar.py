"""How a language's patterns are applied to one sentence."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Pattern:
    """`wording` has a group `v` for the value. A group `t` names what a favourite is of."""

    relation: str
    wording: re.Pattern[str]
    ends: bool = False


@dataclass(frozen=True)
class Grammar:
    # A sentence with a cue is worth reading; one that is unreal anywhere states nothing.
    cue: re.Pattern[str]
    unreal: re.Pattern[str]
    # Where clauses part, and a clause after which the rest is reported or supposed.
    joint: re.Pattern[str]
    framing: re.Pattern[str]
    asking: re.Pattern[str]
    # Takes the speaker and any fillers off the front of a clause. Its group `i` is the speaker.
    opening: re.Pattern[str]
    # Clauses with the speaker as subject, and whole ones such as "my name is".
    predicates: Sequence[Pattern]
    clauses: Sequence[Pattern]
    vague: re.Pattern[str]
    favorites: Mapping[str, str]

    def read(self, sentence: str) -> Iterator[tuple[str, int, int, bool]]:
        if not self.cue.search(sentence) or self.unreal.search(sentence):
            return
        bounds = [0, *(at for joint in self.joint.finditer(sentence) for at in joint.span())]
        clauses = list(zip(bounds[::2], [*bounds[1::2], len(sentence)], strict=True))
        if self.asking.search(sentence):
            # "I live in Oslo, what should I wear?" still states its first clause.
            last = sentence[slice(*clauses[-1])]
            clauses = clauses[:-1] if len(last.encode()) > 15 else []
        own = False
        for start, end in clauses:
            opening = self.opening.match(sentence, start, end)
            assert opening is not None
            # A clause with no subject goes on from the one before, if that was understood.
            own = bool(opening["i"]) or own
            patterns = [*self.clauses, *(self.predicates if own else ())]
            found = self._match(patterns, sentence, opening.end(), end)
            if found:
                yield found[1]
            elif self.framing.search(sentence, start, end):
                return
            own = bool(found and (found[0] in self.predicates))

    def _match(
        self, patterns: Sequence[Pattern], sentence: str, start: int, end: int
    ) -> tuple[Pattern, tuple[str, int, int, bool]] | None:
        for pattern in patterns:
            match = pattern.wording.fullmatch(sentence, start, end)
            if match and not self.vague.search(match["v"]):
                relation = pattern.relation
                if "t" in pattern.wording.groupindex:
                    relation += self.favorites[match["t"].lower()]
                return pattern, (relation, *match.span("v"), pattern.ends)
        return None
