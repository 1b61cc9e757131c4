"""The lines of a context's Recalled section: whole memories, and their matching passages."""

import math
from collections.abc import Sequence, Set
from functools import partial

from twincore.engine import ranking, tokens
from twincore.operations.context.lines import Line, quoted, said_by
from twincore.operations.memory.excerpts import HEADING_JOIN, Excerpt
from twincore.operations.memory.recall import Recollection
from twincore.schemas.memories import Hit

# In tokens. Outer headings are given only while the whole path stays short.
_SOURCE, _HEADING, _PATH = 30, 80, 24
# What the ranker gives for one more of closeness, before the logistic function.
_CLOSENESS_WEIGHT = 2
_RANK_SHARE = 0.1


def whole(found: Sequence[Recollection]) -> list[Line]:
    return [
        Line(one.hit.kind, [one.hit.id], _lead(one.hit), one.hit.text, one.hit.source)
        for one in found
    ]


def passages(found: Sequence[Recollection]) -> list[Line]:
    """Best first. A memory's next passage competes with the other memories."""
    documents = [one for one in found if one.hit.core == "system" and one.is_long]
    first = max(documents, key=lambda one: one.hit.score, default=None)

    worth = []
    for one in found:
        rank, best = _logit(one.hit.score), one.excerpts[0].score
        # Between documents, a passage's own match says more than its document's rank.
        if first and one.hit.core == "system" and one.is_long:
            rank += (1 - _RANK_SHARE) * (_logit(first.hit.score) - rank)
            best = first.excerpts[0].score
        for excerpt in one.excerpts:
            if (behind := best - excerpt.score) <= ranking.MOST_BEHIND:
                line = _line(one.hit, excerpt, one.sought)
                worth.append((rank - _CLOSENESS_WEIGHT * behind, line))
    return [line for _, line in sorted(worth, key=lambda pair: -pair[0])]


def _logit(score: float) -> float:
    return math.log(score / max(1 - score, 1e-12))


def _line(hit: Hit, excerpt: Excerpt, sought: Set[str]) -> Line:
    header, text = excerpt.header and f"{excerpt.header}\n", excerpt.passage.text
    lead, gist = _lead(hit, excerpt.headings), partial(_gist, header, text, sought)
    return Line(hit.kind, [hit.id], lead, header + text, hit.source, gist, text != hit.text)


def _gist(header: str, text: str, sought: Set[str]) -> str:
    start = ranking.best_sentence(text, sought)
    if start and not header and text.startswith("|"):  # the table's own first row
        header = text.partition("\n")[0] + "\n"
    return header + (f"…{text[start:]}" if start else text)


def _lead(hit: Hit, headings: Sequence[str] = ()) -> str:
    where = f"from {quoted(tokens.clip(hit.source, _SOURCE))} " if hit.source else ""
    if headings:
        path = tokens.clip(headings[-1], _HEADING)
        for outer in reversed(headings[:-1]):
            if tokens.count(longer := outer + HEADING_JOIN + path) > _PATH:
                break
            path = longer
        where += f"under {quoted(path)} "
    if hit.outdated:
        where += f"(outdated: {', '.join(hit.outdated).replace('_', ' ')}) "
    return f"{hit.occurred_at.date()} {where}{said_by(hit.speaker, hit.metadata)}"
