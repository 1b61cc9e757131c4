"""Spread model work over the machine's cores. The models let go of the GIL while they run."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from twincore.engine import admission
from twincore.engine.admission import CORES
from twincore.storage.database import chunks

T = TypeVar("T")
R = TypeVar("R")

_SHARE = 4


def spread(work: Callable[[Sequence[T]], Sequence[R]], items: Sequence[T]) -> list[R]:
    """`work(items)`, done in shares, each of which waits for its turn at the models."""

    def in_turn(share: Sequence[T]) -> Sequence[R]:
        with admission.model_turn():
            return work(share)

    if len(items) <= _SHARE or CORES == 1:
        return list(in_turn(items))
    context = copy_context()
    with ThreadPoolExecutor(CORES, "twincore-model") as pool:
        done = pool.map(lambda share: context.copy().run(in_turn, share), chunks(items, _SHARE))
        return [result for share in done for result in share]
