"""A model that gives vectors, with what must stay the same while the cores hold them."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

import twincore_encoders
from twincore.engine.embedding._endpoint import EmbedderDown, Endpoint
from twincore.engine.embedding._scale import Scale, measure
from twincore.errors import SetupError
from twincore.schemas.stored import Stored
from twincore.settings import Settings
from twincore_encoders import Encoder

Embed = Callable[[Sequence[str]], NDArray[np.float32]]


class Identity(Stored):
    """What filled the cores. The defaults describe those of the first release."""

    model: str
    fingerprint: str
    scale: Scale = field(default_factory=Scale)
    # False where long memories are cut by the model's length, and not by their structure.
    structured: bool = False
    # Set only for a model behind an endpoint, which may be down when the cores are opened.
    endpoint_dimension: int | None = None


@dataclass
class Embedder:
    identity: Identity
    dimension: int
    # One unit vector a text, of any length. Behind an endpoint it can raise `EmbedderDown`.
    embed: Embed
    # The same for what is stored, which gets a vector even if an endpoint will never take it.
    embed_stored: Embed
    encoder: Encoder | None = None
    close: Callable[[], None] = lambda: None


def load_encoder(model: str) -> Encoder:
    try:
        return twincore_encoders.load(model)
    except twincore_encoders.EncoderError as error:
        raise SetupError(str(error), code="model_unavailable") from None


def local(model: str, known: Identity | None = None) -> Embedder:
    """`known` is kept if it describes this model. Raises `SetupError`."""
    encoder = load_encoder(model)
    if known and known.fingerprint == encoder.fingerprint:
        identity = known
    else:
        identity = Identity(
            model=model, fingerprint=encoder.fingerprint, scale=_scale_of(encoder), structured=True
        )
    embed = partial(_whole, encoder)
    return Embedder(identity, encoder.dimension, embed, embed, encoder)


def remote(settings: Settings, url: str, model: str, known: Identity | None = None) -> Embedder:
    """The endpoint is called only if `known` is not this model. Raises `SetupError`."""
    # An endpoint's weights cannot be seen, so its model is known by name.
    fingerprint = hashlib.sha256(f"endpoint {model}".encode()).hexdigest()
    if not (known and known.fingerprint == fingerprint):
        known = _probed(Endpoint(settings, url, model, None), model, fingerprint)
    assert known.endpoint_dimension
    endpoint = Endpoint(settings, url, model, known.endpoint_dimension)
    stored = partial(endpoint.embed, stand_in=True)
    return Embedder(known, known.endpoint_dimension, endpoint.embed, stored, close=endpoint.close)


def _probed(endpoint: Endpoint, model: str, fingerprint: str) -> Identity:
    try:
        dimension, scale = endpoint.embed(["."]).shape[1], measure(endpoint.embed)
    except EmbedderDown as error:
        raise SetupError(
            f"{error} It must answer when its model is first used: check TWINCORE_EMBEDDER_URL, "
            "its key and the model's name.",
            code="model_unavailable",
        ) from None
    finally:
        endpoint.close()
    return Identity(
        model=model,
        fingerprint=fingerprint,
        scale=scale,
        structured=True,
        endpoint_dimension=dimension,
    )


@cache
def _scale_of(encoder: Encoder) -> Scale:
    return measure(encoder.embed)


def _whole(encoder: Encoder, texts: Sequence[str]) -> NDArray[np.float32]:
    """A text that does not fit the model gets the mean of its parts."""
    vectors = np.empty((len(texts), encoder.dimension), np.float32)
    for row, text in enumerate(texts):
        parts = [text[start:end] for start, end in encoder.passages(text)]
        vector = np.array([len(part) + 1 for part in parts], np.float32) @ encoder.embed(parts)
        vectors[row] = vector / np.linalg.norm(vector)
    return vectors
