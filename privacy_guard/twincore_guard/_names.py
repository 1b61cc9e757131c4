"""Run the name finder: a small network on the encoder's lower layers."""

from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from twincore_encoders import Encoder, open_graph, pause
from twincore_guard import _features as features
from twincore_guard._errors import GuardError
from twincore_guard._lexicon import MODEL_FOLDER, entries, rare_entries
from twincore_guard._pacing import paced

# Pieces at a window's edge lack context, so the next window answers for them.
_MARGIN = 12


class Guess(NamedTuple):
    """A word, with its chance of being part of a name, and of an address."""

    start: int
    end: int
    name: float
    address: float


class NameModel:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._graph = open_graph(MODEL_FOLDER / "names.onnx")
        if self._graph.get_modelmeta().custom_metadata_map["encoder"] != encoder.fingerprint:
            raise GuardError("The name finder was fitted to another encoder.")
        entries()
        rare_entries()

    def read(self, text: str) -> list[Guess]:
        ids, offsets = self._encoder.pieces(text)
        words, bits = features.describe(text, offsets)
        if not words:
            return []
        del offsets
        name, address = array("d"), array("d")
        for piece in self._chances(ids, bits):
            name.append(piece[features.NAME_START] + piece[features.NAME_REST])
            address.append(piece[features.ADDRESS])
        return [
            Guess(start, end, name[first], address[first])
            if last - first == 1
            else Guess(start, end, _mean(name[first:last]), _mean(address[first:last]))
            for start, end, first, last in paced(_drain(words))
        ]

    def _chances(self, ids: list[int], bits: list[int]) -> Iterator[list[float]]:
        done = 0
        while done < len(ids):
            start = max(done - _MARGIN, 0)
            end = min(start + features.WINDOW, len(ids))
            states = self._encoder.states(ids[start:end], features.LAYERS)
            inputs = np.concatenate([states, features.unpack(bits[start:end])], axis=1)
            pause()
            chances = self._graph.run(["chances"], {"x": inputs})[0].tolist()
            sure = end if end == len(ids) else end - _MARGIN
            yield from chances[done - start : sure - start]
            done = sure


def _drain(words: list[features.Word]) -> Iterator[features.Word]:
    """Each word is freed as its guess is made, which halves the peak for a long text."""
    words.reverse()
    while words:
        yield words.pop()


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)
