"""Put any model's cosines on one scale, so that a threshold means the same for all of them.

Unrelated texts have a cosine near 0 in one model and above 0.5 in another.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from twincore.schemas.stored import Stored

# Each question is answered by the statement beside it, and has nothing to do with the others.
_PROBES = (
    ("When does the train leave?", "The last service to the coast departs at half past nine."),
    ("What am I allergic to?", "I get a rash from penicillin, so the doctor chose another drug."),
    ("How do I get my money back?", "Refunds are paid to the original card within a week."),
    ("Which instrument does she play?", "My sister has had cello lessons since she was six."),
    ("Why did the build fail?", "The compiler stopped because a header file was missing."),
    ("What grows in the garden?", "We planted tomatoes and beans behind the shed this spring."),
    ("Who won the match?", "Our team scored twice in the second half and took the cup."),
    ("Do I have any pets?", "Our old cat sleeps on the radiator all day."),
    ("房租是多少？", "这套公寓每个月三千五，押一付三。"),
    ("明天天气怎么样？", "预报说夜里开始降温，早上有大雪。"),
    ("Was studiert mein Sohn?", "Er hat im Herbst an der Universität mit Chemie angefangen."),
    ("¿Qué cenamos anoche?", "Preparé una sopa de pescado con arroz para todos."),
)
# Where the common scale puts the probes. It is that of the multilingual MiniLM model.
_UNRELATED, _RELATED = 0.03, 0.39


class Scale(Stored):
    """The cosines that count as 0, and as 1 more than that."""

    zero: float = 0.0
    unit: float = 1.0

    def closeness(self, cosines: NDArray[np.float32]) -> NDArray[np.float32]:
        return (cosines - np.float32(self.zero)) / np.float32(self.unit)


def measure(embed: Callable[[Sequence[str]], NDArray[np.float32]]) -> Scale:
    """The common scale itself, if the model does not tell the probes' answers from the rest."""
    vectors = embed([text for pair in _PROBES for text in pair])
    cosines = vectors[::2] @ vectors[1::2].T
    paired = np.eye(len(_PROBES), dtype=bool)
    related, unrelated = float(cosines[paired].mean()), float(cosines[~paired].mean())
    unit = (related - unrelated) / (_RELATED - _UNRELATED)
    return Scale(zero=unrelated - unit * _UNRELATED, unit=unit) if unit > 0.01 else Scale()
