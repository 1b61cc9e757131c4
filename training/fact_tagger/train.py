"""Fit the fact tagger, and write it into the package.

    python training/fact_tagger/train.py FOLDER

FOLDER holds the public texts that `invent.PUBLIC` names, as JSON Lines with `text` and `spans`.
"""

import argparse
import random
import time
from collections import defaultdict
from pathlib import Path

import invent
import numpy as np
import onnx
import torch
from torch import nn

import twincore_encoders
from twincore.operations.memory.extractor import _tagger as tagger

MESSAGES = 90_000
EPOCHS = 7
PIECES_A_BATCH = 640
PROJECTED = 160
MEMORY = 96
IGNORED = -100
HEADS = (len(tagger.RELATIONS), len(tagger.EFFECTS))


class Network(nn.Module):
    def __init__(self, states: int) -> None:
        super().__init__()
        self.project = nn.Linear(states, PROJECTED)
        self.describe = nn.Linear(tagger.COLUMNS, PROJECTED, bias=False)
        self.lstm = nn.LSTM(PROJECTED, MEMORY, num_layers=2, batch_first=True, bidirectional=True)
        self.classify = nn.Linear(2 * MEMORY, sum(HEADS))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        states, columns = inputs[..., : -tagger.COLUMNS], inputs[..., -tagger.COLUMNS :]
        if self.training:
            # Hiding whole pieces teaches it to read around a word that it has never seen.
            states = states * nn.functional.dropout(torch.ones_like(states[:, :1]), 0.15)
            states = states * (torch.rand_like(states[..., :1]) > 0.06)
        mixed = nn.functional.layer_norm(self.project(states), [PROJECTED]) + self.describe(columns)
        return self.classify(self.lstm(mixed)[0])


def encoded(encoder: twincore_encoders.Encoder, example: invent.Example) -> tuple:
    inputs, ranges = tagger.describe(encoder, example.text, example.question)
    labels = torch.tensor([(0, IGNORED)] * len(ranges))
    for start, end, relation, effect in example.values:
        for at, (first, last) in enumerate(ranges):
            if max(first, start) < min(last, end):
                labels[at, 0] = tagger.RELATIONS.index(relation)
                labels[at, 1] = tagger.EFFECTS.index(effect)
    return torch.from_numpy(inputs).bfloat16(), labels


def batches(by_length: dict[int, list], rng: random.Random) -> list[list]:
    """Messages of one length go together, so nothing is padded."""
    found = []
    for length, rows in by_length.items():
        rng.shuffle(rows)
        size = PIECES_A_BATCH // length
        found += [rows[at : at + size] for at in range(0, len(rows), size)]
    return rng.sample(found, len(found))


def fit(by_length: dict[int, list], states: int) -> Network:
    network, rng = Network(states), random.Random(0)
    epochs = [batches(by_length, rng) for _ in range(EPOCHS)]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 4e-3, total_steps=sum(map(len, epochs)), pct_start=0.1
    )
    for epoch in epochs:
        losses = []
        for batch in epoch:
            inputs, labels = map(torch.stack, zip(*batch, strict=True))
            scores = network(inputs.float()).flatten(0, 1)
            heads = zip(scores.split(HEADS, 1), labels.flatten(0, 1).T, strict=True)
            loss = sum(nn.functional.cross_entropy(*head, reduction="sum") for head in heads)
            optimiser.zero_grad()
            (loss / PIECES_A_BATCH).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            losses.append(loss.item() / PIECES_A_BATCH)
        print(f"loss {np.mean(losses):.4f} after {time.process_time():.0f} s of CPU", flush=True)
    return network.eval()


def export(network: Network, width: int, fingerprint: str) -> None:
    torch.onnx.export(
        network,
        (torch.zeros(1, 8, width),),
        tagger.WEIGHTS,
        input_names=["x"],
        output_names=["scores"],
        dynamic_axes={"x": {1: "pieces"}, "scores": {1: "pieces"}},
        dynamo=False,
    )
    model = onnx.load(tagger.WEIGHTS)
    onnx.helper.set_model_props(model, {"encoder": fingerprint})
    onnx.save(model, tagger.WEIGHTS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    torch.manual_seed(0)
    torch.set_num_threads(1)
    encoder = twincore_encoders.load(twincore_encoders.GUARD_MODEL)
    by_length = defaultdict(list)
    for example in invent.examples(folder, MESSAGES, seed=0):
        inputs, labels = encoded(encoder, example)
        by_length[len(labels)].append((inputs, labels))
    print(f"encoded after {time.process_time():.0f} s of CPU", flush=True)
    width = inputs.shape[1]
    export(fit(by_length, width - tagger.COLUMNS), width, encoder.fingerprint)


if __name__ == "__main__":
    main()
