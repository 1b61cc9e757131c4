"""Past a thousand memories a search reads only part of the core. Vectors here are random."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

import twincore_encoders
from twincore.engine import embedding, ranking
from twincore.engine.ranking._indexing import _weigh
from twincore.engine.ranking._terms import terms
from twincore.storage.cores import Scope
from twincore.storage.cores.qdrant import QdrantCore
from twincore_guard._masked import _restore

pytestmark = pytest.mark.slow

SIZE, SCOPE = 3000, Scope("subject", b"secret")
NOW = datetime(2025, 1, 31, tzinfo=UTC)


def text_of(number):
    """Each word is in hundreds of memories, and only memory 1001 has all three."""
    words = [
        word for word, n in (("harbour", 7), ("lantern", 11), ("meadow", 13)) if number % n == 0
    ]
    return " ".join(["note", *(words if number in (0, 1001) or len(words) < 3 else [])])


def masked(text):
    body = {"text": text, "speaker": None, "source": None, "metadata": {}, "spans": []}
    return _restore(body)


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    encoder = embedding.local(twincore_encoders.GUARD_MODEL)
    vectors = np.random.default_rng(0).normal(size=(SIZE, encoder.dimension)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cues, note, points = [], masked("note"), []
    for number in range(1, SIZE):
        encoded = ranking.Encoded(vectors[number : number + 1], [_weigh(terms(text_of(number)))])
        points += ranking.points(SCOPE, str(number), 1, encoded)
        cues.append(ranking.cues_of(str(number), number, note, number * 86400.0, None))
    corpus, numbers = ranking.Corpus(np.array(cues, ranking.CUES)), np.arange(1, SIZE)

    with closing(QdrantCore(tmp_path_factory.mktemp("core"), encoder.dimension)) as core:
        core.put(points)

        def search(query, like=None, limit=5, hidden=()):
            question = ranking.ask(encoder, masked(query), NOW)
            question = replace(question, vector=vectors[like]) if like else question
            shown = ~np.isin(numbers, hidden)
            found = ranking.rank(core, SCOPE, corpus, question, limit=limit, shown=shown)
            return [int(numbers[one.position]) for one in found]

        yield search


def test_common_words_find_the_one_memory_that_has_them_all(search):
    assert search("harbour lantern meadow")[0] == 1001


def test_the_closest_vector_is_found(search):
    assert search("anything", like=2500)[0] == 2500


@pytest.mark.parametrize("shown", [3, 300, 2000])
def test_hidden_memories_take_no_place_in_the_limit(search, shown):
    found = search("harbour note", like=2999, limit=500, hidden=range(shown + 1, SIZE))
    assert len(set(found)) == min(shown, 500)
    assert max(found) <= shown
