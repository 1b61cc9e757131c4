"""Build the ONNX graph of a run of BERT layers, with 8-bit weights.

A graph reads one unpadded text. Activations are quantised over a whole tensor, so in a batch a
text's vector would depend on its neighbours; and on a CPU a batch saves little.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

Weights = Callable[[str], NDArray[np.float32]]
_FUSED = "com.microsoft"
# Without VNNI, x86 sums pairs of products in 16 bits, which weights beyond 7 bits can saturate.
_WEIGHT_LIMIT = 63


@dataclass(frozen=True)
class Shape:
    width: int
    heads: int
    epsilon: float


def build_layers(weights: Weights, shape: Shape, layers: range) -> bytes:
    """The input is `x`, [1, tokens, width]. Output `h<n>` is the state after n layers.

    The run that starts at layer 0 takes word vectors, and adds positions to them.
    """
    graph = _Graph(weights, shape)
    state, outputs = "x", []
    if layers.start == 0:
        state = graph.embeddings(state)
        outputs.append(graph.add("Identity", state, name="h0"))
    for index in layers:
        state = graph.layer(state, f"encoder.layer.{index}")
        outputs.append(graph.add("Identity", state, name=f"h{index + 1}"))

    def port(name: str) -> Any:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, "tokens", shape.width])

    body = helper.make_graph(
        graph.nodes, "bert", [port("x")], [port(name) for name in outputs], graph.constants
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
    return bytes(helper.make_model(body, opset_imports=opsets, ir_version=8).SerializeToString())


def split_layers(run: bytes) -> Iterator[tuple[int, bytes]]:
    """Each layer of a graph from `build_layers`, with its number, as a graph of its own."""
    model = ModelProto.FromString(run)
    ports = {port.name: port for port in model.graph.output}
    nodes: list[NodeProto] = []
    state, inputs = "x", list(model.graph.input)
    for node in model.graph.node:
        node.input[:] = ["x" if name == state else name for name in node.input]
        nodes.append(node)
        if (name := node.output[0]) in ports and name != "h0":
            used = {read for each in nodes for read in each.input}
            outputs = [ports[each.output[0]] for each in nodes if each.output[0] in ports]
            constants = [each for each in model.graph.initializer if each.name in used]
            body = helper.make_graph(nodes, "bert", inputs, outputs, constants)
            layer = helper.make_model(
                body, opset_imports=model.opset_import, ir_version=model.ir_version
            )
            yield int(name[1:]), bytes(layer.SerializeToString())
            nodes, state = [], node.input[0]
            if "h0" in ports:
                # Adding positions hides the length from ONNX Runtime, which then fuses fewer
                # operators. Naming it again would change how the numbers are rounded.
                width = inputs[0].type.tensor_type.shape.dim[2].dim_value
                inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, None, width])]


class _Graph:
    def __init__(self, weights: Weights, shape: Shape) -> None:
        self._weights = weights
        self._shape = shape
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def embeddings(self, words: str) -> str:
        table = self._weights("embeddings.position_embeddings.weight")
        table = table + self._weights("embeddings.token_type_embeddings.weight")[0]
        length = self.add("Shape", words, start=1, end=2)
        zero = self._constant(np.zeros(1, np.int64))
        positions = self.add("Slice", self._constant(table), zero, length, zero)
        return self._norm(words, positions, "embeddings.LayerNorm")

    def layer(self, state: str, name: str) -> str:
        projections = [
            self._dense(state, f"{name}.attention.self.{part}")
            for part in ("query", "key", "value")
        ]
        mixed = self.add(
            "MultiHeadAttention", *projections, domain=_FUSED, num_heads=self._shape.heads
        )
        mixed = self._dense(mixed, f"{name}.attention.output.dense")
        state = self._norm(mixed, state, f"{name}.attention.output.LayerNorm")
        wide = self.add("Gelu", self._dense(state, f"{name}.intermediate.dense"), domain=_FUSED)
        return self._norm(
            self._dense(wide, f"{name}.output.dense"), state, f"{name}.output.LayerNorm"
        )

    def _constant(self, value: NDArray[Any]) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value, name))
        return name

    def _dense(self, state: str, name: str) -> str:
        matrix = self._weights(f"{name}.weight").T
        bias = self._constant(self._weights(f"{name}.bias"))
        scale = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / np.float32(_WEIGHT_LIMIT)
        small = self._constant(np.rint(matrix / scale).astype(np.int8))
        return self.add(
            "DynamicQuantizeMatMul", state, small, self._constant(scale), "", bias, domain=_FUSED
        )

    def _norm(self, state: str, skip: str, name: str) -> str:
        gain, bias = (self._constant(self._weights(f"{name}.{p}")) for p in ("weight", "bias"))
        total = self.add("Add", state, skip)
        return self.add("LayerNormalization", total, gain, bias, epsilon=self._shape.epsilon)
