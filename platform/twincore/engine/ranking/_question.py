"""A query, read once for both cores."""

import logging
import re
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from twincore.engine.embedding import Embedder, EmbedderDown, Scale
from twincore.engine.ranking import _cues
from twincore.engine.ranking._periods import Period, periods
from twincore.engine.ranking._terms import ADDRESSED, as_told, terms
from twincore_guard import Masked, tokens

_log = logging.getLogger(__name__)
# A very long query is usually a transcript, with the question at its end.
_MAX_CHARACTERS = 4000
_MAX_EMBEDDED_BYTES = 2000
_MAX_TERMS = 192
_NAME = re.compile(rf"{tokens.NUMBERED.pattern}|\w+")


@dataclass(frozen=True, eq=False, repr=False)
class Question:
    vector: NDArray[np.float32] | None  # None while the embedder is down
    scale: Scale
    terms: tuple[str, ...]
    # Codes of the words that could name a speaker, in order.
    names: tuple[int, ...]
    periods: tuple[Period, ...]
    now: float
    asks_when: bool
    asks_latest: bool
    asks_past: bool
    asks_machine: bool
    asks_both: bool
    asks_many: bool
    asks_name: bool
    asks_self: bool
    is_lookup: bool
    # The terms of each value that is sought in clear, in place of its token.
    values: tuple[frozenset[str], ...] = ()

    def closeness(self, other: "Question") -> float:
        """In meaning, on the scale that all embedders share. It is 0 if that is not known."""
        if self.vector is None or other.vector is None:
            return 0.0
        return float(self.scale.closeness(self.vector @ other.vector))


def ask(encoder: Embedder, query: Masked, now: datetime) -> Question:
    """Embed and parse a query. Relative times count from `now`, in its zone."""
    text = query.text[-_MAX_CHARACTERS:]
    now = now if now.tzinfo else now.replace(tzinfo=UTC)
    end = as_told(text).encode()[-_MAX_EMBEDDED_BYTES:].decode(errors="ignore")
    try:
        vector = encoder.embed([end])[0]
    except EmbedderDown as error:
        _log.warning("Searching by keywords alone. %s", error)
        vector = None
    latest_first = dict.fromkeys(term.removesuffix(ADDRESSED) for term in reversed(terms(text)))
    tokens_first = sorted(latest_first, key=lambda term: not tokens.ANY.match(term))
    lower = text.lower()
    return Question(
        vector=vector,
        scale=encoder.identity.scale,
        terms=tuple(tokens_first[:_MAX_TERMS]),
        names=tuple(dict.fromkeys(map(_cues.name_code, _NAME.findall(text)))),
        periods=tuple(periods(text, now)),
        now=now.timestamp(),
        asks_when=bool(_cues.ASKS_WHEN.search(lower)),
        # A "now" in a transcript's earlier lines is not part of the question.
        asks_latest=bool(_cues.ASKS_LATEST.search(lower.rstrip().rpartition("\n")[2])),
        asks_past=bool(_cues.ASKS_PAST.search(lower)),
        asks_machine=bool(_cues.ASKS_MACHINE.search(lower)),
        asks_both=bool(_cues.ASKS_BOTH.search(lower)),
        asks_many=bool(_cues.ASKS_MANY.search(lower)),
        asks_self=bool(_cues.ASKS_SELF.search(lower)),
        is_lookup=_cues.is_lookup(lower),
        asks_name=bool(_cues.ASKS_NAME.search(lower)),
    )
