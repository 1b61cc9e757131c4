"""Fit the ranker's weights, and report recall on histories that each fit did not see.

python training/ranker/fit.py DATA/recall [--cache DIR] [--dry-run] [--with-locomo]
"""

import argparse
import json
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from examples import FORMS, LOOKUP, Example, examples
from histories import CachedVectors, read

import twincore_encoders
from twincore.engine import embedding, ranking
from twincore.engine.ranking._ranker import WEIGHTS, variety

# Each weight is pulled towards zero, or towards a value set by judgement where the sets hold
# few examples: they have few assistants, and hardly a fact that a later one replaces.
PULL = 2.0
PRIORS = {
    "fact:speaker.role": (0.7, 100.0),
    "turn:speaker.role": (1.0, 30.0),
    "fact:time.latest": (2.0, 100.0),
    "turn:time.latest": (1.0, 30.0),
}
# MADial is small, and the only set of standalone facts.
FAMILIES = {"zh-madial": 2.0}
MULTI_HOP = 1


def fit(data: list[Example]) -> np.ndarray:
    """Minimise softmax cross-entropy over each query's candidates, by Newton's method."""
    data = [example for example in data if example.relevant.any()]
    sizes = [len(example.relevant) for example in data]
    starts, owner = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(data)), sizes)
    features = np.concatenate([example.features for example in data])
    mass = np.array(
        [FORMS[e.form.removeprefix(LOOKUP)] * FAMILIES.get(e.family, 1) for e in data], np.float32
    )
    target = np.concatenate([e.relevant / e.relevant.sum() for e in data]) * mass[owner]
    wanted = target @ features
    prior, pull = np.array([PRIORS.get(name, (0.0, PULL)) for name in WEIGHTS]).T

    def measure(weights: np.ndarray) -> tuple[np.ndarray, float]:
        scores = features @ weights.astype(np.float32)
        scores -= np.maximum.reduceat(scores, starts)[owner]
        scores -= np.log(np.add.reduceat(np.exp(scores), starts))[owner]
        return np.exp(scores), pull @ (weights - prior) ** 2 / 2 - target @ scores

    weights = prior
    chances, loss = measure(weights)
    while True:
        weighted = features * (chances * mass[owner])[:, None]
        means = np.add.reduceat(weighted, starts)
        curvature = features.T @ weighted - means.T @ (means / mass[:, None]) + np.diag(pull)
        step = np.linalg.solve(curvature, means.sum(axis=0) - wanted + pull * (weights - prior))
        for shrink in 0.5 ** np.arange(12):
            chances, lower = measure(weights - shrink * step)
            if lower <= loss:
                weights = weights - shrink * step
                break
        if loss - lower < 0.01:
            return weights
        loss = lower


def cross_validate(data: list[Example], fitted: list[Example]) -> list[np.ndarray]:
    """Print held-out recall on `data`, and return the weights of `fitted` without each fold."""
    results, folds = defaultdict(list), []
    for fold in sorted({example.fold for example in data}):
        weights = fit([example for example in fitted if example.fold != fold])
        folds.append(weights)
        for example in (example for example in data if example.fold == fold):
            totals = example.features @ weights
            totals += variety(example.found, totals)
            found = example.relevant[np.argsort(-totals, kind="stable")]
            recalls = [found[:k].sum() / len(example.query.evidence) for k in (1, 5, 10)]
            results[example.family, example.form].append(recalls)
            multi_hop = example.family == "locomo" and example.query.category == MULTI_HOP
            if multi_hop and example.form == "as given":
                results[example.family, "as given, multi-hop"].append(recalls)
    print(f"{'set':15}{'form':26}{'queries':>8}{'@1':>7}{'@5':>7}{'@10':>7}")
    for (family, form), recalls in sorted(results.items()):
        means = "".join(f"{100 * mean:7.1f}" for mean in np.mean(recalls, axis=0))
        print(f"{family:15}{form:26}{len(recalls):8}{means}")
    return folds


def named(weights: np.ndarray) -> dict[str, float]:
    return dict(zip(WEIGHTS, weights.round(3).tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of recall sets")
    parser.add_argument("--cache", type=Path, help="keep masked texts and vectors here")
    parser.add_argument("--keep-masks", action="store_true", help="even if the guard has changed")
    parser.add_argument("--with-locomo", action="store_true", help="fit it too, in a dry run")
    parser.add_argument("--dry-run", action="store_true", help="report, but keep the old weights")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        cache = options.cache or Path(scratch)
        cache.mkdir(parents=True, exist_ok=True)
        model = twincore_encoders.load(twincore_encoders.GUARD_MODEL)
        embedder = embedding.local(twincore_encoders.GUARD_MODEL)
        vectors = CachedVectors(embedder, cache)
        encoder = replace(embedder, embed=vectors.embed)
        histories = read(options.data, model, cache, remask=not options.keep_masks)
        data = [e for h in histories for e in examples(h, encoder, Path(scratch) / "core")]
        vectors.save()
    # LoCoMo's licence is non-commercial, so no shipped weight is fitted on it.
    fitted = [example for example in data if options.with_locomo or example.family != "locomo"]
    folds = cross_validate(data, fitted)
    if not (options.dry_run or options.with_locomo):
        source = "Fitted by training/ranker/fit.py; docs/recall.md credits the data."
        text = json.dumps({"source": source, "weights": named(fit(fitted))}, indent=2)
        Path(ranking.__file__).with_name("weights.json").write_text(text + "\n")
        # For benchmarks/recall_quality.py, which asks each question with weights that never saw it.
        held_out = json.dumps([named(weights) for weights in folds], indent=2)
        Path(__file__).with_name("folds.json").write_text(held_out + "\n")


if __name__ == "__main__":
    main()
