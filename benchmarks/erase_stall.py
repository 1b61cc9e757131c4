"""How long erasing one user among 100,000 memories holds up other users' recalls.

    python benchmarks/erase_stall.py DATA/recall [--keep DIR]

The stall is the slowest recall that overlapped any of five erasures, less the median recall with
no erasure. The readers include users in the erased one's shard. Exits 1 if the target is missed.
"""

import secrets
import statistics
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice

import scale_filler
import workload
from scale_filler import DEPLOYMENTS, EACH, history_of
from workload import History, recall, seconds

from twincore import Twincore

USERS = DEPLOYMENTS["many"][0]
ERASURES = 5


def erase(memory: Twincore, user: str) -> None:
    if memory.erase(user).status != "completed":
        sys.exit("An erasure did not complete.")


def erase_while_reading(
    memory: Twincore, victim: str, readers: Sequence[int], histories: Sequence[History]
) -> tuple[float, float]:
    """The erasure's time, and the stall."""
    asked = cycle((history_of(n, histories).queries()[n % 50], f"user-{n}") for n in readers)
    for question in islice(asked, len(readers)):
        recall(memory, *question)
    calm = statistics.median(seconds(recall, memory, *q) for q in islice(asked, 3 * len(readers)))
    with ThreadPoolExecutor(1) as pool:
        erasure, slowest = pool.submit(seconds, erase, memory, victim), calm
        while not erasure.done():
            slowest = max(slowest, seconds(recall, memory, *next(asked)))
    return erasure.result(), slowest - calm


def main() -> None:
    options = scale_filler.arguments(__doc__).parse_args()
    histories = workload.histories(options.data, "locomo-*")
    with (
        scale_filler.built(histories, options.keep, "many") as root,
        Twincore.open(workload.settings_in(root / "many")) as memory,
    ):
        service = memory._transport.runtime.service
        core, tenant = service.index.indexers["user"].core, service.operator().tenant

        def subject(user: str) -> str:
            return service.store.keys.find_subject(tenant, user).id

        subjects = [subject(f"user-{number}") for number in range(USERS)]
        results = []
        for number in range(ERASURES):
            victim = f"leaving-{secrets.token_hex(4)}"
            workload.store(memory, history_of(number, histories).writes(victim)[:EACH])
            shard = core._shard_name(subject(victim))
            beside = [n for n, other in enumerate(subjects) if core._shard_name(other) == shard]
            readers = [n for pair in zip(beside[:5], range(5), strict=False) for n in pair]
            results.append(erase_while_reading(memory, victim, readers, histories))
        whole = seconds(core.vacuum, subjects)

    erasures, stalls = zip(*results, strict=True)
    table = workload.Table("Measure", "Twincore", "Against", "Ratio", "Target")
    table.row("One erasure, to its receipt", f"{statistics.median(erasures):.2f} s", "", "", "")
    table.row(
        "Longest stall of another user's recall",
        f"{1000 * max(stalls):.0f} ms",
        f"a vacuum of the whole user core, {whole:.1f} s",
        f"{max(stalls) / whole:.3f}",
        "under 0.1",
        met=max(stalls) < whole / 10,
    )
    table.finish()


if __name__ == "__main__":
    main()
