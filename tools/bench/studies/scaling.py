"""How costs grow

`hone compile`, `hone run` or `hone db import` runs once at each size.
"""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from tools.bench.bench import ROOT, Bench
from tools.bench.probes import cost, noise, save_model
from tools.bench.tables import table

STORED_EXPORT = ROOT / "tests/stored/0.1.0/records.jsonl"
Command = list[str]


def _compile(model: str) -> Command:
    Path("empty.db").touch()
    return ["compile", model, "--db", "empty.db", "-o", "model.so"]


def _save(nodes: Sequence[onnx.NodeProto], shape: list[int], **weights: np.ndarray) -> Command:
    return _compile(str(save_model(Path("model.onnx"), nodes, shape, **weights)))


def _node(op: str, inputs: list[str], output: str, **attributes: Any) -> onnx.NodeProto:
    return onnx.helper.make_node(op, inputs, [output], **attributes)


def residual_blocks(nodes: int) -> Command:
    blocks, made = nodes // 4, []
    for i in range(blocks):
        made += [
            _node("MatMul", [f"v{i}", f"w{i}"], f"product{i}"),
            _node("Relu", [f"product{i}"], f"positive{i}"),
            _node("Add", [f"positive{i}", f"v{i}"], f"sum{i}"),
            _node("Softmax", [f"sum{i}"], f"v{i + 1}"),
        ]
    return _save(made, [4, 16], **{f"w{i}": noise(16, 16) for i in range(blocks)})


def elementwise_chain(nodes: int) -> Command:
    steps = [("Mul", "Sub", "Max")[i % 3] for i in range(nodes)]
    made = [_node(op, [f"v{i}", f"v{max(i - 1, 0)}"], f"v{i + 1}") for i, op in enumerate(steps)]
    return _save(made, [64])


def _branches(nodes: int, op: str, **attributes: int) -> Command:
    made = [_node("Mul", ["v0", f"w{i}"], f"branch{i}") for i in range(nodes)]
    made.append(_node(op, [f"branch{i}" for i in range(nodes)], "y", **attributes))
    return _save(made, [64], **{f"w{i}": noise(64) for i in range(nodes)})


def joined_branches(nodes: int) -> Command:
    return _branches(nodes, "Concat", axis=0)


def summed_branches(nodes: int) -> Command:
    return _branches(nodes, "Sum")


def relay_chain(bindings: int) -> Command:
    lines = [f"%{i + 1} = nn.softmax(%{i} * %x);" for i in range(bindings)]
    body = "\n".join(["%0 = exp(%x);", *lines, f"%{bindings}"])
    Path("model.relay").write_text(f"def @main(%x: Tensor[(4, 16), float32]) {{ {body} }}")
    return _compile("model.relay")


def list_elements(length: int) -> Command:
    Path("list.relay").write_text("""
        def @down(%n: int, %list: List[int]) -> List[int] {
          if (%n == 0) { %list } else { @down(%n - 1, Cons(%n, %list)) }
        }
        def @main(%n: int) { @length(@map(fn (%x: int) { %x + 1 }, @down(%n, Nil))) }""")
    np.savez("list.npz", n=np.int32(length))
    return ["run", "list.relay", "-i", "list.npz"]


def weights(megabytes: int) -> Command:
    made = [_node("MatMul", [f"v{i}", f"w{i}"], f"v{i + 1}") for i in range(megabytes // 4)]
    arrays = {f"w{i}": noise(1024, 1024) for i in range(len(made))}
    return _save(made, [8, 1024], **arrays)


def imported_records(count: int) -> Command:
    items = [json.loads(line) for line in STORED_EXPORT.read_text().splitlines()]
    record = next(item for item in items if item["type"] == "record")
    items += [record | {"id": 1000 + i, "date": f"{record['date']}{i}"} for i in range(count)]
    Path("records.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
    Path(f"{count}.db").unlink(missing_ok=True)
    return ["db", "import", "records.jsonl", "--db", f"{count}.db"]


CASES: dict[str, tuple[Callable[[int], Command], int]] = {
    "Nodes in residual blocks": (residual_blocks, 4000),
    "Nodes in an elementwise chain": (elementwise_chain, 4000),
    "Branches that are concatenated": (joined_branches, 1000),
    "Branches that are summed": (summed_branches, 1000),
    "Relay bindings": (relay_chain, 4000),
    "Elements of a list": (list_elements, 100_000),
    "Megabytes of weights": (weights, 60),
    "Records imported": (imported_records, 20_000),
}


def run(bench: Bench) -> str:
    rows = []
    for name, (make, count) in CASES.items():
        (_, few, _), (_, many, peak) = (cost(bench, *make(n)) for n in (count, 10 * count))
        figures = {"Seconds of CPU": many, "Over a tenth's": many / few, "Peak MB": peak}
        rows.append({"Count of": name, "Count": 10 * count, **figures})
    return table(rows)
