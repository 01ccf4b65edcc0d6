"""A graph that knows each of its values, so that any part of it is a graph too."""

from dataclasses import dataclass, field

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

onnxruntime.disable_telemetry_events()
onnxruntime.set_default_logger_severity(4)


def _with_exact_transforms(model):
    """ONNX Runtime's float32 DFT errs by over 1e-4 at long lengths that are no power of two."""
    nodes = model.graph.node
    for index in reversed([i for i, node in enumerate(nodes) if node.op_type == "DFT"]):
        node = nodes[index]
        signal, result = node.input[0], node.output[0]
        node.input[0], node.output[0] = wide = f"{result}_signal", f"{result}_exact"
        nodes.insert(index + 1, helper.make_node("Cast", [wide[1]], [result], to=TensorProto.FLOAT))
        nodes.insert(index, helper.make_node("Cast", [signal], [wide[0]], to=TensorProto.DOUBLE))
    return model


@dataclass(eq=False)
class Value:
    name: str
    array: np.ndarray
    is_constant: bool = False
    # Whether every engine must get these very bits, so that a step function may read it.
    is_exact: bool = True
    # For indices: one that is out of range, to put in the place of any of them.
    bad_index: int | None = None


@dataclass(eq=False)
class Node:
    op: str
    inputs: list[Value | None]
    outputs: list[Value]
    attributes: dict

    def proto(self):
        inputs = [value.name if value else "" for value in self.inputs]
        if self.op == "If":  # Its branches read the others by name.
            del inputs[1:]
        return helper.make_node(self.op, inputs, [v.name for v in self.outputs], **self.attributes)


@dataclass
class Graph:
    """Whatever its nodes read and do not make is an input or a constant."""

    nodes: list[Node]
    outputs: list[Value]
    open_axes: dict[str, set[int]] = field(default_factory=dict)

    def sources(self):
        made = {value for node in self.nodes for value in node.outputs}
        read = [value for node in self.nodes for value in node.inputs if value]
        return [value for value in dict.fromkeys(read) if value not in made]

    def is_static(self):
        """Whether its shapes and its path are known before it runs."""
        varying = {"Compress", "If", "Loop", "NonMaxSuppression", "NonZero", "Unique"}
        return not varying & {node.op for node in self.nodes}

    def feed(self):
        return {value.name: value.array for value in self.sources() if not value.is_constant}

    def pruned(self):
        live, nodes = set(self.outputs), []
        for node in reversed(self.nodes):
            if live & set(node.outputs):
                nodes.insert(0, node)
                live |= set(node.inputs)
        return Graph(nodes, self.outputs, self.open_axes)

    def model(self):
        def declare(name, array):
            opened = self.open_axes.get(name, ())
            # Equal sizes mostly share a name, as they do in exported models.
            shape = [
                size if axis not in opened else f"n{size}" if size % 4 else None
                for axis, size in enumerate(array.shape)
            ]
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            return helper.make_tensor_value_info(name, element, shape)

        body = helper.make_graph(
            [node.proto() for node in self.nodes],
            "fuzzed",
            [declare(name, array) for name, array in self.feed().items()],
            [helper.make_empty_tensor_value_info(value.name) for value in self.outputs],
            [numpy_helper.from_array(v.array, v.name) for v in self.sources() if v.is_constant],
        )
        return helper.make_model(body, opset_imports=[helper.make_opsetid("", 25)], ir_version=12)

    def run_on_onnxruntime(self, feed=None):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        model = _with_exact_transforms(self.model()).SerializeToString()
        session = onnxruntime.InferenceSession(model, options, enable_fallback=False)
        return session.run(None, feed or self.feed())

    def run_with_noise(self, seed):
        """As if another engine had rounded each inexact value the other way, here and there."""
        random, noisy = np.random.default_rng(seed), {}
        for node in self.nodes:
            part = Graph([node], node.outputs)
            arrays = part.run_on_onnxruntime({k: noisy.get(k, v) for k, v in part.feed().items()})
            for value, array in zip(node.outputs, arrays, strict=True):
                noise = (
                    0 if value.is_exact else random.integers(-1, 2, array.shape) * np.spacing(array)
                )
                noisy[value.name] = (
                    array if value.is_exact else np.array(array + noise, array.dtype)
                )
        return [noisy[value.name] for value in self.outputs]

    def __str__(self):
        def spell(value):
            if value is None:
                return "_"
            array = value.array
            small = f"={array.tolist()}" if value.is_constant and array.size < 9 else ""
            opened = f" open {sorted(a)}" if (a := self.open_axes.get(value.name)) else ""
            return f"{value.name}:{array.dtype}{list(array.shape)}{small}{opened}"

        lines = [
            f"  {', '.join(map(spell, n.outputs))} = {n.op}({', '.join(map(spell, n.inputs))})"
            f" {n.attributes or ''}"
            for n in self.nodes
        ]
        return "\n".join([*lines, "  gives " + ", ".join(value.name for value in self.outputs)])
