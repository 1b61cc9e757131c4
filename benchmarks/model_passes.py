"""Keep the ONNX Runtime calls of this process, to run them again alone."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any
from unittest import mock

from twincore.engine.admission import CORES


class Passes:
    def __init__(self) -> None:
        self.calls: list[tuple[Any, ...]] = []

    def replay(self) -> None:
        """Run the kept calls again on all cores, with nothing around them."""
        waiting = iter(self.calls)

        def work(_: int) -> None:
            for session, *given in waiting:
                session.run(*given)

        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(work, range(CORES)))


@contextmanager
def watched() -> Iterator[Passes]:
    """Use this once a model has been loaded, since loading turns the runtime's telemetry off."""
    from onnxruntime import InferenceSession

    passes, run = Passes(), InferenceSession.run

    def kept(*call: Any) -> Any:
        passes.calls.append(call)
        return run(*call)

    with mock.patch.object(InferenceSession, "run", kept):
        yield passes
