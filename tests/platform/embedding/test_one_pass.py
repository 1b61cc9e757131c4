"""The embedder reuses the guard's pass, but only over the very same pieces of one request."""

import gc
from contextvars import copy_context

import numpy as np
import pytest

import twincore_encoders
from twincore import TwincoreError
from twincore_encoders import Encoder, _sharing, sharing

PLAIN = ["I keep bees behind the shed", "周五去取相机", "Ich trinke gern Tee"]
PERSONAL = ["I met Mia Chen at the market", "Ring me on 415-555-0142", "Write to mia@example.com"]


@pytest.fixture(scope="module")
def site(deploy, tmp_path_factory):
    with deploy(tmp_path_factory.mktemp("one-pass")) as deployment:
        deployment.memory.remember("The models are loaded", user_id="u")
        yield deployment


@pytest.fixture
def passes(monkeypatch):
    """The pieces of each run of an encoder."""
    seen, run = [], Encoder._run

    def counted(self, ids, wanted):
        seen.append(list(ids))
        return run(self, ids, wanted)

    monkeypatch.setattr(Encoder, "_run", counted)
    return seen


def test_a_text_with_nothing_to_mask_is_encoded_once(site, passes):
    site.memory.remember(PLAIN[0], user_id="u")
    assert len(passes) == 1
    site.memory.remember_many(
        {"text": f"{t}{'!' * n}", "user_id": "u"} for t in PLAIN for n in (1, 2)
    )
    assert len(passes) == 7
    site.memory.recall("Which animals do I keep?", user_id="u")
    assert len(passes) == 8
    site.memory.recall("Which animals do I keep?", user_id="u")
    assert len(passes) == 9
    site.memory.remember("I live in Leeds", user_id="u")
    assert len(passes) == 10
    assert "Leeds" in [fact.value for fact in site.memory.facts(user_id="u")]


def test_vectors_are_those_of_the_masked_text_with_or_without_sharing(site, monkeypatch):
    embedder = site.service.index.encoder
    embed, made = embedder.embed, []

    def watched(texts):
        made.extend(zip(texts, vectors := embed(texts), strict=True))
        return vectors

    monkeypatch.setattr(embedder, "embed", watched)
    monkeypatch.setattr(embedder, "embed_stored", watched)
    # In lower case this is a name only to the vault, so the guard's model reads it in clear.
    site.memory.remember("Hello there", user_id="v", speaker="Quinoa Brown")
    for text in [*PLAIN, *PERSONAL, "quinoa brown is here", "The garden needs water. " * 70]:
        site.memory.remember(text, user_id="v")
        site.memory.recall(text, user_id="v")
    assert not any(word in text.lower() for text, _ in made for word in ("mia", "0142", "quinoa"))
    for text, vector in dict(made).items():
        assert np.array_equal(vector, embed([text])[0])


def test_nothing_is_kept_after_a_request_even_a_refused_one(site):
    def kept():
        return [one for one in gc.get_objects() if type(one) is _sharing.Vectors and one._kept]

    site.memory.remember(PERSONAL[0], user_id="w", path=["taken"])
    with pytest.raises(TwincoreError):
        site.memory.remember(PERSONAL[0], user_id="w", path=["taken"])
    assert not kept()


def test_embedding_keeps_nothing_so_a_reindex_does_not_grow():
    with sharing():
        twincore_encoders.load(twincore_encoders.GUARD_MODEL).embed(PLAIN)
        assert _sharing.shared()._kept == {}


def test_a_thread_that_outlives_the_block_has_no_share_in_it(passes):
    encoder = twincore_encoders.load(twincore_encoders.GUARD_MODEL)
    with sharing():
        encoder.states(encoder.pieces("one").ids, [6])
        encoder.embed(["one"])
        late = copy_context()
    assert len(passes) == 1
    late.run(encoder.embed, ["one", "one"])
    assert len(passes) == 3


def test_lower_layers_are_shared_while_there_is_room(passes, monkeypatch):
    encoder = twincore_encoders.load(twincore_encoders.GUARD_MODEL)
    ids = encoder.pieces("I keep bees").ids
    alone = encoder.states(ids, [0, 3])
    for room, runs in ((2**20, 1), (0, 2)):
        monkeypatch.setattr(_sharing, "_MOST_STATE_BYTES", room)
        passes.clear()
        with sharing():
            encoder.states(ids, [0, 6])
            assert np.array_equal(encoder.states(ids, [0, 3]), alone)
        assert len(passes) == runs


def test_another_model_does_not_get_the_vector():
    ours, other = twincore_encoders.load(twincore_encoders.GUARD_MODEL), twincore_encoders.load()
    alone = other.embed(["I keep bees"])
    with sharing():
        ours.states(other.pieces("I keep bees").ids, [6])
        assert np.array_equal(other.embed(["I keep bees"]), alone)
