"""A compiled model's weights and contexts, and one run in one of them."""

import ctypes
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any

import numpy as np

from . import tensors
from .direct_call import direct_call
from .errors import ArgumentError
from .runtime import (
    ANY_SIZE,
    ERROR_BYTES,
    Api,
    Description,
    LibraryFile,
    Tensor,
    failure,
    release_with,
)


@dataclass(frozen=True)
class TensorInfo:
    """An input or output. A size that may vary is its name, or "?"."""

    name: str
    dtype: str
    shape: tuple[int | str, ...]


class _Port:
    """What a call needs to know of an input or output, worked out once."""

    def __init__(self, description: Description) -> None:
        tensor = description.tensor
        self.name: bytes = description.name
        self.sizes = tuple(tensor.shape[: tensor.ndim])
        self.is_open = ANY_SIZE in self.sizes
        shape = [
            size if size != ANY_SIZE else os.fsdecode(description.size_names[axis]) or "?"
            for axis, size in enumerate(self.sizes)
        ]
        name = self.name.decode(errors="surrogateescape")
        self.info = TensorInfo(name, tensors.type_name(tensor), tuple(shape))
        self.is_bfloat16 = self.info.dtype == "bfloat16"
        self.storage = np.dtype("uint16" if self.is_bfloat16 else self.info.dtype)
        # Older NumPy exports no booleans.
        self.is_exported = not self.is_bfloat16 and self.info.dtype != "bool"


class Context:
    def __init__(self) -> None:
        self.handle: int | None = None
        self.error = ctypes.create_string_buffer(ERROR_BYTES)
        self.error_address = ctypes.addressof(self.error)


def _release(api: Api, model: Any, pool: Any, contexts: list[Context]) -> None:
    for context in contexts:
        api.context_release(context.handle)
        context.handle = None
    api.pool_release(pool)
    api.model_release(model)


class Loaded:
    """The weights, the threads, and a context for each caller that there has been at once."""

    def __init__(self, file: LibraryFile, threads: int | None) -> None:
        self.api = api = Api(file)
        self.inputs = [_Port(p[0]) for p in takewhile(bool, map(api.input_info, count()))]
        self.optional_inputs = [
            _Port(p[0]) for p in takewhile(bool, map(api.optional_input_info, count()))
        ]
        self.outputs = [_Port(p[0]) for p in takewhile(bool, map(api.output_info, count()))]
        self.state = tuple(map(os.fsdecode, takewhile(bool, map(api.state_name, count()))))
        self._model = ctypes.c_void_p()
        self.pool = ctypes.c_void_p()
        self._contexts: list[Context] = []
        self._idle: list[Context] = []
        release_with(self, _release, api, self._model, self.pool, self._contexts)
        error = ctypes.create_string_buffer(ERROR_BYTES)
        if status := api.model_load(ctypes.byref(self._model), error) or api.pool_create(
            threads or 0, 0, ctypes.byref(self.pool), error
        ):
            raise failure(status, error)
        self.threads: int = api.pool_threads(self.pool)
        is_plain = not self.state and all(p.is_exported and not p.is_open for p in self.outputs)
        types = {port.name: (port.sizes, port.storage) for port in self.outputs}
        self._direct = direct_call(api, [p.name for p in self.inputs], types) if is_plain else None

    def new_context(self) -> Context:
        context, handle = Context(), ctypes.c_void_p()
        created = ctypes.byref(handle)
        if status := self.api.context_create(self._model, self.pool, created, context.error):
            raise failure(status, context.error)
        context.handle = handle.value
        self._contexts.append(context)
        return context

    def release_context(self, context: Context) -> None:
        # If both are garbage at once, the model may have gone first.
        handle, context.handle = context.handle, None
        self.api.context_release(handle)
        self._contexts.remove(context)

    def call(
        self, first: tuple[object, ...], named: Mapping[str, object], own: Context | None = None
    ) -> Any:
        if self._direct and not named:
            try:
                context = self._idle.pop()
            except IndexError:
                context = self.new_context()
            try:
                outcome = self._direct(context.handle, context.error_address, first)
                if isinstance(outcome, tuple):
                    return outcome[0] if len(outcome) == 1 else outcome
                if outcome:
                    raise failure(outcome, context.error)
            finally:
                self._idle.append(context)
        results = self._run(first, named, None, own)
        return results[0] if len(results) == 1 else tuple(results)

    def run_by_name(
        self,
        inputs: Mapping[str, object],
        outputs: Mapping[str, object] | None,
        own: Context | None = None,
    ) -> dict[str, Any]:
        names = [port.info.name for port in self.outputs]
        if outputs:
            _check_names("output", names, outputs)
        return dict(zip(names, self._run((), inputs, outputs, own), strict=True))

    def _run(
        self,
        first: tuple[object, ...],
        named: Mapping[str, object],
        given: Mapping[str, object] | None,
        own: Context | None,
    ) -> list[Any]:
        optional = [port for port in self.optional_inputs if port.info.name in named]
        ports = self.inputs + optional if optional else self.inputs
        inputs = _arrange(ports, first, named) if named or len(first) != len(ports) else first
        try:
            context = own or self._idle.pop()
        except IndexError:
            context = self.new_context()
        try:
            return self._run_in(context, zip(ports, inputs, strict=True), given)
        finally:
            for port in optional:
                self.api.set_input(context.handle, port.name, None, None)
            if own is None:
                if self.state:
                    self.api.state_cut(context.handle, 0, None)
                self._idle.append(context)

    def _run_in(
        self,
        context: Context,
        inputs: Iterable[tuple[_Port, object]],
        given: Mapping[str, object] | None,
    ) -> list[Any]:
        api, handle, error = self.api, context.handle, context.error_address
        borrowed = []
        for port, value in inputs:
            try:
                address, owner = tensors.borrow(value)
            except (AttributeError, BufferError, RuntimeError, TypeError):
                address, owner = 0, None
            if not address or api.set_input(handle, port.name, address, error):
                owner = self._set_awkward_input(context, port, value, was_refused=bool(address))
            borrowed.append(owner)

        results: list[Any] = []
        unfinished = []
        for port in self.outputs:
            target: int | None = None
            if given and port.info.name in given:
                result = given[port.info.name]
                target, owner = self._borrow_output(port, result)
            elif port.is_open:
                result = None
                unfinished.append(len(results))
            else:
                result = np.empty(port.sizes, port.storage)
                if port.is_exported:
                    target, owner = tensors.borrow(result)
                else:
                    target, owner = tensors.describe(result, port.is_bfloat16)
                    unfinished.append(len(results))
            if status := api.set_output(handle, port.name, target, error):
                raise failure(status, context.error)
            if target:
                borrowed.append(owner)
            results.append(result)

        if status := api.run(handle, error):
            raise failure(status, context.error)
        for index in unfinished:
            results[index] = self._finish(context, self.outputs[index], results[index])
        return results

    def _set_awkward_input(
        self, context: Context, port: _Port, value: object, was_refused: bool
    ) -> object:
        try:
            address, owner = tensors.borrow_or_copy(value, port.info.dtype)
        except (BufferError, OverflowError, RuntimeError, TypeError, ValueError) as cause:
            if was_refused:
                raise ArgumentError(context.error.value.decode(errors="replace")) from None
            raise ArgumentError(f"input '{port.info.name}': {cause}") from cause
        if status := self.api.set_input(context.handle, port.name, address, context.error):
            raise failure(status, context.error)
        return owner

    @staticmethod
    def _borrow_output(port: _Port, value: object) -> tuple[int, object]:
        try:
            if isinstance(value, np.ndarray) and value.flags.carray and value.dtype.isnative:
                return tensors.describe(value)
            return tensors.borrow(value)
        except (AttributeError, BufferError, RuntimeError, TypeError) as cause:
            raise ArgumentError(
                f"output '{port.info.name}' needs a tensor that can be written: {cause}"
            ) from cause

    def _finish(self, context: Context, port: _Port, result: Any) -> Any:
        if port.is_open:
            tensor, buffer = Tensor(), ctypes.c_void_p()
            if status := self.api.take_output(
                context.handle, port.name, ctypes.byref(tensor), ctypes.byref(buffer), context.error
            ):
                raise failure(status, context.error)
            memory = tensors.RuntimeMemory(self.api, buffer.value, tensor, port.storage)
            result = np.asarray(memory)
        return tensors.widen_bfloat16(result) if port.is_bfloat16 else result


def _check_names(role: str, names: list[str], given: Mapping[str, object]) -> None:
    for name in given:
        if name not in names:
            listed = ", ".join(map(repr, names)) or "none"
            raise ArgumentError(f"the model has no {role} {name!r}; it has {listed}")


def _arrange(
    ports: list[_Port], first: tuple[object, ...], named: Mapping[str, object]
) -> tuple[object, ...]:
    names = [port.info.name for port in ports]
    rest = names[len(first) :]
    if len(first) + len(named) == len(names) and all(map(named.__contains__, rest)):
        return (*first, *map(named.__getitem__, rest))
    _check_names("input", names, named)
    if len(first) > len(names):
        raise ArgumentError(f"{len(first)} inputs were given, but the model has {len(names)}")
    if twice := [name for name in named if name not in rest]:
        raise ArgumentError(f"input {twice[0]!r} is given twice")
    missing = ", ".join(repr(name) for name in rest if name not in named)
    raise ArgumentError(f"no value is given for input {missing}")
