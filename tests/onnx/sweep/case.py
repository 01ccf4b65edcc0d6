"""Makes small models, and writes each as an ONNX test case with ONNX Runtime's outputs."""

import itertools
from dataclasses import dataclass, field

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

_random = np.random.default_rng(0)


def reseed():
    _random.bit_generator.state = np.random.default_rng(0).bit_generator.state


def floats(*shape, dtype=np.float32):
    return _random.uniform(-2, 2, shape).astype(dtype)


def integers(low, high, *shape, dtype=np.int64):
    return _random.integers(low, high, shape).astype(dtype)


def some(count, **choices):
    """A seeded sample of all combinations, each a dictionary."""
    every = [dict(zip(choices, row, strict=True)) for row in itertools.product(*choices.values())]
    return [every[i] for i in sorted(_random.permutation(len(every))[:count])]


@dataclass
class Fixed:
    """An initializer."""

    value: np.ndarray


def ints(*values):
    return Fixed(np.array(values, np.int64))


@dataclass
class Case:
    label: str
    model: onnx.ModelProto
    feeds: list[dict[str, np.ndarray]]
    saving: dict = field(default_factory=dict)

    def __str__(self):
        return self.label

    def write(self, folder):
        folder.mkdir()
        onnx.save(self.model, folder / "model.onnx", **self.saving)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        onnxruntime.disable_telemetry_events()
        try:
            session = onnxruntime.InferenceSession(folder / "model.onnx", options)
            results = [session.run(None, feed) for feed in self.feeds]
        except Exception as error:
            raise RuntimeError(f"ONNX Runtime refuses {self}") from error
        for number, (feed, outputs) in enumerate(zip(self.feeds, results, strict=True)):
            data = folder / f"test_data_set_{number}"
            data.mkdir()
            for role, arrays in ("input", feed.values()), ("output", outputs):
                for index, array in enumerate(arrays):
                    onnx.save_tensor(numpy_helper.from_array(array), data / f"{role}_{index}.pb")


def _declare(name, arrays):
    """Sizes that differ between the data sets are open."""
    shape = [s[0] if len(set(s)) == 1 else None for s in zip(*map(np.shape, arrays), strict=True)]
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(arrays[0].dtype), shape
    )


def graph(label, nodes, outputs, values, opset=21):
    """Each of `values` is Fixed, an input's array, or a list of its arrays in each data set."""
    given = {k: v if isinstance(v, list) else [v] for k, v in values.items()}
    given = {k: list(map(np.asarray, v)) for k, v in given.items() if not isinstance(v[0], Fixed)}
    fixed = {k: np.asarray(v.value) for k, v in values.items() if k not in given}
    body = helper.make_graph(
        nodes,
        "case",
        [_declare(name, arrays) for name, arrays in given.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in fixed.items()],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(body, opset_imports=opsets, ir_version=10)
    count = max(map(len, given.values()), default=1)
    feeds = [{k: v[i % len(v)] for k, v in given.items()} for i in range(count)]
    shapes = [f"{v[0].dtype}{[a.shape for a in v]}" for v in given.values()]
    return Case(f"{label} of opset {opset} on {' '.join(shapes)}", model, feeds)


def node(op, *inputs, outputs=1, opset=21, **attributes):
    """A model of one operator. None omits an input or an attribute."""
    names = [f"x{i}" if value is not None else "" for i, value in enumerate(inputs)]
    results = [f"y{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
    domain, _, op = op.rpartition(".")
    made = helper.make_node(op, names, results, domain=domain, **attributes)
    values = {name: value for name, value in zip(names, inputs, strict=True) if name}
    small = [v.value.tolist() for v in inputs if isinstance(v, Fixed) and v.value.size < 9]
    return graph(f"{op} {attributes} {small}", [made], list(filter(None, results)), values, opset)


def text(nodes, outputs, opset=21, functions="", **values):
    """A model whose nodes are in ONNX's text format."""
    imports = f'"" : {opset}, "local" : 1'
    parsed = onnx.parser.parse_model(
        f"<opset_import: [{imports}]> g () => () {{{nodes}}}{functions}"
    )
    case = graph(" ".join(nodes.split())[:200], parsed.graph.node, outputs.split(), values, opset)
    case.model.functions.extend(parsed.functions)
    case.model.opset_import.append(helper.make_opsetid("local", 1))
    return case
