"""Fetch BERT-family sentence encoders and run them on ONNX Runtime."""

from twincore_encoders._encoder import Encoder, load, open_graph
from twincore_encoders._errors import EncoderError
from twincore_encoders._pausing import pause, pausing
from twincore_encoders._sharing import sharing
from twincore_encoders._source import DEFAULT_MODEL, GUARD_MODEL
from twincore_encoders._tokenizer import Pieces

__all__ = [
    "DEFAULT_MODEL",
    "GUARD_MODEL",
    "Encoder",
    "EncoderError",
    "Pieces",
    "load",
    "open_graph",
    "pause",
    "pausing",
    "sharing",
]
