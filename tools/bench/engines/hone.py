"""A compiled model, called through the C API of runtime/hone.h."""

import ctypes
import itertools
from collections.abc import Iterator
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tools.bench.engine import Arrays, BenchError, Case, Load, aligned_empty

API_VERSION = 1
ERROR_BYTES = 1024
ANY_SIZE = -1
CPU = 1
CUDA = 2
# DLPack's type code for each of NumPy's kinds.
TYPE_CODES = {"i": 0, "u": 1, "f": 2, "b": 6}


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class TensorInfo(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("tensor", Tensor))


def _describe(array: NDArray[Any]) -> Tensor:
    return Tensor(
        data=array.ctypes.data,
        device_type=CPU,
        ndim=array.ndim,
        code=TYPE_CODES[array.dtype.kind],
        bits=8 * array.itemsize,
        lanes=1,
        shape=(c_int64 * array.ndim)(*array.shape),
    )


def _allocate(tensor: Tensor) -> NDArray[Any]:
    kinds = {code: kind for kind, code in TYPE_CODES.items()}
    if tensor.code not in kinds:
        raise BenchError(f"NumPy has no type for an output of DLPack's code {tensor.code}")
    dtype = np.dtype(f"{kinds[tensor.code]}{tensor.bits // 8}")
    return aligned_empty(tuple(tensor.shape[: tensor.ndim]), dtype)


def _call(function: Any, *arguments: Any) -> None:
    error = ctypes.create_string_buffer(ERROR_BYTES)
    if function(*arguments, error) != 0:
        raise BenchError(error.value.decode(errors="replace"))


class HoneCaller:
    def __init__(self, library: ctypes.CDLL, context: c_void_p, inputs: Arrays) -> None:
        self._library = library
        self._context = context
        self.set_inputs(inputs)
        tensors = {info.name.decode(): info.tensor for info in self._infos()}
        self._open = [name for name, t in tensors.items() if ANY_SIZE in t.shape[: t.ndim]]
        self._outputs = {
            name: _allocate(t) for name, t in tensors.items() if name not in self._open
        }
        self._bind(library.hone_set_output, self._outputs)

    def set_inputs(self, inputs: Arrays) -> None:
        self._bind(self._library.hone_set_input, inputs)

    def run(self) -> None:
        _call(self._library.hone_run, self._context)

    def outputs(self) -> Arrays:
        return self._outputs | {name: self._copy_output(name) for name in self._open}

    def move_to_cuda(self, name: str, like: NDArray[Any], address: int, is_input: bool) -> None:
        """Binds memory of the first CUDA device, which holds an array of that type and shape."""
        tensor = _describe(like)
        tensor.data, tensor.device_type = address, CUDA
        setter = self._library.hone_set_input if is_input else self._library.hone_set_output
        _call(setter, self._context, name.encode(), byref(tensor))

    def _copy_output(self, name: str) -> NDArray[Any]:
        tensor = Tensor()
        _call(self._library.hone_get_output, self._context, name.encode(), byref(tensor))
        array = _allocate(tensor)
        ctypes.memmove(array.ctypes.data, tensor.data, array.nbytes)
        return array

    def _bind(self, setter: Any, arrays: Arrays) -> None:
        for name, array in arrays.items():
            _call(setter, self._context, name.encode(), byref(_describe(array)))

    def _infos(self) -> Iterator[TensorInfo]:
        self._library.hone_output_info.restype = POINTER(TensorInfo)
        pointers = (self._library.hone_output_info(c_size_t(i)) for i in itertools.count())
        return (pointer.contents for pointer in itertools.takewhile(bool, pointers))


class Engine:
    """Lives as long as its process, so it releases nothing."""

    def __init__(self, case: Case, load: Load) -> None:
        self._library = ctypes.CDLL(str(case.library.resolve()))
        if (version := self._library.hone_api_version()) != API_VERSION:
            raise BenchError(f"{case.library} has API version {version}, not {API_VERSION}")
        self._model, self._pool = c_void_p(), c_void_p()
        _call(self._library.hone_model_load, byref(self._model))
        _call(self._library.hone_pool_create, load.threads, 0, byref(self._pool))

    def make_caller(self, inputs: Arrays) -> HoneCaller:
        context = c_void_p()
        _call(self._library.hone_context_create, self._model, self._pool, byref(context))
        return HoneCaller(self._library, context, inputs)
