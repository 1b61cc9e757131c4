"""An OpenAI-compatible embeddings endpoint. It is given only what was made from masked text."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack

import anyio
import numpy as np
from anyio.from_thread import BlockingPortal, start_blocking_portal
from numpy.typing import NDArray
from pydantic import BaseModel

from twincore.engine.upstream import Upstream, UpstreamFailed, UpstreamSilent
from twincore.settings import Settings
from twincore.storage.cores.contract import CoreError

_log = logging.getLogger(__name__)

_TEXTS_A_CALL = 32
_BLANK = "."
# Any other status may be about the texts: some servers answer 500 to one that is too long.
_BUSY = (408, 429, 502, 503, 504)
_MAX_ANSWER_BYTES = 2**24
_LATE = "did not answer in time, which TWINCORE_EMBEDDER_TIMEOUT_SECONDS sets"


class EmbedderDown(CoreError):
    """Without vectors a core can be neither filled nor searched by meaning."""


class _Refused(EmbedderDown):
    """The endpoint is there, and did not take this call."""


class _Item(BaseModel):
    index: int = 0
    embedding: list[float]


class _Answer(BaseModel):
    data: list[_Item]


class Endpoint:
    def __init__(self, settings: Settings, url: str, model: str, dimension: int | None) -> None:
        self._model, self._dimension = model, dimension
        self._seconds = settings.embedder_timeout_seconds
        self._upstream = Upstream(
            "TWINCORE_EMBEDDER_URL", url, settings.embedder_key, self._seconds
        )
        self._resting_until = 0.0
        self._lock, self._stack = threading.Lock(), ExitStack()
        self._portal: BlockingPortal | None = None

    def embed(self, texts: Sequence[str], *, stand_in: bool = False) -> NDArray[np.float32]:
        """One unit vector a text. Raises `EmbedderDown`, which quotes nothing of an answer.

        With `stand_in`, a text that the endpoint refuses, while it takes others, gets the vector
        of a blank one. Otherwise no later memory of its core could be indexed.
        """
        # A text that was only a name has nothing left, and an empty input is refused.
        texts = [text if text.strip() else _BLANK for text in texts]
        calls = (texts[at : at + _TEXTS_A_CALL] for at in range(0, len(texts), _TEXTS_A_CALL))
        return np.concatenate([self._halving(call, stand_in) for call in calls])

    def _halving(self, texts: Sequence[str], stand_in: bool) -> NDArray[np.float32]:
        """A refusal may be of so many texts at once, of one of them, or of everything."""
        try:
            return self._vectors(texts)
        except _Refused:
            if len(texts) == 1 and not stand_in:
                raise
        if half := len(texts) // 2:
            halves = texts[:half], texts[half:]
            return np.concatenate([self._halving(part, stand_in) for part in halves])
        blank = self._vectors([_BLANK])
        try:
            return self._vectors(texts)  # the fault may have passed just then
        except _Refused as error:
            _log.warning("A passage will be found only by its keywords. %s", error)
            return blank

    def _vectors(self, texts: Sequence[str]) -> NDArray[np.float32]:
        answer = self._call(texts)
        try:
            items = sorted(_Answer.model_validate_json(answer).data, key=lambda item: item.index)
            vectors = np.array([item.embedding for item in items], np.float32)
        except ValueError:
            raise _down("gave an answer that is not a list of embeddings") from None
        if len(vectors) != len(texts):
            raise _down(f"gave {len(vectors)} vectors for {len(texts)} texts")
        if self._dimension not in (None, vectors.shape[1]):
            raise _down(
                f"gave vectors of {vectors.shape[1]} numbers, and the cores hold {self._dimension}"
            )
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not (np.isfinite(lengths).all() and lengths.all()):
            raise _down("gave a vector that is zero or not finite")
        return np.asarray(vectors / lengths, np.float32)

    def _call(self, texts: Sequence[str]) -> bytes:
        if time.monotonic() < self._resting_until:
            raise _down(_LATE)
        with self._lock:
            # One event loop on a thread of its own, so that connections are used again.
            portal = self._portal = self._portal or self._stack.enter_context(
                start_blocking_portal()
            )
        try:
            return portal.call(self._post, texts)
        except (UpstreamSilent, TimeoutError):
            # Calls fail at once for as long again, so that requests do not all wait.
            self._resting_until = time.monotonic() + self._seconds
            raise _down(_LATE) from None
        except UpstreamFailed as error:
            raise EmbedderDown(f"The embeddings endpoint gave no answer. {error}") from None
        except RuntimeError:
            raise _down("is no longer in use") from None

    async def _post(self, texts: Sequence[str]) -> bytes:
        body = {"model": self._model, "input": list(texts)}
        with anyio.fail_after(self._seconds):
            async with self._upstream.send("/embeddings", body) as answer:
                if answer.status != 200:
                    kind = EmbedderDown if answer.status in _BUSY else _Refused
                    raise kind(f"The embeddings endpoint answered with status {answer.status}.")
                return await answer.read(_MAX_ANSWER_BYTES)

    def close(self) -> None:
        with self._lock, self._stack:
            if portal := self._portal:
                self._portal = None
                portal.call(self._upstream.aclose)


def _down(how: str) -> EmbedderDown:
    return EmbedderDown(f"The embeddings endpoint {how}.")
