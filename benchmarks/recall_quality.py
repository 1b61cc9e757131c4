"""Recall@k through the library, with masking on, default settings and no LLM.

    python benchmarks/recall_quality.py DATA/recall [--only 'zh-*'] [--keep DIR]

A question of a set that the ranker was fitted on is asked with weights that were fitted without
its fold. Any other is asked with the shipped weights. Exits 1 if a figure misses its target.
"""

import json
import tempfile
from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
import workload
from workload import History

from twincore import Twincore
from twincore.engine.ranking import _ranker

FOLDS = json.loads((Path(__file__).parents[1] / "training/ranker/folds.json").read_bytes())
FITTED = ("zh-madial", "zh-memorybank")
CUTS = (5, 10)
LOCOMO = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
TARGETS = {
    "beam": {10: 57},
    "realtalk": {10: 75},
    "locomo": {5: 76, 10: 85},
    "zh-madial": {10: 66},
    "zh-memorybank": {5: 95},
}


def stored(memory: Twincore, history: History, folder: Path) -> dict[str, str]:
    """The turn behind each memory. A history that `folder` already holds is not written again."""
    path = folder / f"{history.name}.json"
    if not path.exists():
        path.write_text(json.dumps(workload.store(memory, history.writes(history.name))))
    turns = (turn["id"] for turn in history.turns)
    return dict(zip(json.loads(path.read_bytes()), turns, strict=True))


def held_out(fold: int) -> AbstractContextManager[object]:
    weights = _ranker.by_signal(FOLDS[fold % len(FOLDS)])
    return mock.patch.object(_ranker, "_weights", lambda: weights)


def recalls(memory: Twincore, history: History, folder: Path) -> dict[str, list[list[float]]]:
    """By set and by kind of question, each question's recall at each cut."""
    turn_of = stored(memory, history, folder)
    assistants = {turn["id"] for turn in history.turns if turn["speaker"] == "assistant"}
    family, _, number = history.name.rpartition("-")
    family = family if number.isdigit() else history.name
    results = defaultdict(list)
    for position, question in enumerate(history.questions):
        # As in training/ranker/examples.py: a set of one history is split by question.
        fold = int(number) if number.isdigit() else position
        with held_out(fold) if family in FITTED else nullcontext():
            found = workload.recall(memory, question["question"], history.name)
        evidence = set(question["evidence"])
        figures = [
            len(evidence & {turn_of[one] for one in found[:cut]}) / len(evidence) for cut in CUTS
        ]
        results[family].append(figures)
        if family == "locomo":
            results[f"locomo, {LOCOMO[question['category']]}"].append(figures)
        elif evidence & assistants:
            results[f"{family}, with evidence in a reply"].append(figures)
    return results


def main() -> None:
    parser = workload.arguments(__doc__)
    parser.add_argument("--only", default="*", help="a pattern for the files' names")
    parser.add_argument("--keep", type=Path, help="keep the deployment here, for later runs")
    options = parser.parse_args()
    results = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        with Twincore.open(workload.settings_in(folder)) as memory:
            for history in workload.histories(options.data, options.only):
                for name, figures in recalls(memory, history, folder).items():
                    results[name] += figures

    table = workload.Table("Set", "Questions", *(f"@{cut}" for cut in CUTS), "Target")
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
