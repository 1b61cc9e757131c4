"""Which passages of a long memory answer a question."""

from bisect import bisect_right
from collections.abc import Mapping, Set

from twincore.engine.embedding import Embedder
from twincore.engine.ranking._indexing import by_length
from twincore.engine.ranking._passages import Passage, sentences, split
from twincore.engine.ranking._terms import terms

# In closeness. A passage that is further behind the memory's best one is not worth quoting.
MOST_BEHIND = 0.35
_MOST = 32
# What a passage loses for each better one that shares its vector.
_SHARED = 0.04


def matching(
    encoder: Embedder, text: str, scores: Mapping[int, float], sought: Set[str]
) -> list[tuple[Passage, float]]:
    """At least one passage, best first, each with its score.

    `scores` are by the numbers of the memory's points, and `sought` are the question's terms.
    """
    passages = split(text)
    if len(passages) > 1 and not encoder.identity.structured:
        scores = _carried_over(text, by_length(encoder, text), passages, scores, sought)
    # A core that is behind may still hold the points of a longer version.
    known = [number for number in scores if number < len(passages)]
    if not known:
        return [(passages[0], 0.0)]
    best = sorted(known, key=lambda number: (-scores[number], number))[:_MOST]
    return [(passages[n], scores[n]) for n in best if scores[best[0]] - scores[n] <= MOST_BEHIND]


def _carried_over(
    text: str,
    cuts: list[tuple[int, int]],
    passages: list[Passage],
    scores: Mapping[int, float],
    sought: Set[str],
) -> dict[int, float]:
    """Give the score of each of the first release's cuts to the passages that it overlaps."""
    carried: dict[int, float] = {}
    ends = [passage.end for passage in passages]
    for cut in sorted(scores, key=lambda number: -scores[number])[:_MOST]:
        start, end = cuts[min(cut, len(cuts) - 1)]
        claims = []
        for number in range(bisect_right(ends, start), len(passages)):
            passage = passages[number]
            if (overlap := min(end, passage.end) - max(start, passage.start)) <= 0:
                break
            claims.append((len(sought & set(terms(passage.in_context(text)))), overlap, number))
        for place, (*_, number) in enumerate(sorted(claims, reverse=True)):
            score = scores[cut] - _SHARED * place
            carried[number] = max(score, carried.get(number, score))
    return carried


def best_sentence(text: str, sought: Set[str]) -> int:
    """Where the first of the sentences that hold the most terms starts."""
    return max(sentences(text), key=lambda span: len(sought & set(terms(text[slice(*span)]))))[0]
