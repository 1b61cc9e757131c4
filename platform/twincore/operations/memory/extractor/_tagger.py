"""A small network that marks, piece by piece, the values that a speaker states of themselves.

It reads the frozen encoder's states. `training/fact_tagger` fits it.
"""

import re
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twincore.engine import embedding
from twincore.errors import SetupError
from twincore_encoders import GUARD_MODEL, Encoder, open_graph
from twincore_guard import is_place, is_product, tokens

WEIGHTS = Path(__file__).with_name("tagger.onnx")
RELATIONS = (
    *("", "name", "lives_in", "comes_from", "works_at", "occupation", "age", "birthday", "diet"),
    *("phone", "email", "address", "contact_preference", "likes", "dislikes", "allergic_to"),
    *("has_pet", "favorite"),
)
EFFECTS = ("states", "changes", "adds", "ends", "clears", "doubts")
_LAYERS = (0, 3)
_MOST_PIECES = 400
# The encoder has never seen a token, so it reads a short word of that kind in its place.
_STAND_INS = {
    "PERSON": "Maria",
    "PHONE_NUMBER": "0800",
    "EMAIL_ADDRESS": "gmail",
    "STREET_ADDRESS": "Street",
    "BIRTH_DATE": "1990",
    "": "X",
}
_ASKED, _CAPITAL, _PLACE, _PRODUCT, COLUMNS = range(len(_STAND_INS), len(_STAND_INS) + 5)
_UNIT = re.compile(rf"(?P<token>{tokens.ANY.pattern})|(?P<word>[A-Za-zÀ-ɏ]+)|\s*\n\s*|.", re.DOTALL)

Floats = NDArray[np.float32]
Range = tuple[int, int]


def describe(encoder: Encoder, text: str, question: str) -> tuple[Floats, list[Range]]:
    """The network's input, and each piece's range in `text`. The question's lie below zero."""
    lead = f"{question} » " if question else ""
    shouted = tokens.ANY.sub("", text).isupper()
    read, origins, marks = "", list[Range](), list[list[int]]()
    for unit in _UNIT.finditer(lead + text):
        start, end = unit.start() - len(lead), unit.end() - len(lead)
        words, columns = unit[0].replace("’", "'"), [_ASKED] * (start < 0)
        if unit["token"]:
            kind = kind if (kind := tokens.parse(words)[0]) in _STAND_INS else ""
            words, columns = f" {_STAND_INS[kind]}", [*columns, list(_STAND_INS).index(kind)]
        elif unit["word"]:
            words = words.lower() if shouted else words
            tests = {
                _CAPITAL: words[0].isupper(),
                _PLACE: is_place(words),
                _PRODUCT: is_product(words),
            }
            columns += [column for column, holds in tests.items() if holds]
        elif "\n" in words:
            words = " ; "
        read += words
        origins += [(start, end)] * len(words)
        marks += [columns] * len(words)
    pieces = encoder.pieces(read)
    ids, offsets = pieces.ids[:_MOST_PIECES], pieces.offsets[:_MOST_PIECES]
    described, ranges = np.zeros((len(ids), COLUMNS), np.float32), []
    for at, (start, end) in enumerate(offsets):
        start = min(end - len(read[start:end].lstrip()), len(read) - 1)
        described[at, marks[start]] = 1
        ranges.append(
            (origins[start][0], origins[end - 1][1] if start < end else origins[start][0])
        )
    return np.concatenate([encoder.states(ids, _LAYERS), described], axis=1), ranges


@cache
def _load() -> tuple[Encoder, Any]:
    encoder, graph = embedding.load_encoder(GUARD_MODEL), open_graph(WEIGHTS)
    if graph.get_modelmeta().custom_metadata_map["encoder"] != encoder.fingerprint:
        raise SetupError("The fact tagger was fitted to another encoder.", code="model_unavailable")
    return encoder, graph


def tag(text: str, question: str) -> tuple[list[Range], Floats, Floats]:
    """The pieces of `text`, with the chance of each relation and of each effect."""
    encoder, graph = _load()
    inputs, ranges = describe(encoder, text, question)
    own = [at for at, (start, end) in enumerate(ranges) if 0 <= start < end]
    odds = np.exp(graph.run(None, {"x": inputs[None]})[0][0, own])
    relations, effects = (o / o.sum(1, keepdims=True) for o in np.split(odds, [len(RELATIONS)], 1))
    return [ranges[at] for at in own], relations, effects
