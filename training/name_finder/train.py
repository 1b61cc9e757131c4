"""Train the guard's name finder, and write it into the package with its lexicon.

    apt-get install wordnet-base wamerican wamerican-huge && pip install '.[train]'
    python training/name_finder/train.py DATA/pii

labelled.py says which part of each set is fitted on. `benchmarks/guard.py` measures the result.
"""

import argparse
import random
from pathlib import Path
from typing import NamedTuple

import corpus
import numpy as np
import sources
import torch
from invent import Runs
from network import Network, export

import twincore_encoders
from twincore_guard import _features as features
from twincore_guard import _lexicon as lexicon
from twincore_guard._view import normalise

EPOCHS = 5
PIECES_PER_BATCH = 1000
# Columns that say "a list knows this name". Blanked at times, so that context has to count too.
NAME_FLAGS = lexicon.GIVEN, lexicon.FAMILY, lexicon.PROPER, lexicon.FREQUENT, lexicon.RARE_NAME
NAME_COLUMNS = [lexicon.FLAGS.index(flag) for flag in NAME_FLAGS]
THING_COLUMNS = [lexicon.FLAGS.index(f) for f in (lexicon.PLACE, lexicon.THING)]
FOREIGN_COLUMNS = [lexicon.FLAGS.index(lexicon.FOREIGN)]


class Example(NamedTuple):
    inputs: torch.Tensor
    labels: torch.Tensor


def encode(encoder: twincore_encoders.Encoder, runs: Runs) -> Example:
    text, classes = "", []
    for run, label in runs:
        plain = lexicon.simplified(normalise(run).text)
        rest = features.NAME_REST if label == features.NAME_START else label
        text += plain
        classes += [label, *[rest] * len(plain)][: len(plain)]
    ids, offsets = (part[: features.WINDOW] for part in encoder.pieces(text))
    _, bits = features.describe(text, offsets)
    labels = []
    for start, end in offsets:
        found = [classes[at] for at in range(start, end) if not text[at].isspace()]
        marked = [label for label in found if label != features.NONE]
        labels.append(marked[0] if marked else features.NONE if found else corpus.IGNORED)
    inputs = np.concatenate([encoder.states(ids, features.LAYERS), features.unpack(bits)], axis=1)
    return Example(torch.from_numpy(inputs).half(), torch.tensor(labels))


def batches(examples: list[Example], rng: random.Random) -> list[list[Example]]:
    """Batches of one length each, so that nothing is padded. A long text may lose its very end."""

    def length(example: Example) -> int:
        return len(example.labels) - len(example.labels) % (1 + len(example.labels) // 40)

    groups: list[list[Example]] = [[]]
    for example in sorted(examples, key=lambda example: (length(example), rng.random())):
        group, size = groups[-1], length(example)
        if group and (len(group[0].labels) != size or len(group) * size >= PIECES_PER_BATCH):
            groups.append([])
        groups[-1].append(Example(example.inputs[:size], example.labels[:size]))
    rng.shuffle(groups)
    return groups


def fit(examples: list[Example], rng: random.Random) -> Network:
    network = Network(torch.cat([each.inputs for each in rng.sample(examples, 2000)]).float())
    plan = [batches(examples, rng) for _ in range(EPOCHS)]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 2.5e-3, total_steps=sum(map(len, plan)), pct_start=0.1
    )
    for epoch, groups in enumerate(plan, 1):
        total = 0.0
        for group in groups:
            inputs = torch.stack([example.inputs for example in group]).float()
            for columns, share in (
                (NAME_COLUMNS, 0.15),
                (THING_COLUMNS, 0.4),
                (FOREIGN_COLUMNS, 0.2),
            ):
                kept = torch.rand(len(group), 1, 1) > share
                inputs[:, :, [column - features.WIDTH for column in columns]] *= kept
            labels = torch.cat([example.labels for example in group])
            scores = network(inputs).flatten(0, 1)
            loss = torch.nn.functional.cross_entropy(scores, labels, reduction="sum")
            optimiser.zero_grad()
            (loss / PIECES_PER_BATCH).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            total += loss.item() / PIECES_PER_BATCH
        print(f"epoch {epoch}: loss {total / len(groups):.4f}", flush=True)
    return network.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled .jsonl files")
    data = parser.parse_args().data
    rng = random.Random(1)
    torch.manual_seed(1)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    sources.write_lexicon()
    sources.write_simplified()
    encoder = twincore_encoders.load(twincore_encoders.GUARD_MODEL)
    texts = list(corpus.training_text(data, rng))
    print(f"encoding {len(texts)} texts", flush=True)
    examples = [example for runs in texts if len((example := encode(encoder, runs)).labels)]
    print(f"fitting on {sum(len(example.labels) for example in examples)} pieces", flush=True)
    export(fit(examples, rng), lexicon.MODEL_FOLDER / "names.onnx", encoder.fingerprint)


if __name__ == "__main__":
    main()
