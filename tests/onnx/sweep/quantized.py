"""Quantised operators, whose integers must be exact.

Where floats lie between the integers, scales are powers of two and sums are small, so that no
rounding can differ. Weights of int8 stay within 7 bits, since ONNX Runtime saturates without VNNI.
"""

import numpy as np
from onnx import helper

from tests.onnx.sweep.case import Fixed, floats, graph, integers, node, some

WINDOWS = [
    {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]},
    {"kernel_shape": [3, 2], "pads": [2, 0, 0, 1], "strides": [2, 1]},
    {"kernel_shape": [2, 2], "dilations": [2, 1]},
    {"kernel_shape": [1, 1]},
]
# Input channels, output channels and groups.
CHANNELS = [(3, 8, 1), (8, 17, 1), (6, 6, 6), (8, 6, 2)]


def any_bytes(dtype, *shape):
    return integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, *shape, dtype=dtype)


def weights(dtype, *shape):
    return any_bytes(dtype, *shape) if dtype is np.uint8 else integers(-64, 64, *shape, dtype=dtype)


def powers(low, high, *shape):
    return np.float32(2.0) ** integers(low, high, *shape).astype(np.float32)


def scalar(value, dtype=np.float32):
    return Fixed(np.array(value, dtype))


def integer_products():
    shapes = [((5, 19), (19, 7)), ((1, 64), (64, 33)), ((2, 3, 6), (6, 20)), ((2, 4, 9), (2, 9, 5))]
    for case in some(14, shapes=shapes, kind=[np.uint8, np.int8], fixed=[0, 1], zeros=[0, 1, 2]):
        a_shape, b_shape = case["shapes"]
        hold = Fixed if case["fixed"] else np.asarray
        a, b = any_bytes(np.uint8, *a_shape), hold(weights(case["kind"], *b_shape))
        per_column = b_shape[-1:] if case["zeros"] == 2 and len(b_shape) == 2 else ()
        zeros = [any_bytes(np.uint8), hold(weights(case["kind"], *per_column))]
        yield node("MatMulInteger", a, b, *(zeros if case["zeros"] else []))
    yield node(
        "MatMulInteger",
        [any_bytes(np.uint8, n, 10) for n in (1, 9)],
        Fixed(weights(np.int8, 10, 6)),
        np.uint8(7),
    )


def integer_convolutions():
    for case in some(12, window=WINDOWS, channels=CHANNELS, zero=[0, 128, 3], fixed=[0, 1]):
        channels, filters, groups = case["channels"]
        x = any_bytes(np.uint8, 1, channels, 6, 7)
        w = Fixed(weights(np.uint8, filters, channels // groups, *case["window"]["kernel_shape"]))
        x_zero = Fixed(np.uint8(77)) if case["fixed"] else np.uint8(200)
        yield node(
            "ConvInteger",
            x,
            w,
            x_zero,
            scalar(case["zero"], np.uint8),
            group=groups,
            **case["window"],
        )


def linear_operators():
    for case in some(8, window=WINDOWS, channels=CHANNELS, kind=[np.uint8, np.int8]):
        channels, filters, groups = case["channels"]
        kind = case["kind"]
        yield node(
            "QLinearConv",
            *(any_bytes(kind, 1, channels, 6, 7), scalar(0.5), scalar(9, kind)),
            Fixed(weights(np.int8, filters, channels // groups, *case["window"]["kernel_shape"])),
            *(Fixed(powers(-7, -4, filters)), Fixed(np.zeros(filters, np.int8))),
            *(scalar(2), scalar(101, kind), Fixed(integers(-999, 999, filters, dtype=np.int32))),
            group=groups,
            **case["window"],
        )
    a = (any_bytes(np.uint8, 4, 21), scalar(0.25), scalar(120, np.uint8))
    b = (Fixed(weights(np.int8, 21, 21)), Fixed(powers(-6, -3, 21)), Fixed(np.zeros(21, np.int8)))
    result = (scalar(1), scalar(127, np.uint8))
    yield node("QLinearMatMul", *a, *b, *result)
    bias = Fixed(integers(-999, 999, 21, dtype=np.int32))
    yield node("com.microsoft.QGemm", *a, *b, bias, *result, transB=1, alpha=0.5)
    yield node("com.microsoft.QGemm", *a, *b, bias)

    other = (any_bytes(np.uint8, 4, 21), scalar(0.5), scalar(3, np.uint8))
    even = (scalar(0.25), scalar(10, np.uint8))
    yield node("com.microsoft.QLinearAdd", *a, *other, *even)
    yield node("com.microsoft.QLinearMul", *a, *other, scalar(0.125), scalar(100, np.uint8))
    yield node("com.microsoft.QLinearConcat", *even, *a, *other, axis=1)
    yield node("com.microsoft.QLinearWhere", floats(4, 21) > 0, *a, *other, *even)
    yield node(
        "com.microsoft.QLinearLeakyRelu", *a, scalar(0.125), scalar(100, np.uint8), alpha=0.5
    )
    yield node("com.microsoft.QLinearSigmoid", *a, scalar(1 / 250), scalar(0, np.uint8))
    image = (any_bytes(np.uint8, 1, 3, 3, 5), scalar(0.5), scalar(20, np.uint8))
    for last in 0, 1:
        yield node("com.microsoft.QLinearGlobalAveragePool", *image, *image[1:], channels_last=last)
    yield node("com.microsoft.QLinearAveragePool", *image, *image[1:], kernel_shape=[3, 3])


class Qdq:
    """Writes a graph as ONNX Runtime's quantiser does."""

    def __init__(self, kind):
        self.kind, self.nodes, self.values = kind, [], {}

    def call(self, op, *inputs, **attributes):
        names = []
        for value in inputs:
            names.append(value if isinstance(value, str) else f"v{len(self.values)}")
            if not isinstance(value, str):
                self.values[names[-1]] = value
        self.nodes.append(helper.make_node(op, names, [f"n{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def rounded(self, x, scale, zero):
        parameters = scalar(scale), scalar(zero + np.iinfo(self.kind).min, self.kind)
        return self.call(
            "DequantizeLinear", self.call("QuantizeLinear", x, *parameters), *parameters
        )

    def weights(self, *shape, axis=0):
        w = Fixed(integers(-7, 8, *shape, dtype=np.int8))
        return self.call("DequantizeLinear", w, Fixed(powers(-5, -3, shape[axis])), axis=axis)

    def convolution(self, x, channels, filters, groups=1, **window):
        w = self.weights(filters, channels // groups, *window["kernel_shape"])
        bias = Fixed(np.float32(integers(-8, 8, filters)) / 4)
        return self.call("Conv", x, w, bias, group=groups, **window)


def qdq_networks():
    # An odd zero point would change which way the halves go.
    for case in some(6, kind=[np.uint8, np.int8], window=WINDOWS[:2], zero=[0, 40], batch=[1, 2]):
        g, zero = Qdq(case["kind"]), case["zero"]
        x = g.rounded([floats(n, 3, 9, 8) for n in range(1, case["batch"] + 1)], 1 / 32, 128)
        x = g.rounded(g.call("Relu", g.convolution(x, 3, 8, **case["window"])), 1 / 16, zero)
        x = g.rounded(g.call("MaxPool", x, kernel_shape=[2, 2], pads=[0, 0, 1, 1]), 1 / 16, zero)
        y = g.call("Clip", g.convolution(x, 8, 24, **WINDOWS[3]), scalar(0), scalar(6))
        y = g.rounded(
            g.convolution(g.rounded(y, 1 / 16, zero), 24, 24, 24, **WINDOWS[0]), 1 / 8, 100
        )
        y = g.rounded(g.convolution(y, 24, 8, **WINDOWS[3]), 1 / 4, 120)
        y = g.rounded(g.call("Relu", g.call("Add", y, x)), 1 / 8, zero)
        both = g.rounded(g.call("Concat", x, y, axis=1), 1 / 8, zero)
        rows = g.rounded(g.call("Transpose", both, perm=[0, 2, 3, 1]), 1 / 8, zero)
        scores = g.rounded(g.call("MatMul", rows, g.weights(16, 16, axis=1)), 1 / 4, 128)
        mixed = g.call(
            "MatMul", scores, g.rounded(g.call("Transpose", rows, perm=[0, 1, 3, 2]), 1 / 8, zero)
        )
        yield graph(f"QDQ {case}", g.nodes, [y, mixed], g.values)


def weights_only():
    for rows in 1, 9:
        g = Qdq(np.int8)
        y = g.call("MatMul", floats(rows, 40), g.weights(40, 21, axis=1))
        yield graph("int8 weights", g.nodes, [y], g.values)
    shapes = [(1, 1024, 300, 32), (7, 50, 19, 16), ([1, 5], 96, 33, 32)]
    for case in some(8, shape=shapes, bits=[4, 4, 8], zeros=[None, "packed"], bias=[0, 1]):
        rows, depth, columns, block = case["shape"]
        bits, blocks = case["bits"], -(-depth // block)
        yield node(
            "com.microsoft.MatMulNBits",
            [floats(1, n, depth) for n in np.atleast_1d(rows)],
            Fixed(any_bytes(np.uint8, columns, blocks, block * bits // 8)),
            Fixed(floats(columns, blocks)),
            case["zeros"] and Fixed(any_bytes(np.uint8, columns, -(-blocks * bits // 8))),
            None,
            Fixed(floats(columns)) if case["bias"] else None,
            K=depth,
            N=columns,
            bits=bits,
            block_size=block,
            accuracy_level=1,
        )


KINDS = [integer_products, integer_convolutions, linear_operators, qdq_networks, weights_only]
