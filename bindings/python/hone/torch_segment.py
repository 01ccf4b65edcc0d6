"""The part of a graph that one library computes, and that library for the weights of each call."""

import hashlib
import shutil
import threading
import weakref
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import torch

from . import commands, program
from .errors import HoneError
from .model import Model
from .sources import Options, option_flags
from .torch_archive import Program, memory_order, value_of
from .torch_weights import Fingerprints

# A buffer that has changed this often is a cache or the like, and becomes an input.
_MOST_CHANGES = 2


@dataclass
class _Packed:
    """The library with one module's weights, which are known by their places among the inputs."""

    model: Model
    inputs: list[int]
    weights: list[int]
    fingerprints: Fingerprints | None  # None if they are frozen.
    marks: list[int]
    changes: dict[int, int] = field(default_factory=dict)

    def marks_of(self, arguments: Sequence[Any]) -> list[int]:
        weights = [arguments[place] for place in self.weights]
        if self.fingerprints is None:
            return [weight.data_ptr() for weight in weights]
        return self.fingerprints.of(weights, self.model._pool)


class Segment:
    def __init__(
        self,
        inputs: Sequence[Any],
        nodes: Sequence[Any],
        outputs: Sequence[Any],
        weights: Collection[Any],
        options: Mapping[str, Any],
    ) -> None:
        self._program = Program(inputs, nodes, outputs)
        self._names = [node.name for node in inputs]
        self._weights = [place for place, node in enumerate(inputs) if node in weights]
        self._open = [
            place
            for place, node in enumerate(inputs)
            if any(isinstance(s, torch.SymInt) for s in getattr(value_of(node), "shape", ()))
        ]
        self._results = []
        for tensor in map(value_of, outputs):
            order = memory_order(tensor)
            back = None if order == sorted(order) else [order.index(a) for a in sorted(order)]
            self._results.append((back, tensor.dtype == torch.bfloat16))
        self._settings = dict(options)
        self._is_frozen = self._settings.pop("freezing")
        self._budget = self._settings.pop("tune")
        self._cache = self._settings.pop("cache")
        self._by_module: dict[tuple[int, ...], _Packed] = {}
        self._packing = threading.Lock()

    @cached_property
    def _own_cache(self) -> str:
        folder = mkdtemp(prefix="hone-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder

    def prepare(self, arguments: Sequence[Any]) -> _Packed:
        """Modules of one class share a graph, and each has a library for as long as it lives."""
        key = tuple([id(arguments[place]) for place in self._weights])
        packed = self._by_module.get(key)
        if packed is not None and packed.marks_of(arguments) == packed.marks:
            return packed
        with self._packing:
            packed = self._by_module.get(key)
            if packed is None or packed.marks_of(arguments) != packed.marks:
                if packed is None:
                    for place in self._weights:
                        weakref.finalize(arguments[place], self._by_module.pop, key, None)
                packed = self._by_module[key] = self._pack(arguments, packed)
            return packed

    def run(self, packed: _Packed, arguments: Sequence[Any]) -> list[Any]:
        arrays = packed.model(*[arguments[place] for place in packed.inputs])
        tensors = []
        for array, (back, is_bfloat16) in zip(
            arrays if len(self._results) > 1 else [arrays], self._results, strict=True
        ):
            # Later code may count on eager mode's order in memory.
            tensor = torch.from_numpy(array if back is None else array.transpose(back))
            tensor = tensor if array.size else tensor.new_empty(tensor.shape)
            tensors.append(tensor.bfloat16() if is_bfloat16 else tensor)
        return tensors

    def _pack(self, arguments: Sequence[Any], old: _Packed | None) -> _Packed:
        changes = {}
        if old is not None:
            changes = old.changes
            for place, was, now in zip(
                old.weights, old.marks, old.marks_of(arguments), strict=True
            ):
                if was != now and not isinstance(arguments[place], torch.nn.Parameter):
                    changes[place] = changes.get(place, 0) + 1
        places = [place for place in self._weights if changes.get(place, 0) <= _MOST_CHANGES]
        weights = {self._names[place]: arguments[place] for place in places}
        if not self._by_module and self._open and "typical_shapes" not in self._settings:
            shapes = {self._names[place]: arguments[place].shape for place in self._open}
            self._settings["typical_shapes"] = shapes
        model = self._compile(weights, may_cache=places == self._weights)
        inputs = [self._names.index(port.name) for port in model.inputs]
        fingerprints = None if self._is_frozen else Fingerprints(list(weights.values()))
        packed = _Packed(model, inputs, places, fingerprints, [], changes)
        packed.marks = packed.marks_of(arguments)
        return packed

    def _compile(self, weights: Mapping[str, Any], may_cache: bool) -> Model:
        cache = self._cache if self._cache and may_cache else self._own_cache
        with TemporaryDirectory(prefix="hone-") as folder:
            path = Path(folder, "graph.pt2")
            self._program.save(path, weights)
            words = option_flags(self._settings, Options) + program.flags(
                cache=True,
                cache_folder=None if cache is True else cache,
                family=hashlib.sha256(self._program.text(weights).encode()).hexdigest(),
                repack_to=Path(folder, "model.so"),
            )

            def build(*more: str) -> Model:
                report = program.run(["compile", *words, *more, "--", str(path)])
                return Model(report["output"], report=report)

            budget, self._budget = self._budget, None
            if budget:
                if database := self._settings.get("db"):
                    Path(database).open("a").close()  # An empty file is an empty database.
                try:
                    return build("--strict")
                except HoneError:
                    commands.tune(path, time=budget, missing=True, **self._settings)
            return build()
