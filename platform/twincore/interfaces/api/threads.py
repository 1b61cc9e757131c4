"""The threads that requests run on. Each kind has its own, so none crowds out another."""

import asyncio
import math
from collections.abc import Callable
from typing import Literal, TypeVar

import anyio

from twincore.engine.admission import CLIENT, Client

T = TypeVar("T")
Lane = Literal["queued", "rights", "console", "other"]

_WIDTHS: dict[Lane, int] = {"queued": 16, "rights": 16, "console": 16, "other": 32}


class Threads:
    """A request gives up its place in a lane once admission control has queued it."""

    def __init__(self) -> None:
        self._lanes = {lane: asyncio.Semaphore(width) for lane, width in _WIDTHS.items()}
        self._unlimited = anyio.CapacityLimiter(math.inf)

    async def run(self, lane: Lane, work: Callable[[], T]) -> T:
        loop, client = asyncio.get_running_loop(), CLIENT.get() or Client()
        has_place = False

        def give_up_place() -> None:
            nonlocal has_place
            if has_place:
                has_place = False
                self._lanes[lane].release()

        def on_queued() -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(give_up_place)

        client.on_queued = on_queued
        try:
            has_place = await self._lanes[lane].acquire()
            return await anyio.to_thread.run_sync(work, limiter=self._unlimited)
        finally:
            give_up_place()
