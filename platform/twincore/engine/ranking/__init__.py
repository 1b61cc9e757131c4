"""Index memories for a core, and rank them for a question."""

from twincore.engine.ranking._corpus import Corpus
from twincore.engine.ranking._indexing import Encoded, encode, points
from twincore.engine.ranking._question import Question, ask
from twincore.engine.ranking._ranker import Ranked, rank
from twincore.engine.ranking._terms import terms

__all__ = ["Corpus", "Encoded", "Question", "Ranked", "ask", "encode", "points", "rank", "terms"]
