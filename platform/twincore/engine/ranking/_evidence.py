"""Search a core, and turn its hits into evidence about rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twincore.engine.ranking._corpus import Layout
from twincore.engine.ranking._cues import name_code
from twincore.engine.ranking._question import Question
from twincore.engine.ranking._secrecy import hash_terms, rotate
from twincore.engine.ranking._terms import ADDRESSED
from twincore.storage.cores.contract import Core, Hits, Scope
from twincore_guard import tokens

Floats = NDArray[np.float32]
Rows = NDArray[np.intp]
# Four columns: the term, the row, the point and the weight.
Postings = tuple[Rows, Rows, NDArray[np.int64], Floats]

# How many memories get a dense score; the rest count as no closer than the last of them.
_DEPTH = 192
# The most hits that a Milvus server returns.
_MAX_HITS = 16384
# Up to this many memories a term's postings are read whole. Above it they are cut at _POSTINGS.
_SMALL_SCOPE = 1024
_POSTINGS = 256
_SHORTLIST = 96
# A few similarities say little about their spread, so a typical one is averaged in.
_TYPICAL_SPREAD = 0.06
_TYPICAL_WEIGHT = 32
# A scope of one document still needs the dense scores of enough passages to fill a context.
_LEAST_HITS = 48
# What a full match of keywords adds to a passage's closeness: for a question, and for a query
# that is only keywords.
_PASSAGE_KEYWORDS, _PASSAGE_LOOKUP = 0.25, 0.6


@dataclass(frozen=True, eq=False)
class Evidence:
    # By row: closeness in meaning; how far it stands out in the scope; BM25 of the best passage.
    similarity: Floats
    meaning: Floats
    keywords: Floats
    # Each term's IDF, scaled to unit length over the query.
    idf: Floats
    # Postings of each memory's best passage, sorted by term and then by row.
    term: Rows
    row: Rows
    weight: Floats


class Search:
    """One question against the visible rows of one scope, of `total` memories in all."""

    def __init__(self, core: Core, scope: Scope, layout: Layout, total: int) -> None:
        self._core, self._scope, self._layout = core, scope, layout
        # A long filter costs more than reading past the hidden hits, unless few are visible.
        crowding = total / layout.size
        self._among: list[int] | None = layout.key.tolist() if crowding > 8 else None
        self._slack = 1.0 if self._among else crowding
        # What `gather` read, by point: closeness, and the postings of every passage.
        self._near = Hits.of()
        self._held: Postings | None = None

    def gather(self, question: Question, limit: int) -> Evidence:
        size = self._layout.size
        closest, scores = self._closest(question, min(max(_DEPTH, limit), size))
        similarity, meaning = np.full(size, -1, np.float32), np.zeros(size, np.float32)
        similarity[closest] = scores
        if len(top := scores[:_DEPTH]):
            variance = len(top) * top.var() + _TYPICAL_WEIGHT * _TYPICAL_SPREAD**2
            spread = math.sqrt(variance / (len(top) + _TYPICAL_WEIGHT))
            meaning[closest[:_DEPTH]] = (top - top[-1]) / spread
        return Evidence(similarity, meaning, *self._keywords(self._queries(question), closest))

    def passages(self, question: Question, rows: Rows) -> list[dict[int, float]]:
        """After `gather`: for each row, how well its passages match, by their numbers."""
        assert self._held
        term, row, point, weight = self._held
        layout, near = self._layout, self._near
        holders = np.bincount(term, minlength=len(question.terms)).astype(np.float32)
        total = max(int(layout.records["passages"].sum()), int(holders.max(initial=0)))
        # A word is rare among passages, which tells them apart even in a scope of one memory.
        idf = rarity(holders, total)
        full_match = _PASSAGE_LOOKUP if question.is_lookup else _PASSAGE_KEYWORDS
        gains = idf[term] * weight * (full_match / (math.sqrt(idf @ idf) or 1))

        near_rows = layout.rows(near.ids)
        closeness = question.scale.closeness(near.scores)
        furthest = float(closeness[near_rows >= 0].min(initial=1))
        scores: dict[int, dict[int, float]] = {one: {} for one in rows.tolist()}
        for of, points, values in (
            (near_rows, near.ids, closeness - furthest),
            (row, point, gains),
        ):
            wanted = np.flatnonzero(np.isin(of, rows))
            numbers = points[wanted] - layout.key[of[wanted]]
            columns = (of[wanted].tolist(), numbers.tolist(), values[wanted].tolist())
            for one, number, value in zip(*columns, strict=True):
                scores[one][number] = scores[one].get(number, furthest) + value
        return list(scores.values())

    def _closest(self, question: Question, wanted: int) -> tuple[Rows, Floats]:
        """The closest rows, each by its best passage, best first."""
        if question.vector is None:
            return np.zeros(0, np.intp), np.zeros(0, np.float32)
        rotated = rotate(self._scope.secret, question.vector)
        limit = min(math.ceil(max(wanted, _LEAST_HITS) * self._slack * 1.1) + 8, _MAX_HITS)
        while True:
            hits = self._near = self._core.nearest(self._scope.id, rotated, limit, self._among)
            rows = self._layout.rows(hits.ids)
            distinct, first = np.unique(rows, return_index=True)
            first = np.sort(first[distinct >= 0])[:wanted]
            # Hidden memories, or the passages of one long text, may have filled the answer.
            if 2 * len(first) > wanted or len(rows) < limit or limit == _MAX_HITS:
                return rows[first], question.scale.closeness(hits.scores[first])
            limit = min(4 * limit, _MAX_HITS)

    def _queries(self, question: Question) -> list[dict[int, float]]:
        """One query a term. A speaker's name is not sought where it only addresses them."""
        queries = []
        hashes = hash_terms(self._scope.secret, question.terms)
        for term, hashed in zip(question.terms, hashes, strict=True):
            query = {hashed: 1.0}
            if tokens.ANY.match(term) and not self._layout.takes_part(name_code(term)):
                query[hash_terms(self._scope.secret, [term + ADDRESSED])[0]] = 1.0
            queries.append(query)
        return queries

    def _keywords(
        self, queries: list[dict[int, float]], closest: Rows
    ) -> tuple[Floats, Floats, Rows, Rows, Floats]:
        size, count = self._layout.size, len(queries)
        limit = math.ceil((_SMALL_SCOPE if size <= _SMALL_SCOPE else _POSTINGS) * self._slack)
        answers = self._core.match(self._scope.id, queries, limit, self._among)
        term, row, point, weight = self._postings(range(count), answers)
        holders = np.bincount(term[run_starts(term, row)], minlength=count).astype(np.float32)
        if common := [i for i, hits in enumerate(answers) if len(hits.ids) == limit]:
            more = self._common(queries, common, holders, closest)
            pairs: Any = zip((term, row, point, weight), more, strict=True)
            term, row, point, weight = _ordered(*map(np.concatenate, pairs))
        self._held = term, row, point, weight

        idf = rarity(holders, size)
        idf /= math.sqrt(idf @ idf) or 1
        # Terms count together only where they share a passage.
        scores = idf[term] * weight
        if (point != self._layout.key[row]).any():
            _, first, passage = np.unique(point, return_index=True, return_inverse=True)
            order = np.lexsort((-np.bincount(passage, scores), row[first]))
            best = np.isin(passage, order[run_starts(row[first][order])])
            term, row, weight, scores = term[best], row[best], weight[best], scores[best]
        return np.bincount(row, scores, size).astype(np.float32), idf, term, row, weight

    def _common(
        self, queries: list[dict[int, float]], common: list[int], holders: Floats, closest: Rows
    ) -> Postings:
        """Read cut postings again for the likely memories, and estimate `holders` in place."""
        layout, scope = self._layout, self._scope.id
        idf = rarity(holders, layout.size).tolist()
        together = {term: idf[i] for i, query in enumerate(queries) for term in query}
        limit = math.ceil(_SHORTLIST * self._slack)
        best = layout.rows(self._core.match(scope, [together], limit, self._among)[0].ids)
        # Keys are hashes, so the lowest ones are a fair sample.
        sample = layout.by_key[:_SHORTLIST]
        likely = np.unique(np.concatenate([best[best >= 0], closest[:_SHORTLIST], sample]))
        keys = layout.key[likely].tolist()
        answers = self._core.match(scope, [queries[i] for i in common], _SMALL_SCOPE, keys)
        term, row, point, weight = self._postings(common, answers)
        sampled = run_starts(term, row) & (layout.key[row] <= layout.key[sample[-1]])
        share = np.bincount(term[sampled], minlength=len(holders)) / len(sample)
        np.maximum(holders, share * layout.size, out=holders)
        return term, row, point, weight

    def _postings(self, terms: Sequence[int], answers: Sequence[Hits]) -> Postings:
        answers = answers or [Hits.of()]
        term = np.repeat(np.array(terms, np.intp), [len(hits.ids) for hits in answers])
        point = np.concatenate([hits.ids for hits in answers])
        weight = np.concatenate([hits.scores for hits in answers])
        row = self._layout.rows(point)
        known = row >= 0
        return _ordered(term[known], row[known], point[known], weight[known])


def _ordered(term: Rows, row: Rows, point: NDArray[np.int64], weight: Floats) -> Postings:
    """Sort postings by term, row and passage, and drop repeats."""
    order = np.argsort(term << 52 | row << 20 | point & (2**20 - 1))
    order = order[run_starts(term[order], point[order])]
    return term[order], row[order], point[order], weight[order]


def run_starts(*columns: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Marks the first of each run of equal rows."""
    first = np.zeros(len(columns[0]), bool)
    first[:1] = True
    for column in columns:
        first[1:] |= column[1:] != column[:-1]
    return first


def rarity(holders: Floats, size: int) -> Floats:
    # A term that nothing holds still counts, so a chance match on the rest is not a full match.
    holders = np.maximum(holders, 1)
    return np.log1p((size - holders + 0.5) / (holders + 0.5)).astype(np.float32)
