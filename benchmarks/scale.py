"""Recall as a deployment grows, and the server's memory at 100,000 memories.

    python benchmarks/scale.py DATA/recall [--keep DIR]

The small and the large case take turns with the same query. Exits 1 if a target is missed.
Linux only, for the memory figure.
"""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import scale_filler
import workload
from scale_filler import DEPLOYMENTS, history_of
from workload import History, milliseconds, recall, seconds

from twincore import Twincore

FEW, MANY = DEPLOYMENTS["few"][0], DEPLOYMENTS["many"][0]
SAMPLE = 500


def across_users(root: Path, histories: Sequence[History]) -> dict[str, list[float]]:
    """Users are asked twice. The first time since the start, theirs is read from the ledger."""
    times, chance = defaultdict(list), random.Random(0)
    users = chance.sample(range(MANY), SAMPLE)
    with (
        Twincore.open(workload.settings_in(root / "few")) as few,
        Twincore.open(workload.settings_in(root / "many")) as many,
    ):
        for ctx in ("first", "again"):
            for user in users:
                query = chance.choice(history_of(user, histories).queries())
                if ctx == "first":  # the few users would otherwise be cold only ten times
                    few._transport.runtime.service.views.forget_all()
                times[f"few {ctx}"].append(seconds(recall, few, query, f"user-{user % FEW}"))
                times[f"many {ctx}"].append(seconds(recall, many, query, f"user-{user}"))
    return times


def until_whole(memory: Twincore, query: str, user: str) -> None:
    """A first recall that passes the deadline goes on reading for the next."""
    while memory.recall(query, user_id=user).degraded:
        pass


def within_a_user(root: Path, histories: Sequence[History]) -> dict[str, list[float]]:
    """A chat writes between its recalls, so that is measured too, and undone afterwards."""
    times, written = defaultdict(list), []
    # The short user holds the first history whole.
    queries = histories[0].queries()
    with Twincore.open(workload.settings_in(root / "deep")) as memory:
        for user in ("short", "long"):
            times[f"{user} first"].append(seconds(until_whole, memory, queries[0], user))
        for query in queries * 2:
            for user in ("short", "long"):
                times[user].append(seconds(recall, memory, query, user))
        for query in queries:
            for user in ("short", "long"):
                written.append(memory.remember("Let me think about that.", user_id=user).id)
                times[f"{user} chat"].append(seconds(recall, memory, query, user))
        for one in written:
            memory.delete(one)
    return times


def peak_megabytes(root: Path, histories: Sequence[History]) -> float:
    """After a recall by every user, with both cores in use."""
    with workload.served(root / "many") as (url, key, pid), Twincore.connect(url, key) as memory:
        memory.remember("Refunds take five working days.", idempotency_key="refunds")
        for user in range(MANY):
            query = history_of(user, histories).queries()[user % 50]
            if memory.recall(query, user_id=f"user-{user}", intent="answer").degraded:
                raise SystemExit("A recall was degraded.")
        status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


def compare(
    table: workload.Table, label: str, large: list[float], small: list[float], most: float | None
) -> None:
    ours, base = milliseconds(large, 95), milliseconds(small, 95)
    target, met = (f"at most {most}", ours <= most * base) if most else ("", True)
    table.row(label, f"{ours:.1f} ms", f"{base:.1f} ms", f"{ours / base:.2f}", target, met=met)


def main() -> None:
    options = scale_filler.arguments(__doc__).parse_args()
    histories = workload.histories(options.data, "locomo-*")
    with scale_filler.built(histories, options.keep, *DEPLOYMENTS) as root:
        table = workload.Table("Measure", "Large", "Small", "Ratio", "Target")
        times = across_users(root, histories)
        label = "Recall p95, 100,000 memories against 1,000"
        compare(table, label, times["many again"], times["few again"], 1.5)
        label = "The same, on each user's first recall since the start"
        compare(table, label, times["many first"], times["few first"], 1.5)
        times = within_a_user(root, histories)
        compare(
            table, "Recall p95, one user's 20,000 against 700", times["long"], times["short"], 3
        )
        label = "The same, with a write before each recall"
        compare(table, label, times["long chat"], times["short chat"], 3)
        label = "That user's first recall since the start"
        compare(table, label, times["long first"], times["short first"], None)
        peak = peak_megabytes(root, histories)
        label = "The server's peak memory at 100,000 memories"
        table.row(label, f"{peak:.0f} MB", "", "", "under 1,200 MB", met=peak < 1200)
    table.finish()


if __name__ == "__main__":
    main()
