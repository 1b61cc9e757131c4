import numpy as np
import pytest

from twincore.engine.ranking._secrecy import hash_terms, rotate
from twincore.engine.ranking._terms import as_told, terms


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("She was running", "ran"),
        ("children", "kids"),
        ("Café", "cafe"),
        ("ＰＤＦ", "pdf"),
        ("the dog’s", "dog"),
    ],
)
def test_forms_of_a_word_share_a_term(one, other):
    assert terms(one) == terms(other) != []


def test_chinese_gives_characters_and_pairs_and_leaves_latin_words_whole():
    assert set(terms("去苏州买iPhone")) == {"去", "苏", "州", "买", "去苏", "苏州", "州买", "iphon"}


def test_a_numbered_token_is_a_term_and_a_bare_one_is_not():
    assert terms("met <PERSON_2> there") == ["<PERSON_2>", "meet"]
    assert terms("met <PERSON> there") == ["meet"]


def test_a_question_is_embedded_in_the_voice_of_its_subject():
    assert as_told("Has <PERSON_1> sold her car to <PERSON_2>?") == "have I sold my car to you?"


def test_rotation_keeps_similarities_within_a_scope_and_not_across_scopes():
    vectors = np.random.default_rng(0).normal(size=(20, 384)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    mine, theirs = rotate(b"mine", vectors), rotate(b"theirs", vectors)
    np.testing.assert_allclose(mine @ mine.T, vectors @ vectors.T, atol=1e-5)
    assert np.abs(mine @ vectors.T).max() < 0.3
    assert np.abs(mine @ theirs.T).max() < 0.3


def test_term_hashes_depend_on_the_secret():
    words = ["camera", "相机"]
    assert hash_terms(b"mine", words) == hash_terms(b"mine", words)
    assert set(hash_terms(b"mine", words)).isdisjoint(hash_terms(b"theirs", words))
