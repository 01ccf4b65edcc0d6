"""What ten times the nodes, weights or records costs."""

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from hone.program import PROGRAM

STORED_EXPORT = Path(__file__).parents[2] / "tests/stored/0.1.0/records.jsonl"
COMPILE = ["compile", "model", "-o", "model.so"]
Command = list[str]


def _save(
    nodes: Sequence[onnx.NodeProto], shape: list[int], output: str, **weights: np.ndarray
) -> Command:
    graph = onnx.helper.make_graph(
        nodes,
        "grown",
        [onnx.helper.make_tensor_value_info("v0", onnx.TensorProto.FLOAT, shape)],
        [onnx.helper.make_empty_tensor_value_info(output)],
        [onnx.numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    opsets = [onnx.helper.make_opsetid("", 20)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets), "model", format="protobuf")
    return COMPILE


def _node(op: str, inputs: list[str], output: str, **attributes: Any) -> onnx.NodeProto:
    return onnx.helper.make_node(op, inputs, [output], **attributes)


def _random(*shape: int) -> np.ndarray:
    return np.random.default_rng().random(shape, np.float32)


def residual_blocks(nodes: int) -> Command:
    blocks, made = nodes // 4, []
    for i in range(blocks):
        made += [
            _node("MatMul", [f"v{i}", f"w{i}"], f"product{i}"),
            _node("Relu", [f"product{i}"], f"positive{i}"),
            _node("Add", [f"positive{i}", f"v{i}"], f"sum{i}"),
            _node("Softmax", [f"sum{i}"], f"v{i + 1}"),
        ]
    return _save(made, [4, 16], f"v{blocks}", **{f"w{i}": _random(16, 16) for i in range(blocks)})


def elementwise_chain(nodes: int) -> Command:
    steps = [("Mul", "Sub", "Max")[i % 3] for i in range(nodes)]
    made = [_node(op, [f"v{i}", f"v{max(i - 1, 0)}"], f"v{i + 1}") for i, op in enumerate(steps)]
    return _save(made, [64], f"v{nodes}")


def _branches(nodes: int, op: str, **attributes: int) -> Command:
    made = [_node("Mul", ["v0", f"w{i}"], f"branch{i}") for i in range(nodes)]
    made.append(_node(op, [f"branch{i}" for i in range(nodes)], "y", **attributes))
    return _save(made, [64], "y", **{f"w{i}": _random(64) for i in range(nodes)})


def joined_branches(nodes: int) -> Command:
    return _branches(nodes, "Concat", axis=0)


def summed_branches(nodes: int) -> Command:
    return _branches(nodes, "Sum")


def relay_chain(bindings: int) -> Command:
    lines = [f"%{i + 1} = nn.softmax(%{i} * %x);" for i in range(bindings)]
    body = "\n".join(["%0 = exp(%x);", *lines, f"%{bindings}"])
    Path("model").write_text(f"def @main(%x: Tensor[(4, 16), float32]) {{ {body} }}")
    return COMPILE


def weights(megabytes: int) -> Command:
    made = [_node("MatMul", [f"v{i}", f"w{i}"], f"v{i + 1}") for i in range(megabytes // 4)]
    arrays = {f"w{i}": _random(1024, 1024) for i in range(len(made))}
    return _save(made, [8, 1024], f"v{len(made)}", **arrays)


def imported_records(count: int) -> Command:
    items = [json.loads(line) for line in STORED_EXPORT.read_text().splitlines()]
    record = next(item for item in items if item["type"] == "record")
    items += [record | {"id": 1000 + i, "date": f"{record['date']}{i}"} for i in range(count)]
    Path("records.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
    return ["db", "import", "records.jsonl", "--db", f"{count}.db"]


CASES: dict[str, tuple[Callable[[int], Command], int]] = {
    "Nodes in residual blocks": (residual_blocks, 4000),
    "Nodes in an elementwise chain": (elementwise_chain, 4000),
    "Branches that are concatenated": (joined_branches, 1000),
    "Branches that are summed": (summed_branches, 1000),
    "Relay bindings": (relay_chain, 4000),
    "Megabytes of weights": (weights, 60),
    "Records imported": (imported_records, 20_000),
}


def _cost(command: Command) -> tuple[float, float]:
    """Seconds of CPU, and peak megabytes."""
    # A child's peak starts from its parent's, so a new and small process starts hone.
    script = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "usage = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)"
    )
    seconds, peak = subprocess.check_output(
        [sys.executable, "-c", script, PROGRAM, *command]
    ).split()
    return float(seconds), float(peak) / 1000


def scaling() -> str:
    rows = ["| Count of | Counts | Seconds of CPU | Ratio | Peak MB |", "|---|--:|--:|--:|--:|"]
    for name, (make, count) in CASES.items():
        (few, small), (many, large) = (_cost(make(n)) for n in (count, 10 * count))
        rows.append(
            f"| {name} | {count:,}, {10 * count:,} | {few:.2f}, {many:.2f} | {many / few:.1f} "
            f"| {small:.0f}, {large:.0f} |"
        )
    return "\n".join(rows)
