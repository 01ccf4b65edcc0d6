"""Operators that are no formula of each element

Each is a model of its own, untuned, at a usual size and at ten times that. The figures are hone's
time over ONNX Runtime's, so below 1 hone leads.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from tools.bench.bench import Bench
from tools.bench.contest import REFERENCE
from tools.bench.engine import Arrays, Case
from tools.bench.tables import Ratio, table

RANDOM = np.random.default_rng(0)


def normal(*shape: int) -> NDArray[np.float32]:
    return RANDOM.standard_normal(shape, np.float32)


def below(end: int, *shape: int) -> NDArray[np.int64]:
    return RANDOM.integers(end, size=shape)


def boxes(side: int, *shape: int) -> NDArray[np.float32]:
    corners = RANDOM.random((*shape, 2), np.float32) * side
    return np.concatenate(
        [corners, corners + RANDOM.random(corners.shape, np.float32) * side / 5], -1
    )


def constant(name: str, value: Any) -> onnx.TensorProto:
    array = np.asarray(value)
    return onnx.numpy_helper.from_array(
        array.astype(np.float32) if array.dtype == float else array, name
    )


# A node, its inputs at a scale, and its constants. Open builds know only the inputs' ranks, and
# their sizes of 2 to 4.
Operator = tuple[str, Callable[[int], Arrays], dict[str, Any]]


def _recurrent(name: str, gates: int, width: int) -> Operator:
    weights = {key: normal(1, gates * width, width) / width for key in "wr"}
    node = f"y = {name}<hidden_size = {width}>(x, w, r)"
    return node, lambda n: {"x": normal(50 * n, 1, width)}, weights


OPERATORS: dict[str, Operator] = {
    "NonZero": ("y = NonZero(x)", lambda n: {"x": normal(100 * n, 300) > 1}, {}),
    "Compress": (
        "y = Compress<axis = 0>(x, keep)",
        lambda n: {"x": normal(8400 * n, 4), "keep": normal(8400 * n) > 0},
        {},
    ),
    "TopK of rows": ("y, i = TopK(x, k)", lambda n: {"x": normal(32 * n, 1000)}, {"k": [5]}),
    "TopK of one": ("y, i = TopK(x, k)", lambda n: {"x": normal(50000 * n)}, {"k": [300]}),
    "Sort": ("k = Shape(x) y, i = TopK(x, k)", lambda n: {"x": normal(10000 * n)}, {}),
    "Unique": ("y, a, b, c = Unique(x)", lambda n: {"x": below(1000 * n, 10000 * n)}, {}),
    "ScatterElements": (
        'y = ScatterElements<axis = 0, reduction = "add">(x, i, u)',
        lambda n: {
            "x": normal(500 * n, 64),
            "i": below(500 * n, 2000 * n, 64),
            "u": normal(2000 * n, 64),
        },
        {},
    ),
    "ScatterND": (
        "y = ScatterND(x, i, u)",
        lambda n: {
            "x": normal(1000 * n, 256),
            "i": RANDOM.permutation(1000 * n)[: 300 * n, None],
            "u": normal(300 * n, 256),
        },
        {},
    ),
    "CumSum of rows": ("y = CumSum(x, a)", lambda n: {"x": normal(32, 1000 * n)}, {"a": 1}),
    "CumSum of columns": ("y = CumSum(x, a)", lambda n: {"x": normal(100 * n, 256)}, {"a": 0}),
    "ArgMax of rows": ("y = ArgMax<axis = 1>(x)", lambda n: {"x": normal(n, 50000)}, {}),
    "ArgMax of channels": ("y = ArgMax(x)", lambda n: {"x": normal(21, 128 * n, 128)}, {}),
    "DFT of 4,096": ("y = DFT(x)", lambda n: {"x": normal(n, 4096, 2)}, {}),
    "DFT of 1,000": ("y = DFT(x)", lambda n: {"x": normal(n, 1000, 2)}, {}),
    "STFT": (
        "y = STFT(x, hop, window)",
        lambda n: {"x": normal(1, 16000 * n, 1)},
        {"hop": 160, "window": np.hanning(512)},
    ),
    "NonMaxSuppression": (
        "y = NonMaxSuppression(b, s, most, overlap, least)",
        lambda n: {"b": boxes(640, 1, 1000 * n), "s": normal(1, 80, 1000 * n)},
        {"most": [100], "overlap": [0.5], "least": [1.5]},
    ),
    "RoiAlign": (
        "y = RoiAlign<output_height = 7, output_width = 7, sampling_ratio = 2>(x, b, i)",
        lambda n: {"x": normal(1, 256, 50, 50), "b": boxes(40, 50 * n), "i": below(1, 50 * n)},
        {},
    ),
    "LSTM of 256": _recurrent("LSTM", 4, 256),
    "GRU of 64": _recurrent("GRU", 3, 64),
}


def _model(operator: Operator, inputs: Arrays, is_open: bool) -> onnx.ModelProto:
    nodes, _, constants = operator
    outputs = ", ".join(re.findall(r"\w+", nodes[nodes.index("y") :].partition("=")[0]))
    header = '<ir_version: 10, opset_import: ["": 21]>'
    model = onnx.parser.parse_model(f"{header} g () => ({outputs}) {{ {nodes} }}")
    model.graph.initializer.extend(constant(*item) for item in constants.items())
    for name, array in inputs.items():
        few = range(1, 5) if array.shape[-1] <= 4 else range(2, 5)
        shape = [None if is_open and size not in few else size for size in array.shape]
        element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, element, shape))
    return model


def run(bench: Bench) -> str:
    rows = []
    for name, operator in OPERATORS.items():
        row: dict[str, object] = {"Operator": name}
        for scale, is_open in (1, False), (1, True), (10, False), (10, True):
            path, inputs = bench.folder / "operator.onnx", operator[1](scale)
            onnx.save(_model(operator, inputs, is_open), path)
            np.savez(path.with_suffix(".npz"), allow_pickle=False, **inputs)
            case = Case(path, bench.compile(path, "operator"))
            case.exact_outputs.unlink(missing_ok=True)
            if name.startswith("DFT"):  # ONNX Runtime's own error can pass the tolerance.
                exact = np.fft.fft(inputs["x"] @ np.array([1, 1j]))
                np.savez(case.exact_outputs, y=np.stack([exact.real, exact.imag], -1).astype("f"))
            result = bench.compare(case, peers=[REFERENCE])
            label = f"{'Open' if is_open else 'Fixed'}{', 10 times' if scale > 1 else ''}"
            row[label] = Ratio(1 / result.speedup())
        rows.append(row)
    return table(rows)
