"""Recall@k through the library, with masking on, default settings and no LLM.

    python benchmarks/recall_quality.py DATA/recall [--only 'zh-*']

Each question is asked twice: with the shipped weights, which were fitted on these sets, and with
weights that were fitted without its fold. Exits 1 if a held-out figure misses its target.
"""

import json
import tempfile
from collections import defaultdict
from pathlib import Path
from unittest import mock

import numpy as np
import workload
from workload import History

from twincore import Twincore
from twincore.engine.ranking import _ranker

FOLDS = Path(__file__).parents[1] / "training" / "ranker" / "folds.json"
CUTS = (5, 10)
LOCOMO = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
TARGETS = {"locomo": {5: 76, 10: 83}, "zh-madial": {10: 66}, "zh-memorybank": {5: 95}}


def recalls(memory: Twincore, history: History) -> dict[str, list[list[float]]]:
    """By set and by category, each question's held-out figures and then its shipped ones."""
    folds = [_ranker.by_signal(weights) for weights in json.loads(FOLDS.read_bytes())]
    ids = workload.store(memory, history.writes(history.name))
    turn_of = {one: turn["id"] for one, turn in zip(ids, history.turns, strict=True)}
    family, _, number = history.name.rpartition("-")
    results = defaultdict(list)
    for position, question in enumerate(history.questions):
        # As in training/ranker/examples.py: a set of one history is split by question.
        weights = folds[(int(number) if number.isdigit() else position) % len(folds)]
        with mock.patch.object(_ranker, "_weights", return_value=weights):
            held_out = workload.recall(memory, question["question"], history.name)
        shipped = workload.recall(memory, question["question"], history.name)
        evidence = set(question["evidence"])
        figures = [
            len(evidence & {turn_of[one] for one in found[:cut]}) / len(evidence)
            for found in (held_out, shipped)
            for cut in CUTS
        ]
        results[family if number.isdigit() else history.name].append(figures)
        if family == "locomo":
            results[f"locomo, {LOCOMO[question['category']]}"].append(figures)
    return results


def main() -> None:
    parser = workload.arguments(__doc__)
    parser.add_argument("--only", default="*", help="a pattern for the files' names")
    options = parser.parse_args()
    results = defaultdict(list)
    with (
        tempfile.TemporaryDirectory() as folder,
        Twincore.open(workload.settings_in(Path(folder))) as memory,
    ):
        for history in workload.histories(options.data, options.only):
            for name, figures in recalls(memory, history).items():
                results[name] += figures

    columns = [f"{kind} @{cut}" for kind in ("Held out", "Shipped") for cut in CUTS]
    table = workload.Table("Set", "Questions", *columns, "Target")
    for name, figures in sorted(results.items()):
        means, targets = 100 * np.mean(figures, axis=0), TARGETS.get(name, {})
        table.row(
            name,
            len(figures),
            *(f"{mean:.1f}" for mean in means),
            ", ".join(f"{least} @{cut}" for cut, least in targets.items()),
            met=all(means[CUTS.index(cut)] >= least for cut, least in targets.items()),
        )
    table.finish()


if __name__ == "__main__":
    main()
