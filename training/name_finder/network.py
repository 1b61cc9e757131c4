"""The name finder's network, and the same as an ONNX graph."""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from twincore_guard import _features as features

PROJECTED = 192
MEMORY = 96


class Network(nn.Module):
    def __init__(self, sample: torch.Tensor) -> None:
        """`sample` is rows of input. A few of the encoder's columns dwarf the rest until scaled."""
        super().__init__()
        states = sample[:, : -features.WIDTH]
        self.register_buffer("mean", states.mean(0))
        self.register_buffer("scale", 0.5 / states.std(0))
        self.project = nn.Linear(states.shape[1], PROJECTED)
        self.describe = nn.Linear(features.WIDTH, PROJECTED, bias=False)
        self.lstm = nn.LSTM(PROJECTED, MEMORY, batch_first=True, bidirectional=True)
        self.classify = nn.Linear(2 * MEMORY, len(features.CLASSES))
        self.dropout = nn.Dropout(0.2)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        states, columns = inputs[..., : -features.WIDTH], inputs[..., -features.WIDTH :]
        # One mask a text: far cheaper to draw than one a piece.
        scale = nn.functional.dropout(self.scale.expand(len(states), 1, -1), 0.25, self.training)
        projected = self.project((states - self.mean).mul_(scale))
        mixed = self.dropout(torch.relu(projected + self.describe(columns)))
        return self.classify(self.dropout(self.lstm(mixed)[0]))


def export(network: Network, path: Path, fingerprint: str) -> None:
    """The graph maps [pieces, columns] to [pieces, classes]. Weights are stored in 16 bits."""
    node = helper.make_node
    constants = [numpy_helper.from_array(np.array([1]), "batch_axis")]
    nodes = []
    for name, value in _weights(network).items():
        constants.append(numpy_helper.from_array(value.astype(np.float16), f"{name}_16"))
        nodes.append(node("Cast", [f"{name}_16"], [name], to=TensorProto.FLOAT))
    lstm = ["steps", "w", "r", "b"]
    nodes += [
        node("Gemm", ["x", "project", "project_bias"], ["projected"], transB=1),
        node("Relu", ["projected"], ["mixed"]),
        node("Unsqueeze", ["mixed", "batch_axis"], ["steps"]),
        node("LSTM", lstm, ["read"], hidden_size=MEMORY, direction="bidirectional"),
        node("Flatten", ["read"], ["rows"]),
        node("Gemm", ["rows", "classify", "classify_bias"], ["scores"], transB=1),
        node("Softmax", ["scores"], ["chances"]),
    ]
    columns = network.project.in_features + features.WIDTH
    ports = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["pieces", width])]
        for name, width in (("x", columns), ("chances", len(features.CLASSES)))
    ]
    graph = helper.make_graph(nodes, "names", *ports, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"encoder": fingerprint})
    onnx.save(model, path)


def _weights(network: Network) -> dict[str, np.ndarray]:
    learned = {name: value.numpy() for name, value in network.state_dict().items()}

    def gates(name: str) -> np.ndarray:
        # Torch orders the gates input, forget, cell, output; ONNX input, output, forget, cell.
        both = np.stack([learned[f"lstm.{name}_l0{way}"] for way in ("", "_reverse")])
        return np.concatenate([np.split(both, 4, axis=1)[gate] for gate in (0, 3, 1, 2)], axis=1)

    project = learned["project.weight"] * learned["scale"]
    return {
        "project": np.concatenate([project, learned["describe.weight"]], axis=1),
        "project_bias": learned["project.bias"] - project @ learned["mean"],
        "w": gates("weight_ih"),
        "r": gates("weight_hh"),
        "b": np.concatenate([gates("bias_ih"), gates("bias_hh")], axis=1),
        "classify": learned["classify.weight"],
        "classify_bias": learned["classify.bias"],
    }
