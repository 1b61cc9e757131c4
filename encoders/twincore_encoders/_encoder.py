"""Run a converted model."""

import json
import os
import threading
from array import array
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twincore_encoders._errors import EncoderError
from twincore_encoders._passages import cut
from twincore_encoders._pausing import pause
from twincore_encoders._sharing import shared
from twincore_encoders._source import DEFAULT_MODEL, GUARD_MODEL, converted, graphs, halves
from twincore_encoders._tokenizer import Pieces, in_parts, open_tokenizer

# A passage is split again on its own, and its first and last word may then take more pieces.
_SLACK = 6
# Whoever reads the lower layers next reads a sentence or two, so longer texts' are not kept.
_MOST_SHARED_PIECES = 64
# Half of the layers read this many in a few milliseconds, so there is no need to pause within.
_SHORT_PIECES = 64
_loaded: dict[Path, "Encoder"] = {}
_loading = threading.Lock()


def load(model: str = DEFAULT_MODEL) -> "Encoder":
    """Load "owner/name", "owner/name@revision" or a local folder, once per process.

    The first use on a machine downloads and converts the model into `$TWINCORE_MODELS`, or else
    the user's cache directory. Later uses touch no network.
    """
    folder = converted(model)
    with _loading:
        if folder not in _loaded:
            try:
                _loaded[folder] = Encoder(folder, fused=model.partition("@")[0] != GUARD_MODEL)
            except Exception as error:  # The native libraries share no base class.
                raise EncoderError(
                    f"The model in {folder} does not load ({type(error).__name__}). "
                    "Delete that folder to have it made again."
                ) from error
        return _loaded[folder]


class Encoder:
    """A sentence encoder, from `load`. Each call runs on its caller's thread and takes no lock."""

    def __init__(self, folder: Path, *, fused: bool = True) -> None:
        manifest = json.loads((folder / "manifest.json").read_bytes())
        self.fingerprint: str = manifest["fingerprint"]
        self.dimension: int = manifest["dimension"]
        self._room: int = manifest["max_tokens"] - 2
        self._first_id: int = manifest["first_id"]
        self._last_id: int = manifest["last_id"]
        self._mean_pooling = manifest["pooling"] == "mean"
        self._split = open_tokenizer(folder)
        self._words = np.asarray(np.load(folder / "words.npy", mmap_mode="r"))
        self._scales = np.load(folder / "scales.npy")
        self._halves = _opened(halves(folder), fused)
        self._layers = cache(lambda: _opened(graphs(folder), fused))
        self._top: str = self._halves[-1][1][-1]

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One unit vector a text. What does not fit the model is dropped: see `passages`."""
        if isinstance(texts, str):
            raise EncoderError("embed takes a list of texts, not one text.")
        vectors = np.empty((len(texts), self.dimension), np.float32)
        for row, text in enumerate(texts):
            ids = self.pieces(text).ids[: self._room]
            known = shared().get(self._key(ids))
            vectors[row] = self._pooled(self._run(ids, [self._top])) if known is None else known
        return vectors

    def passages(self, text: str) -> list[tuple[int, int]]:
        """Code-point ranges that cover the text and each fit the model, cut at sentence ends."""
        offsets = self.pieces(text).offsets
        if len(offsets) <= self._room:
            return [(0, len(text))]
        return cut(text, offsets, self._room - _SLACK)

    def pieces(self, text: str) -> Pieces:
        """Split a text of any length into the model's pieces."""
        try:
            text.encode()
        except UnicodeEncodeError:
            raise EncoderError("The text holds a lone surrogate.") from None
        pause()
        return in_parts(self._split, text)

    def states(self, ids: Sequence[int], layers: Sequence[int]) -> NDArray[np.float32]:
        """Each piece's hidden states after `layers`, side by side. Runs no further."""
        if len(ids) > self._room:
            raise EncoderError(f"The model reads at most {self._room} pieces at once.")
        wanted = [f"h{layer}" for layer in layers]
        key = self._key(ids)
        outputs: list[Any] = [shared().get((key, name)) for name in wanted]
        if any(output is None for output in outputs):
            made = self._run(ids, wanted)
            outputs = [made[name] for name in wanted]
            if self._top in made:
                shared().put(key, self._pooled(made))
                if len(ids) <= _MOST_SHARED_PIECES:
                    for name in made.keys() - {self._top}:
                        shared().offer((key, name), made[name])
        states: NDArray[np.float32] = np.concatenate(outputs, axis=2)[0, 1:-1]
        return states

    def _pooled(self, made: dict[str, Any]) -> NDArray[np.float32]:
        top = made[self._top]
        pooled = top[0].mean(axis=0) if self._mean_pooling else top[0, 0]
        vector: NDArray[np.float32] = pooled / np.linalg.norm(pooled)
        return vector

    def _key(self, ids: Sequence[int]) -> tuple["Encoder", bytes]:
        return self, array("I", ids).tobytes()

    def _run(self, ids: Sequence[int], wanted: Sequence[str]) -> dict[str, Any]:
        """The states of every layer, by name, as far as the last that is wanted."""
        framed = np.array([self._first_id, *ids, self._last_id])
        state = (self._words[framed] * self._scales[framed])[None]
        made: dict[str, Any] = {}
        # Each run gives up the GIL and waits for it again, so only a long text goes by layers.
        for graph, names in self._halves if len(ids) <= _SHORT_PIECES else self._layers():
            if all(name in made for name in wanted):
                break
            pause()
            made.update(zip(names, graph.run(names, {"x": state}), strict=True))
            state = made[names[-1]]
        return made


def _opened(paths: Sequence[Path], fused: bool) -> list[tuple[Any, list[str]]]:
    sessions = (open_graph(path, fused=fused) for path in paths)
    return [(graph, [output.name for output in graph.get_outputs()]) for graph in sessions]


def open_graph(path: Path, *, fused: bool = True) -> Any:
    """An ONNX Runtime session that sends no telemetry and runs on the thread that calls it.

    With `fused`, the runtime joins each sum to the normalisation after it. That is a tenth slower
    and rounds differently, and is kept for the models whose vectors the first release stored.
    """
    # The official builds report to Microsoft unless this is set before they initialise.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Requests are the unit of parallelism: a shared pool would spin, and queue short behind long.
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.enable_mem_pattern = False
    # Each layer would keep an arena of its own, as large as its busiest moment.
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(
        path,
        options,
        providers=["CPUExecutionProvider"],
        disabled_optimizers=[] if fused else ["SkipLayerNormFusion"],
    )
