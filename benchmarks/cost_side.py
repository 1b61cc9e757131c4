"""One side of benchmarks/cost.py. It reads a job a line, and prints the CPU seconds that each took.

It runs on an earlier release's code too, so it imports nothing from the other benchmarks.
"""

import gc
import json
import sys
import time
from functools import cache
from typing import Any

from twincore import Twincore


@cache
def guard() -> Any:
    import twincore_encoders as encoders
    from twincore_guard import Guard, TokenBook

    model = getattr(encoders, "GUARD_MODEL", encoders.DEFAULT_MODEL)
    return Guard(encoders.load(model)), TokenBook([], {})


def run(memory: Twincore, job: str, items: list[Any]) -> bool:
    """False if the work was not all done, which would be quick."""
    if job == "settle":  # The start's objects owe one full collection, which is no request's cost.
        gc.collect()
        return True
    if job == "write":
        return all(memory.remember(**write).indexed for write in items)
    if job == "batch":
        return all(written.indexed for written in memory.remember_many(items))
    if job == "recall":
        answers = (memory.recall(query, user_id="reader", limit=10) for query in items)
        return all(answer.items and not answer.degraded for answer in answers)
    from twincore_guard import Content

    masker, book = guard()
    for write in items:
        (scan,) = masker.scan([Content(write["text"], write["speaker"])])
        masker.mask(scan, book, allocate=True)
    return True


def main() -> None:
    with Twincore.open(sys.argv[1]) as memory:
        for line in sys.stdin:
            job, items = json.loads(line)
            start = time.process_time()
            if not run(memory, job, items):
                sys.exit(f"A {job} was not carried out in full.")
            print(time.process_time() - start, flush=True)


if __name__ == "__main__":
    main()
