"""One of TorchDynamo's graphs, through ONNX, to a compiled model that is checked against it."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from . import commands
from .errors import ArgumentError, HoneError
from .model import Model
from .torch_indices import RefusingNegativeIndices, with_given_index

_OPSET = 17


def _input_name(index: int) -> str:
    return f"argument{index}"


def _is_weight(value: Any) -> bool:
    # Dynamo marks a module's buffers as inputs that stay in place.
    return isinstance(value, torch.nn.Parameter) or hasattr(value, "_dynamo_static_input_type")


class Signature:
    """Sorts a graph's arguments, among which Dynamo puts the weights and the sizes that vary."""

    def __init__(self, graph: Any, examples: Sequence[Any]) -> None:
        self.graph = graph
        tensors = [i for i, value in enumerate(examples) if isinstance(value, torch.Tensor)]
        self.weights = [i for i in tensors if _is_weight(examples[i])]
        # Dynamo can be told to leave modules whole, and then their weights are no arguments.
        self.has_own_weights = bool([*graph.parameters(), *graph.buffers()])
        self.inputs = [i for i in tensors if not _is_weight(examples[i])]

        nodes = [node for node in graph.graph.nodes if node.op == "placeholder"]
        traced = [node.meta.get("example_value") for node in nodes]
        self.open_axes: dict[int, dict[int, str]] = {}
        places: dict[str, tuple[int, int]] = {}
        for index in self.inputs:
            for axis, size in enumerate(getattr(traced[index], "shape", ())):
                if isinstance(size, torch.SymInt) and not size.node.expr.is_number:
                    self.open_axes.setdefault(index, {})[axis] = str(size)
                    places.setdefault(str(size), (index, axis))
        numbers = [i for i in range(len(examples)) if i not in set(tensors)]
        # An argument that is a size of an input: which input, and which axis.
        self.sizes = {i: places[str(traced[i])] for i in numbers if str(traced[i]) in places}
        self.constants = [i for i in numbers if i not in self.sizes]


class _Frozen(torch.nn.Module):
    """The graph as a module of its inputs alone."""

    def __init__(self, signature: Signature, arguments: Sequence[Any]) -> None:
        super().__init__()
        self._signature = signature
        self._arguments = arguments
        for index in signature.weights:
            self.register_buffer(f"weight{index}", arguments[index])

    def forward(self, *inputs: Any) -> Any:
        signature = self._signature
        arguments = dict(enumerate(self._arguments))
        arguments |= zip(signature.inputs, inputs, strict=True)
        arguments |= {index: getattr(self, f"weight{index}") for index in signature.weights}
        arguments |= {i: arguments[at].shape[axis] for i, (at, axis) in signature.sizes.items()}
        with RefusingNegativeIndices():
            return tuple(signature.graph.forward(*arguments.values()))


def _copies(arguments: Sequence[Any]) -> list[Any]:
    return [a.detach().clone() if isinstance(a, torch.Tensor) else a for a in arguments]


def _count_pure_outputs(graph: Any, arguments: Sequence[Any]) -> int:
    """Runs the graph once, and refuses it if it does more than compute tensors from tensors."""
    tensors = [value for value in arguments if isinstance(value, torch.Tensor)]
    versions = [tensor._version for tensor in tensors]
    with torch.random.fork_rng(devices=[]):
        generator = torch.get_rng_state()
        outputs = graph.forward(*arguments)
        if not torch.equal(generator, torch.get_rng_state()):
            raise HoneError("it draws random numbers; is the module in eval() mode?")
    if versions != [tensor._version for tensor in tensors]:
        raise HoneError("it changes an input or a buffer in place; is the module in eval() mode?")
    if not outputs or not all(isinstance(output, torch.Tensor) for output in outputs):
        raise HoneError("it returns something other than tensors")
    storages = {tensor.untyped_storage().data_ptr() for tensor in tensors if tensor.numel()}
    if any(output.untyped_storage().data_ptr() in storages for output in outputs):
        raise HoneError("it returns a view of an input")
    return len(outputs)


def _export(signature: Signature, arguments: Sequence[Any], outputs: int, path: Path) -> None:
    try:
        with warnings.catch_warnings():
            # The tracer warns of sizes that it may have fixed. Each shape is checked for that.
            warnings.simplefilter("ignore")
            torch.onnx.export(
                _Frozen(signature, arguments),
                tuple(arguments[index] for index in signature.inputs),
                str(path),
                input_names=[_input_name(index) for index in signature.inputs],
                output_names=[f"result{index}" for index in range(outputs)],
                dynamic_axes={_input_name(i): axes for i, axes in signature.open_axes.items()},
                opset_version=_OPSET,
                dynamo=False,
            )
    except Exception as cause:  # The exporter fails in many ways.
        first_line = str(cause).strip().partition("\n")[0]
        raise HoneError(f"PyTorch cannot write it as ONNX: {first_line}") from cause


def _compile(path: Path, shapes: Mapping[str, Sequence[int]], options: Mapping[str, Any]) -> Model:
    settings = {key: value for key, value in options.items() if key not in ("cache", "tune")}
    if shapes:
        import onnx

        # The exporter drops the inputs that nothing reads.
        kept = {value.name for value in onnx.load(path, load_external_data=False).graph.input}
        settings["typical_shapes"] = {name: shapes[name] for name in kept & shapes.keys()}
    if budget := options.get("tune"):
        if database := settings.get("db"):
            Path(database).open("a").close()  # An empty file is an empty database.
        try:
            return commands.compile(path, cache=options["cache"], strict=True, **settings)
        except HoneError:
            commands.tune(path, time=budget, missing=True, **settings)
    return commands.compile(path, cache=options["cache"], **settings)


def _difference(actual: Any, expected: Any, tolerance: float) -> str | None:
    if actual.shape != expected.shape:
        return f"has shape {list(actual.shape)}, not {list(expected.shape)}"
    if not expected.is_floating_point():
        return None if torch.equal(actual, expected) else "has other elements"
    tolerance = max(tolerance, 8 * torch.finfo(expected.dtype).eps)
    actual, expected = actual.double(), expected.double()
    finite = expected.isfinite()
    if not torch.allclose(actual[~finite], expected[~finite], equal_nan=True):
        return "has NaN or infinity in other places"
    error, norm = float((actual - expected)[finite].norm()), float(expected[finite].norm())
    is_close = error <= tolerance * norm + 1e-6 * math.sqrt(expected.numel())
    return None if is_close else f"differs by {error:.3g}, in a norm of {norm:.3g}"


class CompiledGraph:
    """The graph with the weights among `arguments` as constants."""

    def __init__(
        self, signature: Signature, arguments: Sequence[Any], options: Mapping[str, Any]
    ) -> None:
        tensors = [value for value in arguments if isinstance(value, torch.Tensor)]
        if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
            raise HoneError("it needs gradients; call it under torch.no_grad() or inference_mode()")
        if any(not t.is_cpu or t.layout != torch.strided for t in tensors):
            raise HoneError("it has tensors that are sparse, or not on the CPU")
        with (
            TemporaryDirectory(prefix="hone-") as folder,
            torch.inference_mode(False),
            torch.no_grad(),
        ):
            copies = _copies(arguments)
            path = Path(folder, "graph.onnx")
            _export(signature, copies, _count_pure_outputs(signature.graph, copies), path)
            shapes = {_input_name(index): arguments[index].shape for index in signature.open_axes}
            self._model = _compile(path, shapes, options)
        self._graph = signature.graph
        self._tolerance = 1e-3 if options.get("precision", "float32") == "float32" else 5e-2
        places = {_input_name(index): index for index in signature.inputs}
        self._places = [places[tensor.name] for tensor in self._model.inputs]

    def checked_at(self, arguments: Sequence[Any]) -> Callable[..., list[Any]]:
        """Gives a function for arguments of these shapes, if it agrees with eager mode on them."""
        expected = self._graph.forward(*arguments)
        model, places = self._model, self._places
        # Later code may count on eager mode's order in memory.
        layouts = [
            None
            if output.is_contiguous() and output.dtype != torch.bfloat16
            else torch.empty_like(output, device="meta")
            for output in expected
        ]

        def call(*arguments: Any) -> list[Any]:
            try:
                results = model(*[arguments[place] for place in places])
            except ArgumentError as error:
                raise with_given_index(error) from None
            tensors = map(torch.from_numpy, results if len(layouts) > 1 else [results])
            return [
                tensor if like is None else torch.empty_like(like, device="cpu").copy_(tensor)
                for tensor, like in zip(tensors, layouts, strict=True)
            ]

        try:
            outputs = call(*arguments)
        except (HoneError, RuntimeError, ValueError) as cause:
            raise HoneError(f"its export does not take these inputs: {cause}") from cause
        for index, (actual, wanted) in enumerate(zip(outputs, expected, strict=True)):
            problem = f"has type {actual.dtype}" if actual.dtype != wanted.dtype else None
            if problem := problem or _difference(actual, wanted, self._tolerance):
                raise HoneError(f"beside eager mode's, its output {index} {problem}")
        return call
