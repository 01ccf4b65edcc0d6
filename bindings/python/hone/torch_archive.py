"""Writes part of an ATen graph as a .pt2 archive, with only the fields that hone reads.

torch.export.save takes nothing less than a whole ExportedProgram, and pickles its example inputs.
"""

import json
import math
import operator
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

_STRIDED = 7
# The numbers of torch/_export/serde/schema.py.
_CODES: dict[Any, int] = {
    **{torch.uint8: 1, torch.int8: 2, torch.int16: 3, torch.int32: 4, torch.int64: 5},
    **{torch.float16: 6, torch.float32: 7, torch.float64: 8, torch.bfloat16: 13},
    **{torch.complex64: 10, torch.complex128: 11, torch.bool: 12},
    **{torch.uint16: 28, torch.uint32: 34, torch.uint64: 35},
    **{torch.contiguous_format: 1, torch.channels_last: 2, torch.channels_last_3d: 3},
    **{torch.preserve_format: 4, torch.strided: _STRIDED},
}

Json = dict[str, Any]


def value_of(node: Any) -> Any:
    """What tracing found it to be: a tensor without data, a number, a list of those or None."""
    return node.meta.get("val")


def items_of(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def is_dense_on_cpu(tensor: Any) -> bool:
    return tensor.device.type == "cpu" and tensor.layout == torch.strided and tensor.dtype in _CODES


def example_of(size: Any) -> int | None:
    """The size when the graph was traced, unless it depends on data. This adds no guard."""
    return size if isinstance(size, int) else size.node.hint


def memory_order(tensor: Any) -> list[int]:
    """Its axes from the outermost."""
    strides = [example_of(stride) for stride in tensor.stride()]
    sizes = [example_of(size) for size in tensor.shape]
    long_axes = [axis for axis, size in enumerate(sizes) if size != 1]
    if None in strides:
        return list(range(tensor.dim()))
    ordered = iter(sorted(long_axes, key=lambda axis: -(strides[axis] or 0)))
    return [next(ordered) if axis in long_axes else axis for axis in range(tensor.dim())]


def _name(node: Any) -> str:
    if node.target is operator.getitem and isinstance(value_of(node.args[0]), (list, tuple)):
        return f"{_name(node.args[0])}.{node.args[1]}"
    return str(node.name)


def _argument(value: Any) -> Json:
    match value:
        case None:
            return {"as_none": True}
        case torch.fx.Node() if isinstance(value_of(value), (list, tuple)):
            count = len(value_of(value))
            return {"as_tensors": [{"name": f"{value.name}.{i}"} for i in range(count)]}
        case torch.fx.Node():
            return {"as_name": _name(value)}
        case bool():
            return {"as_bool": value}
        case int() if -(2**63) <= value < 2**63:
            return {"as_int": value}
        case float():
            return {"as_float": value if math.isfinite(value) else json.dumps(value)}
        case str():
            return {"as_string": value}
        case list() | tuple():
            return {"as_optional_tensors": [_argument(item) for item in value]}
        case torch.device():
            return {"as_device": {"type": value.type}}
        case torch.dtype() | torch.memory_format() | torch.layout() if value in _CODES:
            return {"as_int": _CODES[value]}
    return {f"as_{type(value).__name__}_object": None}  # hone refuses the node.


class Program:
    """`nodes` read only each other and `inputs`. Outputs have their axes in memory order."""

    def __init__(self, inputs: Sequence[Any], nodes: Iterable[Any], outputs: Sequence[Any]) -> None:
        self._inputs = inputs
        self._symbols: dict[str, str] = {}
        self._layouts: dict[str, Json] = {}
        self._integers: dict[str, Json] = {}
        self._nodes: list[Json] = []
        # An integer that is the size of an input is read from there, so hone knows them as one.
        axes = {
            str(size): (node, axis)
            for node in inputs
            for axis, size in enumerate(getattr(value_of(node), "shape", ()))
            if isinstance(size, torch.SymInt)
        }
        self._ports = []
        for node in inputs:
            self._declare(node.name, value_of(node))
            if isinstance(value_of(node), torch.SymInt) and str(value_of(node)) in axes:
                tensor, axis = axes[str(value_of(node))]
                arguments = {"self": {"as_name": tensor.name}, "dim": _argument(axis)}
                self._add("torch.ops.aten.sym_size.int", node.name, arguments, [node.name])
            else:
                self._ports.append(node)
            if _name(node) != node.name:
                self._declare(_name(node), value_of(node))
                arguments = {"self": {"as_name": node.name}}
                self._add("torch.ops.aten.alias.default", node.name, arguments, [_name(node)])
        for node in nodes:
            if _name(node) == node.name:
                self._add_call(node)
        self._outputs = [self._add_output(node) for node in outputs]

    def _extent(self, size: Any) -> Json:
        if isinstance(size, int) or size.node.expr.is_number:
            return {"as_int": int(size)}
        symbol = self._symbols.setdefault(str(size), f"Symbol('s{len(self._symbols)}')")
        return {"as_expr": {"expr_str": symbol, "hint": {"as_int": example_of(size)}}}

    def _layout(self, tensor: Any) -> Json:
        return {
            "dtype": _CODES[tensor.dtype],
            "layout": _STRIDED,
            "sizes": [self._extent(size) for size in tensor.shape],
            "strides": [self._extent(stride) for stride in tensor.stride()],
            "storage_offset": self._extent(tensor.storage_offset()),
        }

    def _declare(self, name: str, value: Any) -> None:
        if isinstance(value, torch.Tensor):
            self._layouts[name] = self._layout(value)
        elif isinstance(value, (int, torch.SymInt)):
            self._integers[name] = self._extent(value)

    def _add(
        self, target: str, name: str, arguments: Mapping[str, Json], results: Sequence[str | None]
    ) -> None:
        self._nodes.append(
            {
                "target": target,
                "name": name,
                "inputs": [{"name": key, "arg": value} for key, value in arguments.items()],
                "outputs": [{"as_name": r} if r else _argument(None) for r in results],
            }
        )

    def _add_call(self, node: Any) -> None:
        if isinstance(node.target, torch._ops.OpOverload):
            target = f"torch.ops.{node.target}"
            names = [parameter.name for parameter in node.target._schema.arguments]
        else:
            target = f"{node.target.__module__}.{node.target.__name__}"
            names = [str(place) for place in range(len(node.args))]
        if node.target is torch.ops.prims.convert_element_type.default:  # Of a Python float.
            target, names = "torch.ops.aten._to_copy.default", ["self", "dtype"]
        arguments = dict(zip(names, node.args, strict=False)) | node.kwargs
        results = []
        for place, item in enumerate(items_of(value_of(node))):
            name = node.name if item is value_of(node) else f"{node.name}.{place}"
            self._declare(name, item)
            results.append(None if item is None else name)
        self._add(target, node.name, {k: _argument(v) for k, v in arguments.items()}, results)

    def _add_output(self, node: Any) -> Json:
        order, layout = memory_order(value_of(node)), self._layouts[_name(node)]
        name = f"{node.name}.arranged"
        self._layouts[name] = layout | {
            key: [layout[key][axis] for axis in order] for key in ("sizes", "strides")
        }
        arguments = {"self": _argument(node), "dims": _argument(order)}
        self._add("torch.ops.aten.permute.default", node.name, arguments, [name])
        return {"as_name": name}

    def text(self, weights: Iterable[str]) -> str:
        """The graph, in which the inputs of these names are constants."""
        roles = {name: {"buffer": {"buffer_name": name}} for name in weights}
        graph = {
            "inputs": [{"as_name": node.name} for node in self._ports],
            "nodes": self._nodes,
            "outputs": self._outputs,
            "tensor_values": self._layouts,
            "sym_int_values": self._integers,
        }
        signature = {
            "input_specs": [roles.get(node.name, {"user_input": {}}) for node in self._ports],
            "output_specs": [{"user_output": {}} for _ in self._outputs],
        }
        module = {"graph": graph, "signature": signature, "module_call_graph": []}
        version = {"major": 8}
        return json.dumps(
            {"graph_module": module, "range_constraints": {}, "schema_version": version}
        )

    def save(self, path: Path, weights: Mapping[str, Any]) -> None:
        """The same weights give the same bytes, by which the cache knows a model."""
        with zipfile.ZipFile(path, "w") as archive:

            def add(name: str, content: Any) -> None:
                archive.writestr(zipfile.ZipInfo(f"graph/{name}"), content)

            add("archive_format", "pt2")
            add("archive_version", "0")
            add("byteorder", "little")
            add("models/model.json", self.text(weights))
            stored = {}
            for name, weight in weights.items():
                dense = torch.empty(weight.shape, dtype=weight.dtype).copy_(weight.detach())
                add(f"data/weights/{name}", memoryview(dense.view(-1).view(torch.uint8).numpy()))
                layout = self._layout(dense)
                stored[name] = {"path_name": name, "use_pickle": False, "tensor_meta": layout}
            add("data/weights/model_weights_config.json", json.dumps({"config": stored}))
            add("data/constants/model_constants_config.json", json.dumps({"config": {}}))
