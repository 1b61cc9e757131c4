"""Which of a recall's results bear on its query at all. Something comes first in any scope."""

import math
from collections.abc import Sequence

from twincore.engine.ranking import Question, Ranked

# On the scale that all embedders share, unrelated texts average 0.03 and answers 0.39.
_LEAST, _MOST, _SPREAD = 0.15, 0.32, 0.09
# Of a full match of the query's terms, weighted by their rarity.
_KEYWORDS = 0.4
# A reply such as "Lisbon" matches only by the turns around it, which its score takes in.
_SHARE_OF_BEST = 0.6


def related(ranked: Sequence[Ranked], question: Question, among: int) -> list[Ranked]:
    """Of the results from one scope, in which `among` memories were searched."""
    # The more memories there are, the closer the closest comes by chance.
    by_chance = _SPREAD * math.sqrt(2 * math.log(max(among, 1)))
    close = min(max(by_chance, _LEAST), _MOST)

    def matches(one: Ranked) -> bool:
        is_of_named_time = bool(question.periods) and one.signals["time"] > 0
        return one.closeness >= close or one.keywords >= _KEYWORDS or is_of_named_time

    best = max((one.score for one in ranked if matches(one)), default=math.inf)
    return [one for one in ranked if matches(one) or one.score >= _SHARE_OF_BEST * best]
