"""Notices any change to the tensors that a graph was compiled with."""

import ctypes
from collections.abc import Sequence
from typing import Any

_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t


def _layout(tensor: Any) -> tuple[object, ...]:
    return tensor.dtype, tensor.shape, tensor.stride(), tensor.is_cpu


def _bytes(tensor: Any) -> bytes:
    """From its first element to its last, with any gaps."""
    if tensor.numel() == 0:
        return b""
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    span = ctypes.c_char * ((last + 1) * tensor.element_size())
    return bytes(span.from_address(tensor.data_ptr()))


class WeightSnapshot:
    """A copy of the weights' bytes. Only comparing them finds every change: PyTorch counts none
    that goes through `.data` or NumPy, or that is made to an inference tensor."""

    def __init__(self, weights: Sequence[Any]) -> None:
        self._copies = [(_layout(weight), _bytes(weight)) for weight in weights]

    def matches(self, weights: Sequence[Any]) -> bool:
        return all(
            _layout(weight) == layout and _memcmp(weight.data_ptr(), copy, len(copy)) == 0
            for weight, (layout, copy) in zip(weights, self._copies, strict=True)
        )
