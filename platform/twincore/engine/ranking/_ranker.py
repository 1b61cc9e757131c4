"""Score candidates with the fitted linear weights."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from twincore.engine.ranking._corpus import Corpus, Shown
from twincore.engine.ranking._evidence import Evidence, Floats, Search
from twincore.engine.ranking._features import AROUND, OWN, Candidates, candidates
from twincore.engine.ranking._question import Question
from twincore.storage.cores.contract import Core, Scope

# The weights' names, in the order of `design`'s lines.
WEIGHTS = (*(f"fact:{name}" for name in OWN), *(f"turn:{name}" for name in (*OWN, *AROUND)))
_SIGNAL_OF = [name.partition(":")[2].partition(".")[0] for name in WEIGHTS]
_SIGNALS = tuple(dict.fromkeys([*_SIGNAL_OF, "variety"]))
# The fitted scores span about 20, which would push most results to the edge of (0, 1).
_SCALE = 0.3
_REPEAT_COST = 0.6
# Closer than this is no better a match, and would lift the rest of the scope to scores near 1.
_SAME_MEANING = 0.8


@dataclass(frozen=True)
class Ranked:
    """`score` is the logistic function of the sum of `signals`."""

    position: int  # in the corpus
    score: float
    signals: Mapping[str, float]
    passages: Mapping[int, float]  # how well each matches, by its number
    # How well it matches by itself, whatever else the scope holds.
    closeness: float = 0
    keywords: float = 0


def rank(
    core: Core, scope: Scope, corpus: Corpus, question: Question, *, limit: int, shown: Shown
) -> list[Ranked]:
    """The best `limit` memories of those shown. Scores compare across scopes."""
    layout = corpus.layout(shown)
    if layout.size == 0 or limit <= 0:
        return []
    search = Search(core, scope, layout, len(corpus))
    evidence = search.gather(question, limit)
    found = candidates(layout, question, evidence, limit)
    parts = (_weights() @ design(found)).astype(np.float64)
    parts[-1] = _SCALE * variety(found, parts.sum(axis=0))
    totals = parts.sum(axis=0)
    # Among equals, the closer and then the newer comes first.
    rows = found.rows
    best = np.lexsort((rows, layout.time[rows], evidence.similarity[rows], totals))[::-1][:limit]
    baseline = _quality(evidence) - float(totals[best[0]])
    scores = 1 / (1 + np.exp(-(totals[best] + baseline)))
    signals = parts.T[best].tolist()
    positions = layout.positions[rows[best]].tolist()
    own = (column[rows[best]].tolist() for column in (evidence.similarity, evidence.keywords))
    passages = search.passages(question, rows[best])
    found_in = zip(positions, scores.tolist(), signals, passages, *own, strict=True)
    return [
        Ranked(position, score, dict(zip(_SIGNALS, values, strict=True), baseline=baseline), *rest)
        for position, score, values, *rest in found_in
    ]


def design(found: Candidates) -> Floats:
    """A line for each of `WEIGHTS`: facts and turns are weighed apart, and blended by `talk`."""
    return np.concatenate(
        [found.own * (1 - found.talk), found.own * found.talk, found.around * found.talk]
    )


def variety(found: Candidates, totals: NDArray[np.floating]) -> NDArray[np.float64]:
    """A list's items tend to come up on different days, so a thread's further turns count less."""
    place = np.zeros(len(totals))
    if found.threads is not None:
        order = np.lexsort((-totals, found.threads))
        threads = found.threads[order]
        place[order] = np.arange(len(order)) - np.searchsorted(threads, threads)
    return 0.0 - _REPEAT_COST * np.log1p(place) * found.talk


def _quality(evidence: Evidence) -> float:
    """How well the scope's best memory matches, in terms that do not depend on the scope.

    The fitted score only says who stands out, and something stands out in any scope.
    """
    closeness = np.clip(evidence.similarity, -1, _SAME_MEANING)
    return float((5 * closeness + 1.5 * np.minimum(evidence.keywords, 2)).max()) - 2.5


@cache
def _weights() -> Floats:
    stored = json.loads(files(__package__).joinpath("weights.json").read_bytes())
    return by_signal(stored["weights"])


def by_signal(fitted: Mapping[str, float]) -> Floats:
    """A line for each signal, holding the weights that belong to it."""
    lines = np.zeros((len(_SIGNALS), len(WEIGHTS)), np.float32)
    for column, (name, signal) in enumerate(zip(WEIGHTS, _SIGNAL_OF, strict=True)):
        lines[_SIGNALS.index(signal), column] = _SCALE * fitted[name]
    return lines
