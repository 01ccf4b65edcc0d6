"""Adds nodes to a graph, if ONNX Runtime takes them and they keep it well conditioned."""

import random
import re

import numpy as np

from tests.fuzz.graph import Graph, Node, Value

LARGEST_FLOAT = 64
MOST_ELEMENTS = 30_000
# Round a vector's width, and now and then none.
SIZES = [1, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 48, 64, 65] * 2 + [0]

# These round, or may be rewritten to. Any other is exact if its inputs and results are coarse.
ROUNDING = re.compile(
    r".*(Attention|Average|Conv|Mean|Normalization|Log|Soft|Sigmoid|Swish).*"
    r"|Cos|Div|Elu|Erf|Exp|Gelu|LeakyRelu|Pow|Reciprocal|ReduceL2|ReduceProd|Resize|Sin|Sqrt|Tanh"
    r"|DFT|GRU|If|Loop|LSTM|RoiAlign"
)


class RejectedError(Exception):
    """The move does not suit the value that it was tried on."""


def require(condition):
    if not condition:
        raise RejectedError


def is_float(value):
    return value.array.dtype.kind == "f"


def is_modest(value):
    """ONNX Runtime takes some integers through doubles, and saturates some sums of them."""
    return np.all(np.abs(value.array.astype(np.float64)) <= 1 << 14)


class Builder:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self._numbers = np.random.default_rng(seed)
        self.nodes = []
        self.values = []  # Those that later moves may start from or share.
        self._count = 0

    def name(self):
        self._count += 1
        return f"v{self._count}"

    def pick(self, *options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def size(self):
        return self.pick(*SIZES)

    def axis(self, value):
        require(value.array.ndim > 0)
        return self.random.randrange(-value.array.ndim, value.array.ndim)

    def shape(self, rank):
        while True:
            shape = [self.size() for _ in range(rank)]
            if np.prod([max(size, 1) for size in shape]) <= MOST_ELEMENTS / 5:
                return shape

    def constant(self, values, dtype=np.int64):
        return Value(self.name(), np.array(values, dtype), is_constant=True)

    def fresh(self, shape, dtype, low=-2, high=2, scale=1, constant=0.5):
        """Floats are eighths, times `scale`. `constant` is the chance that it is one."""
        require(np.prod(shape) <= 4 * MOST_ELEMENTS)
        dtype = np.dtype(dtype)
        if dtype.kind == "f":
            array = self._numbers.integers(8 * low, 8 * high + 1, shape) / 8 * scale
        elif dtype.kind == "b":
            array = self._numbers.integers(0, 2, shape)
        elif (low, high) == (-2, 2) and self.chance(0.4):
            array = self._whole_range(shape, dtype)
        else:
            low = max(low, 0) if dtype.kind == "u" else low
            array = self._numbers.integers(3 * low, 3 * high + 1, shape)
        return Value(self.name(), np.array(array, dtype), is_constant=self.chance(constant))

    def _whole_range(self, shape, dtype):
        """Of every magnitude, and often an end of the type."""
        limits = np.iinfo(dtype)
        array = self._numbers.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        kind = self._numbers.integers(0, 8, shape)
        smaller = array >> self._numbers.integers(0, limits.bits, shape, dtype)
        ends = [np.array(end, dtype) for end in (limits.min, limits.max)]
        return np.select([kind == 0, kind == 1, kind < 5], [*ends, smaller], array)

    def partner(self, value, dtype=None, **limits):
        """A shared or new value that broadcasts with this one."""
        dtype, shape = dtype or value.array.dtype, list(value.array.shape)
        shared = [v for v in self.values if v.array.dtype == dtype and _fit(v.array.shape, shape)]
        if shared and not limits and self.chance(0.5):
            return self.pick(*shared)
        shape = [1 if self.chance(0.3) else size for size in shape]
        shape = [self.size() if size == 1 and self.chance(0.1) else size for size in shape]
        return self.fresh(shape[self.pick(0, 0, 1, 2, 9) :], dtype, **limits)

    def add(self, op, *inputs, outputs=1, **attributes):
        results = [Value(self.name(), None) for _ in range(outputs)]
        node = Node(op, list(inputs), results, attributes)
        try:
            arrays = Graph([node], results).run_on_onnxruntime()
        except Exception as error:  # Its exceptions have no base of their own.
            raise RejectedError from error
        for value, array in zip(results, arrays, strict=True):
            value.array = array
            require(array.size <= MOST_ELEMENTS and array.ndim <= 5)
            require(not is_float(value) or np.all(np.abs(array) <= LARGEST_FLOAT))
            value.is_exact = not is_float(value) or (
                not ROUNDING.fullmatch(op)
                and all(each.is_exact for each in inputs if each)
                and np.all(array * 256 % 1 == 0)
            )
        self.nodes.append(node)
        self.values += results
        return results[0] if outputs == 1 else self.pick(*results)


def _fit(first, second):
    pairs = zip(reversed(first), reversed(second), strict=False)
    return all(a == b or 1 in (a, b) for a, b in pairs)
