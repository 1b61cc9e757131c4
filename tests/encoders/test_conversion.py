"""The converted model against independent builds of the same one. The first run downloads them."""

from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import twincore_encoders
from twincore_encoders._source import REVISIONS

TEXTS = [
    "Hi",
    "I am allergic to peanuts, so please check the menu.",
    "Order #20240618 was refunded to Zoë's card",
    "我对花生过敏，周五去苏州",
    "The garden needs water every other day. " * 10,
]


def fetch(repository, name, revision=None):
    try:
        return hf_hub_download(repository, name, revision=revision, local_files_only=True)
    except FileNotFoundError:
        return hf_hub_download(repository, name, revision=revision)


def test_the_built_graph_agrees_with_a_ready_one():
    ready = twincore_encoders.open_graph(Path(fetch("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")))
    tokenizer = Tokenizer.from_file(fetch("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
    tokenizer.no_padding()
    expected = []
    for text in TEXTS:
        ids = np.array([tokenizer.encode(text).ids])
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        vector = ready.run(None, feed)[0][0].mean(axis=0)
        expected.append(vector / np.linalg.norm(vector))
    built = twincore_encoders.load("sentence-transformers/all-MiniLM-L6-v2").embed(TEXTS)
    cosines = built @ np.array(expected).T
    # The rest is the cost of 8-bit weights. Different texts are nowhere near.
    assert cosines.diagonal().min() > 0.98
    assert cosines[~np.eye(len(TEXTS), dtype=bool)].max() < 0.6


@pytest.mark.parametrize("model", REVISIONS)
def test_the_compact_tokenizer_agrees_with_the_published_one(model):
    published = Tokenizer.from_file(fetch(model, "tokenizer.json", REVISIONS[model]))
    published.no_padding()
    published.no_truncation()
    for text in [*TEXTS, "ｆｕｌｌ　ｗｉｄｔｈ 😀\nПривет", "two  spaces"]:
        # One tokenizer has a piece for a final space. sentence-transformers strips that first.
        expected = published.encode(text.strip(), add_special_tokens=False).ids
        assert twincore_encoders.load(model).pieces(text).ids == expected
