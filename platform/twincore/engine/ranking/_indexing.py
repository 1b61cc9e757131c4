"""From a masked memory to the points that a core stores."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from twincore.engine.embedding import Embedder
from twincore.engine.ranking._passages import split
from twincore.engine.ranking._secrecy import hash_terms, rotate
from twincore.engine.ranking._terms import readable, terms
from twincore.storage.cores.contract import Point, Scope
from twincore.storage.cores.pacing import paced
from twincore_encoders import pause
from twincore_guard import Masked, tokens

# BM25's constants. The typical length is fixed, so that a stored weight never goes stale.
_K1 = 1.2
_B = 0.4
_TYPICAL_TERMS = 20
# Hashing their terms holds the GIL for a millisecond or two.
_PASSAGES_A_STEP = 4


@dataclass(frozen=True, eq=False)
class Encoded:
    """A memory's passages: a vector and weighted terms for each."""

    vectors: NDArray[np.float32] = field(repr=False)
    terms: Sequence[Mapping[str, float]] = field(repr=False)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.vectors.astype("<f4").tobytes()).hexdigest()


def encode(encoder: Embedder, memories: Sequence[Masked]) -> list[Encoded]:
    """The slow part of indexing. It needs no scope and no lock."""
    if not memories:
        return []
    cut = [_texts(encoder, memory.text) for memory in memories]
    vectors = encoder.embed_stored([readable(part) for parts in cut for part in parts])
    ends = np.cumsum([len(parts) for parts in cut])
    return [
        Encoded(own, [_terms_of(part) for part in parts])
        for own, parts in zip(np.split(vectors, ends[:-1]), cut, strict=True)
    ]


def points(scope: Scope, memory: str, version: int, encoded: Encoded) -> list[Point]:
    made = []
    steps = paced(encoded.terms, _PASSAGES_A_STEP)
    for passage, weights in enumerate(chain.from_iterable(steps)):
        pause()
        vector = rotate(scope.secret, encoded.vectors[passage])
        hashed = dict(zip(hash_terms(scope.secret, weights), weights.values(), strict=True))
        made.append(Point(scope.id, memory, version, passage, vector, hashed))
    return made


def _texts(encoder: Embedder, text: str) -> list[str]:
    """What each of a memory's points stands for."""
    if encoder.identity.structured:
        return [passage.in_context(text) for passage in split(text)]
    return [text[start:end] for start, end in by_length(encoder, text)]


def by_length(encoder: Embedder, text: str) -> list[tuple[int, int]]:
    """The first release's cuts, which fit the model and are never inside a placeholder."""
    assert encoder.encoder, "the first release had no endpoint"
    cuts = {start for start, _ in encoder.encoder.passages(text)[1:]}
    inside = dict[int, int]()
    for match in tokens.ANY.finditer(text) if cuts else ():
        pause()
        inside |= {cut: match.end() for cut in range(match.start() + 1, match.end()) if cut in cuts}
    return list(pairwise([0, *sorted({len(text), *(inside.get(cut, cut) for cut in cuts)})]))


def _terms_of(passage: str) -> dict[str, float]:
    pause()
    return _weigh(terms(passage))


def _weigh(found: Sequence[str]) -> dict[str, float]:
    damping = _K1 * (1 - _B + _B * len(found) / _TYPICAL_TERMS)
    return {term: count * (_K1 + 1) / (count + damping) for term, count in Counter(found).items()}
