"""Index memories for a core, and rank them for a question."""

from twincore.engine.ranking._corpus import CUES, Corpus, Shown, cues_of, session_code
from twincore.engine.ranking._indexing import Encoded, encode, points
from twincore.engine.ranking._matching import MOST_BEHIND, best_sentence, matching
from twincore.engine.ranking._passages import Passage
from twincore.engine.ranking._question import Question, ask
from twincore.engine.ranking._ranker import Ranked, rank
from twincore.engine.ranking._terms import terms

__all__ = [
    "CUES",
    "MOST_BEHIND",
    "Corpus",
    "Encoded",
    "Passage",
    "Question",
    "Ranked",
    "Shown",
    "ask",
    "best_sentence",
    "cues_of",
    "encode",
    "matching",
    "points",
    "rank",
    "session_code",
    "terms",
]
