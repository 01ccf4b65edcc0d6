"""Notices any change to the tensors that a graph was compiled with."""

import ctypes
from collections.abc import Sequence
from functools import cache
from typing import Any

from .program import HELPERS


@cache
def _fingerprint() -> Any:
    function = ctypes.CDLL(str(HELPERS)).hone_fingerprint
    function.argtypes = ctypes.c_void_p, ctypes.c_int64, *[ctypes.c_void_p] * 4
    function.restype = None
    return function


def _span(tensor: Any) -> int:
    """The bytes from its first element to its last, with any gaps."""
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return int((last + 1) * tensor.element_size()) if tensor.numel() else 0


class Fingerprints:
    """Only reading the bytes finds every change: PyTorch counts none that goes through `.data` or
    NumPy, or that is made to an inference tensor. Dynamo guards the shapes and strides."""

    def __init__(self, weights: Sequence[Any]) -> None:
        self._numbers = ctypes.c_int64 * (len(weights) + 1)
        self._spans = self._numbers(*map(_span, weights))

    def of(self, weights: Sequence[Any], pool: Any = None) -> list[int]:
        starts = self._numbers(*[weight.data_ptr() for weight in weights])
        found = self._numbers()
        _fingerprint()(pool, len(weights), starts, self._spans, self._numbers(), found)
        return found[: len(weights)]
