"""`torch.compile(model, backend="hone")`, for inference."""

import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from .errors import ArgumentError, HoneError, HoneWarning
from .torch_graph import CompiledGraph, Signature
from .torch_weights import WeightSnapshot

_OPTIONS = {"cache", "db", "fallback", "freezing", "precision", "target", "threads", "tune"}

# Weights that change more often than this are no constants.
_MOST_COMPILES = 32

_Graph = Callable[..., Sequence[Any]]


@dataclass
class _Variant:
    """The graph with one set of weights."""

    weights: list[Any]  # Held so that no other tensor can take their addresses.
    snapshot: WeightSnapshot | None = None  # None if they are frozen.
    compiled: CompiledGraph | None = None
    by_shapes: dict[object, _Graph] = field(default_factory=dict)

    def serves(self, weights: list[Any]) -> bool:
        return self.snapshot is None or self.snapshot.matches(weights)


class _Dispatcher:
    """Compiles on the first call, when the weights are known, and again if they change."""

    def __init__(self, graph: Any, examples: Sequence[Any], options: Mapping[str, Any]) -> None:
        self._eager: _Graph = graph.forward
        self._signature = Signature(graph, examples)
        self._options = {"threads": torch.get_num_threads(), "cache": True, **options}
        self._may_fall_back = self._options.pop("fallback", True)
        self._is_frozen = self._options.pop("freezing", False)
        self._graph = graph
        self._variants: dict[object, _Variant] = {}
        self._compiles = 0
        self._refused = False
        self._compiling = threading.Lock()

    def __call__(self, *arguments: Any) -> Sequence[Any]:
        if self._refused:
            return self._eager(*arguments)
        signature = self._signature
        weights = [arguments[index] for index in signature.weights]
        if signature.has_own_weights:
            weights += [*self._graph.parameters(), *self._graph.buffers()]
        key = (*[w.data_ptr() for w in weights], *[arguments[i] for i in signature.constants])
        shapes = tuple([arguments[index].shape for index in signature.inputs])
        variant = self._variants.get(key)
        if variant is None or not variant.serves(weights):
            variant = _Variant([weight.detach() for weight in weights])
        elif graph := variant.by_shapes.get(shapes):
            return graph(*arguments)
        with self._compiling:
            graph = variant.by_shapes[shapes] = self._prepare(variant, arguments)
            if not self._refused:
                self._variants[key] = variant
        return graph(*arguments)

    def _prepare(self, variant: _Variant, arguments: Sequence[Any]) -> _Graph:
        try:
            if variant.compiled is None:
                self._compiles += 1
                if self._compiles > _MOST_COMPILES:
                    raise HoneError(f"its weights or numbers changed {_MOST_COMPILES} times")
                variant.compiled = CompiledGraph(self._signature, arguments, self._options)
                if not self._is_frozen:
                    variant.snapshot = WeightSnapshot(variant.weights)
            return variant.compiled.checked_at(arguments)
        except HoneError as error:
            if not self._may_fall_back or isinstance(error, ArgumentError):
                raise
            if variant.compiled is None:
                self._refused = True
                self._variants.clear()
            warnings.warn(f"hone leaves a graph to eager mode: {error}", HoneWarning, stacklevel=2)
            return self._eager


def backend(
    graph: Any, examples: Sequence[Any], options: Mapping[str, Any] | None = None
) -> _Graph:
    """`options` may hold hone.compile's `cache`, `db`, `precision`, `target` and `threads`, and:

    tune: how long to tune a graph that lacks records, such as "1m".
    freezing: True takes the weights as constants, and spares each call from comparing them.
    fallback: False raises HoneError for a graph that would otherwise run eagerly.
    """
    if unknown := set(options or ()) - _OPTIONS:
        raise ArgumentError(f"no option {min(unknown)!r}; hone has {', '.join(sorted(_OPTIONS))}")
    return _Dispatcher(graph, examples, options or {}).__call__
