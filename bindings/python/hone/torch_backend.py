"""`torch.compile(model, backend="hone")`, for inference."""

import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd

from .errors import ArgumentError, HoneError, HoneWarning
from .torch_archive import value_of
from .torch_partition import extracted, is_overwritten, left_to_pytorch, partition
from .torch_segment import Segment

_OPTIONS = {"cache", "db", "fallback", "freezing", "precision", "target", "threads", "tune"}

_Graph = Callable[..., Sequence[Any]]


def _is_weight(node: Any, value: Any) -> bool:
    # Dynamo marks a module's buffers as inputs that stay in place.
    stays = isinstance(value, torch.nn.Parameter) or hasattr(value, "_dynamo_static_input_type")
    is_fixed = stays and all(isinstance(size, int) for size in value_of(node).shape)
    return is_fixed and not is_overwritten(node)


class _Compiler:
    def __init__(self, options: Mapping[str, Any]) -> None:
        defaults = {"threads": torch.get_num_threads(), "cache": True, "freezing": False}
        self._options = {**defaults, "tune": None, **options}
        self._may_fall_back = self._options.pop("fallback", True)

    def for_inference(self, module: Any, _examples: Sequence[Any]) -> Any:
        return _on_first_call(lambda arguments: self._compile(module, arguments))

    def for_training(self, module: Any, _examples: Sequence[Any]) -> Any:
        def refuse(_arguments: Sequence[Any]) -> Any:
            self._leave("it needs gradients; call it under torch.no_grad() or inference_mode()")
            return module.forward

        return _on_first_call(refuse)

    def _leave(self, reason: str) -> None:
        if not self._may_fall_back:
            raise HoneError(f"hone cannot run all of a graph: {reason}")
        warnings.warn(f"hone leaves work to eager mode: {reason}", HoneWarning, stacklevel=2)

    def _compile(self, module: Any, arguments: Sequence[Any]) -> Any:
        graph = module.graph
        # Tracing has already checked these.
        checks = torch.ops.aten._assert_tensor_metadata.default
        for node in graph.find_nodes(op="call_function", target=checks):
            graph.erase_node(node)
        given = zip(graph.find_nodes(op="placeholder"), arguments, strict=True)
        weights = {node for node, value in given if _is_weight(node, value)}
        weights.update(graph.find_nodes(op="get_attr"))
        left, reasons = left_to_pytorch(graph)
        if reasons:
            self._leave("; ".join(reasons))

        def make_segment(inputs: list[Any], nodes: list[Any], outputs: list[Any]) -> _Graph:
            segment = Segment(inputs, nodes, outputs, weights, self._options)
            eager: _Graph | None = None

            def run_segment(*arguments: Any) -> Sequence[Any]:
                nonlocal eager
                if eager is None:
                    try:
                        packed = segment.prepare(arguments)
                    except ArgumentError:
                        raise
                    except HoneError as error:
                        self._leave(str(error))
                        eager = extracted(inputs, nodes, outputs)
                    else:
                        return segment.run(packed, arguments)
                return eager(*arguments)

            return run_segment

        return partition(module, left, make_segment).forward


def _on_first_call(make: Callable[[Sequence[Any]], _Graph]) -> Any:
    """Only then are the weights known, and Dynamo does not wrap an error in one of its own."""
    made: list[_Graph] = []
    making = threading.Lock()

    def call(*arguments: Any) -> Sequence[Any]:
        if not made:
            with making:
                if not made:
                    made.append(make(arguments))
        return made[0](*arguments)

    return make_boxed_func(call)


def backend(
    graph: Any, examples: Sequence[Any], options: Mapping[str, Any] | None = None
) -> _Graph:
    """`options` may hold hone.compile's `cache`, `db`, `precision`, `target` and `threads`, and:

    tune: how long to tune a graph that lacks records, such as "1m".
    freezing: True takes the weights as constants, and spares each call from reading them twice.
    fallback: False raises HoneError for a graph that PyTorch would have to run a part of.
    """
    if unknown := set(options or ()) - _OPTIONS:
        raise ArgumentError(f"no option {min(unknown)!r}; hone has {', '.join(sorted(_OPTIONS))}")
    compiler = _Compiler(options or {})
    compiled: _Graph = aot_autograd(
        inference_compiler=compiler.for_inference,
        fw_compiler=compiler.for_training,
        bw_compiler=lambda module, _examples: make_boxed_func(module.forward),
        keep_inference_input_mutations=True,
    )(graph, examples)
    return compiled
