from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest

import twincore_encoders
from twincore_encoders import EncoderError, _encoder, _source, pause, pausing


@pytest.fixture(scope="module")
def encoder():
    return twincore_encoders.load()


def test_a_translation_is_nearer_than_another_subject(encoder):
    vectors = encoder.embed(["I am allergic to peanuts", "我对花生过敏", "The train leaves at six"])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.5


def test_a_vector_depends_on_neither_batch_nor_thread(encoder):
    texts = [f"note {'again ' * count}" for count in range(12)]
    with ThreadPoolExecutor(4) as pool:
        alone = np.concatenate(list(pool.map(lambda text: encoder.embed([text]), texts)))
    assert np.array_equal(alone, encoder.embed(texts))


def test_offsets_count_code_points(encoder):
    text = "😀 héllo 沈若岚 𠮷 end"
    pieces = [text[start:end] for start, end in encoder.pieces(text).offsets]
    assert "".join(pieces) == text
    assert pieces[-1].strip() == "end"


@pytest.mark.parametrize("unit", ["The garden needs water. ", "周五去苏州取相机。", "x7"])
def test_passages_cover_a_text_and_fit_the_model(encoder, unit):
    text = unit * 200
    ranges = encoder.passages(text)
    assert (ranges[0][0], ranges[-1][1]) == (0, len(text))
    assert all(left[1] == right[0] for left, right in pairwise(ranges))
    assert all(len(encoder.pieces(text[start:end]).ids) <= 126 for start, end in ranges)
    assert unit == "x7" or all(text[:end].rstrip()[-1] in ".。" for _, end in ranges)


def test_misuse_is_named(encoder):
    with pytest.raises(EncoderError, match="list of texts"):
        encoder.embed("one text")
    with pytest.raises(EncoderError, match="lone surrogate"):
        encoder.embed(["\ud800"])
    with pytest.raises(EncoderError, match="at most 126"):
        encoder.states([5] * 127, [0])


@pytest.mark.slow
def test_a_model_that_cannot_be_used_is_named_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("TWINCORE_MODELS", str(tmp_path / "cache"))
    with pytest.raises(EncoderError, match="owner/name"):
        twincore_encoders.load("not a model")
    with pytest.raises(EncoderError, match=r"no config\.json"):
        twincore_encoders.load(str(tmp_path))
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        (tmp_path / name).write_text('{"model_type": "gpt2"}')
    with pytest.raises(EncoderError, match="only BERT"):
        twincore_encoders.load(str(tmp_path))
    assert not [path for path in (tmp_path / "cache").iterdir() if path.is_dir()]


def test_the_model_pauses_at_each_layer_of_a_long_text_and_only_inside_the_block(encoder):
    pauses = []
    with pausing(lambda: pauses.append(1)):
        encoder.embed(["The train leaves at six. " * 20])
    seen = len(pauses)
    pause()
    assert len(pauses) == seen >= 12


@pytest.mark.slow
def test_a_folder_that_cannot_be_cut_into_layers_gives_the_same_numbers(
    encoder, tmp_path, monkeypatch
):
    for path in _source.converted(twincore_encoders.DEFAULT_MODEL).iterdir():
        if path.is_file():
            (tmp_path / path.name).symlink_to(path)

    def read_only(*_):
        raise PermissionError

    monkeypatch.setattr(_source, "_cut", read_only)
    halves = _encoder.Encoder(tmp_path)
    texts = ["我对花生过敏", "The garden needs water. " * 20]
    ids = encoder.pieces(texts[0]).ids
    assert np.array_equal(halves.embed(texts), encoder.embed(texts))
    assert np.array_equal(halves.states(ids, [0, 3, 6]), encoder.states(ids, [0, 3, 6]))


@pytest.mark.parametrize("unit", ["The garden needs water. ", "周五去苏州取相机。", "a", " "])
def test_a_long_text_is_split_in_parts_as_it_is_whole(encoder, unit):
    text = unit * (20_000 // len(unit))
    pauses = []
    with pausing(lambda: pauses.append(1)):
        pieces = encoder.pieces(text)
    assert pieces == encoder._split(text)
    assert len(pauses) > (5 if len(unit) > 1 else 1)
