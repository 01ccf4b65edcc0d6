"""Between the arrays of NumPy and other libraries, and the runtime's tensors."""

import ctypes
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import ArgumentError
from .runtime import Api, Tensor, release_with

_CPU = 1
_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
_BFLOAT = 4
_NAMES = {0: "int", 1: "uint", 2: "float", _BFLOAT: "bfloat"}

_open_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def type_name(tensor: Tensor) -> str:
    return "bool" if tensor.code == _CODES["b"] else f"{_NAMES[tensor.code]}{tensor.bits}"


def describe(array: NDArray[Any], is_bfloat16: bool = False) -> tuple[int, object]:
    """Like `borrow`, for a row-major array that NumPy will not export."""
    is_bfloat16 = is_bfloat16 or array.dtype.name == "bfloat16"
    if not is_bfloat16 and array.dtype.kind not in _CODES:
        raise ArgumentError(f"an array of {array.dtype} is no tensor of numbers")
    tensor = Tensor(
        data=array.ctypes.data,
        device_type=_CPU,
        ndim=array.ndim,
        code=_BFLOAT if is_bfloat16 else _CODES[array.dtype.kind],
        bits=8 * array.itemsize,
        lanes=1,
        shape=(ctypes.c_int64 * array.ndim)(*array.shape),
    )
    return ctypes.addressof(tensor), (tensor, array)


def borrow(value: Any) -> tuple[int, object]:
    """Gives the address of a DLTensor for the value's own memory, and what keeps both alive."""
    if type(value) is np.ndarray:
        capsule = value.__dlpack__()
    elif (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        if value.is_neg():  # Its memory holds the opposite of its values.
            raise BufferError("it is a negated view")
        capsule = torch.utils.dlpack.to_dlpack(value)  # Several times as quick as the method.
    else:
        capsule = value.__dlpack__()
    return _open_capsule(capsule, b"dltensor"), capsule


def borrow_or_copy(value: Any, dtype: str) -> tuple[int, object]:
    """For an input that cannot be read as it is. Only plain numbers and lists change type."""
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        return borrow(value.resolve_neg().contiguous())
    if isinstance(value, (bool, int, float, list, tuple)):
        array = np.asarray(value)
        kinds = "biuf" if dtype.startswith("float") else "b" if dtype == "bool" else "biu"
        if array.dtype.kind in kinds and dtype != "bfloat16":
            array = np.asarray(value, dtype)
    elif hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        array = np.from_dlpack(value)
    else:
        array = np.asarray(value)
    return describe(np.require(array, array.dtype.newbyteorder("="), ["C", "A"]))


def widen_bfloat16(bits: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(bits.astype(np.uint32) << np.uint32(16)).view(np.float32)


def _release_buffer(api: Api, buffer: int | None) -> None:
    api.buffer_release(buffer)


class RuntimeMemory:
    """An output that the runtime allocated, as the base of an array."""

    def __init__(self, api: Api, buffer: int | None, tensor: Tensor, dtype: np.dtype[Any]) -> None:
        release_with(self, _release_buffer, api, buffer)
        self.__array_interface__ = {
            "version": 3,
            "data": (tensor.data, False),
            "shape": tuple(tensor.shape[: tensor.ndim]),
            "typestr": dtype.str,
        }
