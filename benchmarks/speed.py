"""Write and recall on one conversation, against mem0 and stock Presidio in the same run.

    python benchmarks/speed.py DATA/recall

The systems take turns call by call, so that they meet the same machine. Exits 1 if a target is
missed. docs/benchmarks.md says how to install the peers.
"""

import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import speed_peers
import workload
from workload import History, milliseconds

from twincore import Twincore

USER = "reader"
WARM_UP = 10
# Recall is also measured once this many turns are stored.
EARLY = 100


def race(folder: Path, history: History) -> dict[str, list[float]]:
    speed_peers.require_models()
    times = defaultdict(list)
    presidio = speed_peers.Presidio()
    with (
        closing(speed_peers.Mem0(folder / "mem0")) as mem0,
        Twincore.open(workload.settings_in(folder)) as memory,
    ):
        for turns, write in enumerate(history.writes(USER), 1):
            times["write"].append(workload.seconds(memory.remember, **write))
            times["add"].append(workload.seconds(mem0.add, write))
            times["analyze"].append(workload.seconds(presidio.analyze, write["text"]))
            if turns not in (EARLY, len(history.turns)):
                continue
            mem0.require_keywords(write["text"], USER)
            ours, theirs = times[f"recall {turns}"], times[f"search {turns}"]
            for query in history.queries():
                ours.append(workload.seconds(workload.recall, memory, query, USER))
                theirs.append(workload.seconds(mem0.search, query, USER))
    return {name: taken[WARM_UP:] for name, taken in times.items()}


def main() -> None:
    parser = workload.arguments(__doc__)
    parser.add_argument("--history", default="locomo-4", help="the file to use, without .json")
    options = parser.parse_args()
    history = workload.histories(options.data, options.history)[0]
    if len(history.turns) <= EARLY or len(history.questions) <= WARM_UP:
        parser.error(f"the history needs over {EARLY} turns and over {WARM_UP} questions")
    with tempfile.TemporaryDirectory() as scratch:
        p50 = {name: milliseconds(t) for name, t in race(Path(scratch), history).items()}
    table = workload.Table("Measure", "Twincore", "Against", "Ratio", "Target")

    def row(measure: str, ours: float, peer: str, theirs: float, target: float) -> None:
        cells = f"{ours:.1f} ms", f"{peer}, {theirs:.1f} ms", f"{ours / theirs:.2f}"
        table.row(measure, *cells, f"at most {target}", met=ours <= target * theirs)

    for turns, target in ((EARLY, 0.7), (len(history.turns), 0.3)):
        ours, theirs = p50[f"recall {turns}"], p50[f"search {turns}"]
        row(f"Recall p50, {turns} turns", ours, "mem0's search", theirs, target)
    row("Durable write p50", p50["write"], "mem0's add", p50["add"], 1)
    row(
        "Durable write p50",
        p50["write"],
        "mem0's add plus Presidio",
        p50["add"] + p50["analyze"],
        1,
    )
    table.finish()


if __name__ == "__main__":
    main()
