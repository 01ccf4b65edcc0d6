"""Operators at the edges of their types, indices and sizes."""

import numpy as np

from tests.onnx.sweep.case import Fixed, floats, integers, ints, node, some, text

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
REDUCTIONS = ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp"]


def negative_indices():
    x = [floats(4, 5, 3), floats(6, 7, 3)]
    for dtype in np.int32, np.int64:
        for wrap in np.asarray, Fixed:
            for axis in 0, -2:
                yield node("Gather", x, wrap(integers(-4, 4, 2, 3, dtype=dtype)), axis=axis)
            yield node("Gather", x, wrap(dtype(-1)), axis=1)
            yield node("GatherElements", x, wrap(integers(-5, 5, 4, 2, 3, dtype=dtype)), axis=1)
    yield node("GatherND", x, integers(-4, 4, 6, 2))
    yield node("GatherND", floats(2, 4, 3), integers(-4, 4, 2, 5, 1), batch_dims=1)
    for reduction in "add", "mul", "max", "min":
        places, updates = integers(-5, 5, 4, 6, 3), floats(4, 6, 3)
        yield node("ScatterElements", x, places, updates, axis=1, reduction=reduction)
        yield node("ScatterND", x, integers(-4, 4, 9, 2), floats(9, 3), reduction=reduction)
    yield node("OneHot", integers(-6, 6, 2, 5), Fixed(np.int64(4)), floats(2), axis=1)
    for start, end, step in (-3, 2**62, 1), (-1, -(2**62), -1), (9, -9, -2), (2, 1, 1), (-9, -1, 3):
        yield node("Slice", x, ints(start), ints(end), ints(-2), ints(step))
        yield node("Slice", x, np.int64([start]), np.int64([end]), ints(1), ints(step))


def meanings_by_opset():
    x = [floats(2, 3, 4), floats(1, 5, 2)]
    for op in "Softmax", "LogSoftmax", "Hardmax":
        for opset in 7, 11, 13:
            for axis in None, 0, 2:
                yield node(op, x, axis=axis, opset=opset)
    yield node("Clip", x, min=-0.5, opset=7)
    yield node("Pad", x, pads=[0, 1, 2, 1, 0, 0], value=3.0, opset=10)
    yield node("Slice", x, starts=[1], ends=[-1], axes=[1], opset=9)
    yield node("Split", floats(2, 6), outputs=2, split=[2, 4], axis=1, opset=11)
    yield node("Split", floats(2, 7), outputs=3, num_outputs=3, axis=1)
    yield node("Unsqueeze", x, axes=[0, -1], opset=11)
    yield node("TopK", x, outputs=2, k=2, opset=9)
    for op in "ReduceSum", "ReduceMax":
        yield node(op, x, axes=[-1], keepdims=0, opset=11)
        yield node(op, x, ints(), noop_with_empty_axes=1)
        yield node(op, x, ints())


def integer_arithmetic():
    for dtype in INTEGERS:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        signs = [1, -1] if low else [1]
        pairs = [(a * s, b * t) for a in (7, 6, high) for b in (2, 3) for s in signs for t in signs]
        a, b = np.array([*pairs, (low, 3)], dtype).T.copy()
        yield text(
            "q = Div(a, b) r = Mod(a, b) fq = Div(c, d) fr = Mod(c, d) h = Div(a, d)",
            "q r fq fr h",
            a=a,
            b=b,
            c=Fixed(a),
            d=Fixed(b),
        )
        # ONNX Runtime takes this remainder in float64.
        yield node("Mod", a % dtype(100) * np.sign(a), b, fmod=1)
        yield text("s = Add(a, a) p = Mul(a, b) d = Sub(b, a) l = Less(a, b)", "s p d l", a=a, b=b)
    for dtype in np.float16, np.float32, np.float64:
        yield node("Mod", floats(19, dtype=dtype) * 9, floats(19, dtype=dtype), fmod=1)
    yield node("Pow", integers(-9, 9, 19), integers(0, 9, 19))
    yield node("ReduceMean", integers(-99, 99, 5, 7, dtype=np.int32), ints(1))


def casts():
    for source in [*INTEGERS, np.float16, np.float32, np.float64]:
        x = (np.abs(floats(19)) * 60).astype(source)
        kinds = [1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13]
        nodes = " ".join(f"y{to} = Cast <to = {to}> (x)" for to in kinds)
        yield text(nodes, " ".join(f"y{to}" for to in kinds), x=x)


def special_floats():
    x = np.float32([np.nan, -1, np.inf, 2, -np.inf, 0, -0.0] * 3)[:19]
    other = np.roll(x, 1)
    unary = ["Relu", "LeakyRelu", "Abs", "Neg", "Floor", "Round", "Exp", "Sqrt", "IsNaN", "IsInf"]
    for op in unary:
        yield node(op, x)
    for op in "Max", "Min", "Add", "Mul", "Div", "Less", "Equal", "GreaterOrEqual":
        yield text(
            f"a = {op}(x, y) b = {op}(x, c) d = {op}(c, x)", "a b d", x=x, y=other, c=Fixed(other)
        )
    zero, six = Fixed(np.float32(0)), Fixed(np.float32(6))
    yield node("Clip", x, zero, six)
    yield text("a = Mul(x, zero) b = Sub(x, x) c = Div(x, x)", "a b c", x=x, zero=zero)
    yield node("Where", np.isnan(x), zero, x)


def broadcasts_of_open_sizes():
    a = [floats(1, 5), floats(3, 1), floats(3, 5), floats(1, 1)]
    b = [floats(3, 1), floats(3, 5), floats(1, 5), floats(0, 4)]
    for op in "Add", "Max", "Less", "Sum":
        yield node(op, a, b)
    yield node("Where", [floats(2, 1, 1) > 0, floats(1, 1, 1) > 0], a, b)
    yield node("Expand", a, [np.int64([2, 3, 1]), np.int64([1, 1, 4])])
    yield node("MatMul", [floats(1, 2, 3), floats(4, 1, 5)], [floats(4, 3, 2), floats(1, 5, 3)])
    yield node(
        "Gemm", [floats(3, 4), floats(2, 4)], Fixed(floats(4, 5)), [floats(1, 5), floats(2, 1)]
    )
    yield node("PRelu", [floats(2, 3, 4), floats(1, 3, 1)], Fixed(floats(3, 1)))


def omitted_inputs():
    x, bound = floats(3, 4, 5), Fixed(np.float32(0.5))
    for bounds in (None, bound), (bound, None), (None, None):
        yield node("Clip", x, *bounds)
    yield node("Slice", x, ints(0, 3), ints(3, 0), None, ints(2, -1))
    yield node("Pad", x, ints(1, 2), None, ints(-1))
    yield node("Dropout", x, None, Fixed(np.False_), outputs=["y", ""])
    yield node("Gemm", floats(3, 4), floats(5, 4), None, transB=1, alpha=0.5)
    yield node("LayerNormalization", x, floats(5), None, outputs=["y", "", "inverse"])


def quantization():
    ties = np.float32([*np.arange(-9, 10) / 2, -1e9, -300, 300, 1e9])
    for dtype in np.int8, np.uint8, np.int16, np.uint16:
        for point in 0, 3:
            yield text(
                "r = Relu(x) a = QuantizeLinear(r, s, z) b = QuantizeLinear(x, s, z)"
                " c = DequantizeLinear(b, s, z)",
                "a b c",
                x=ties,
                s=Fixed(np.float32(1)),
                z=Fixed(dtype(point)),
            )
    scales, points = np.float32([0.5, 0.25, 2]), np.int8([1, -2, 3])
    yield node("QuantizeLinear", floats(2, 3, 4) * 40, scales, points, axis=-2)
    yield node("DynamicQuantizeLinear", [floats(3, 7), np.abs(floats(2, 7))], outputs=3)
    # Where it has no VNNI, ONNX Runtime itself saturates uint8 by int8.
    a, b = np.full((3, 70), 255, np.uint8), integers(0, 2, 70, 5, dtype=np.uint8) * np.uint8(255)
    yield node("MatMulInteger", a, Fixed(b), Fixed(np.uint8(0)), Fixed(np.uint8([255, 0, 1, 2, 3])))
    yield node("MatMulInteger", a, b, np.uint8(9), np.uint8(200))


def empty_tensors():
    x = [floats(2, 0, 3), floats(2, 4, 3)]
    for inputs in x, x[0]:
        yield node("Concat", inputs, floats(2, 1, 3), inputs, axis=1)
        for op in "Sum", "Prod", "L2", "Max":
            yield node(f"Reduce{op}", inputs, ints(1))
        yield node("Softmax", inputs)
        yield node("Transpose", inputs)
        yield node("Reshape", inputs, ints(-1, 6))
        yield node("Pad", inputs, ints(0, 1, 0, 0, 1, 0))
        yield node("Tile", inputs, ints(2, 2, 1))
        yield node("MatMul", inputs, Fixed(floats(3, 5)))
        yield node("CumSum", inputs, Fixed(np.int64(1)))
    yield node("MatMul", [floats(2, 0), floats(2, 3)], [floats(0, 4), floats(3, 4)])
    yield node("Gather", floats(4, 3), [integers(0, 4, 0), integers(0, 4, 2)])
    yield node("NonZero", [np.zeros((2, 3), np.float32), np.eye(3, dtype=np.float32)])
    yield node("Range", np.int64(3), [np.int64(3), np.int64(9)], np.int64(2))


def reductions():
    x = [floats(2, 5, 19), floats(3, 1, 4)]
    for options in some(27, op=REDUCTIONS, axes=[(0,), (-1,), (0, 2)], keepdims=[0, 1]):
        yield node(
            f"Reduce{options['op']}", x, ints(*options["axes"]), keepdims=options["keepdims"]
        )
    ties = [np.round(array) for array in x]
    for last in 0, 1:
        yield node("ArgMax", ties, axis=-1, select_last_index=last)
        yield node("TopK", ties, [np.int64([3]), np.int64([1])], outputs=2, largest=last)
        yield node("CumSum", x, Fixed(np.int64(-1)), exclusive=last, reverse=1)
    yield node("Unique", [np.round(floats(9)), np.round(floats(20))], outputs=4, sorted=0)
    corners = np.abs(floats(1, 30, 2))
    boxes = np.concatenate([corners, corners + np.abs(floats(1, 30, 2))], 2)
    limits = ints(5), Fixed(np.float32([0.3])), Fixed(np.float32([0.1]))
    yield node(
        "NonMaxSuppression", [boxes, boxes[:, :9]], [floats(1, 2, 30), floats(1, 2, 9)], *limits
    )


def products():
    equations = {
        "bij,bjk->bik": [(2, 3, 4), (2, 4, 5)],
        "...ij,jk": [(2, 3, 4), (4, 5)],
        "ii->i": [(4, 4)],
        "ij,jk,kl->li": [(2, 3), (3, 4), (4, 5)],
        "bhqd, bhkd -> bhqk": [(2, 2, 3, 4), (2, 2, 5, 4)],
        "i,j->": [(3,), (4,)],
    }
    for equation, shapes in equations.items():
        yield node("Einsum", *(floats(*shape) for shape in shapes), equation=equation)
    for a, b in ((4,), (4,)), ((4,), (2, 4, 3)), ((2, 3, 4), (4,)), ((2, 1, 3, 4), (5, 4, 2)):
        yield node("MatMul", floats(*a), floats(*b))
    for dtype in np.int32, np.int64, np.float16, np.float64:
        yield node(
            "MatMul", integers(-9, 9, 5, 19, dtype=dtype), integers(-9, 9, 19, 7, dtype=dtype)
        )


def recurrent_layers():
    for op, gates in ("RNN", 1), ("GRU", 3), ("LSTM", 4):
        for direction, count in ("forward", 1), ("reverse", 1), ("bidirectional", 2):
            weights = [
                Fixed(floats(count, *shape) / 3)
                for shape in ((4 * gates, 3), (4 * gates, 4), (8 * gates,))
            ]
            options = {"hidden_size": 4, "direction": direction, "outputs": 3 if gates == 4 else 2}
            yield node(op, [floats(5, 2, 3), floats(1, 3, 3)], *weights, **options)
            lengths, state = np.int32([5, 2]), floats(count, 2, 4)
            extra = {"linear_before_reset": 1} if op == "GRU" else {"clip": 0.8}
            yield node(op, floats(5, 2, 3), *weights, lengths, state, **options, **extra)


KINDS = [
    negative_indices,
    meanings_by_opset,
    integer_arithmetic,
    casts,
    special_floats,
    broadcasts_of_open_sizes,
    omitted_inputs,
    quantization,
    empty_tensors,
    reductions,
    products,
    recurrent_layers,
]
