"""The ways to grow a graph from one of its values: operators, and patterns that hone fuses."""

import math

import numpy as np
from onnx import helper
from onnx.helper import np_dtype_to_tensor_dtype

from tests.fuzz.builder import Builder, RejectedError, is_float, is_modest, require
from tests.fuzz.graph import Graph

TYPES = [*[np.float32] * 8, np.float64, np.int32, np.int64, np.int8, np.uint8, np.bool_]
MOVES = []


def move(weight):
    def register(function):
        MOVES.extend([function] * weight)
        return function

    return register


def scale_for(terms):
    """A power of two that keeps a sum of this many products near 1."""
    return 2.0 ** -round(math.log2(max(terms, 1)) / 2)


def with_rank(g, x, rank):
    if x.array.ndim == rank:
        return x
    require(x.array.size > 0)
    shape, rest = [], x.array.size
    for _ in range(rank - 1):
        shape.append(g.pick(*[d for d in range(1, 70) if rest % d == 0]))
        rest //= shape[-1]
    return g.add("Reshape", x, g.constant(sorted([*shape, rest], key=lambda _: g.random.random())))


@move(6)
def smooth(g, x):
    ops = ["Relu", "Relu", "Sigmoid", "Tanh", "Erf", "Exp", "Neg", "Abs", "Gelu", "LeakyRelu"]
    return g.add(g.pick(*ops, "HardSwish", "HardSigmoid", "Softplus", "Elu", "Sin", "Not"), x)


@move(1)
def positive(g, x):
    require(is_float(x))
    x = g.add("Add", g.add("Abs", x), g.constant(0.5, x.array.dtype))
    if g.chance(0.3):
        return g.add("Pow", x, g.constant(g.pick(0, 1, 2, 3, 0.5, -1, -0.5), x.array.dtype))
    return g.add(g.pick("Sqrt", "Log", "Reciprocal"), x)


@move(8)
def binary(g, x):
    ops = (
        ["And", "Or", "Xor"]
        if x.array.dtype == bool
        else ["Add", "Add", "Mul", "Sub", "Max", "Min"]
    )
    return g.add(g.pick(*ops), *g.random.sample([x, g.partner(x)], 2))


@move(1)
def divide(g, x):
    require(x.array.dtype != bool)
    divisor = g.partner(x, low=1, high=2)
    divisor.array = np.asarray(-divisor.array) if g.chance(0.3) else divisor.array
    if is_float(x) or g.chance(0.5):
        return g.add("Div", x, divisor)
    return g.add("Mod", x, divisor, fmod=g.pick(0, 1) if is_modest(x) else 0)


@move(1)
def bits(g, x):
    require(x.array.dtype.kind in "iu")
    if x.array.dtype.kind == "u" and g.chance(0.6):
        return g.add("BitShift", x, g.partner(x, high=4), direction=g.pick("LEFT", "RIGHT"))
    return g.add(g.pick("BitwiseAnd", "BitwiseOr", "BitwiseXor"), x, g.partner(x))


@move(1)
def clip(g, x):
    low, high = (g.fresh([], x.array.dtype, constant=0.8) for _ in range(2))
    return g.add("Clip", x, g.pick(low, None), g.pick(high, None))


@move(2)
def step(g, x):
    require(x.is_exact)
    if g.chance(0.3):
        return g.add(g.pick("Floor", "Ceil", "Round", "Sign"), x)
    other = g.partner(x)
    require(other.is_exact)
    condition = g.add(g.pick("Less", "Greater", "Equal", "LessOrEqual"), x, other)
    return g.add("Where", condition, x, g.partner(x)) if g.chance(0.6) else condition


@move(2)
def cast(g, x):
    dtype = np.dtype(g.pick(*TYPES))
    if dtype.kind != "f":
        require(x.is_exact)
    if dtype.kind == "u" and is_float(x):  # C leaves that undefined.
        require(np.all(x.array >= 0))
    return g.add("Cast", x, to=np_dtype_to_tensor_dtype(dtype))


@move(4)
def reduce(g, x):
    require(x.array.size > 0)  # Engines differ over the mean and maximum of nothing.
    axes = {g.axis(x) % x.array.ndim for _ in range(g.pick(1, 1, 2, 3))}
    kinds = (
        ["Sum"] * bool(is_modest(x))
        + ["Max", "Min"]
        + ["Mean", "L1", "SumSquare", "LogSumExp"] * is_float(x)
    )
    return g.add("Reduce" + g.pick(*kinds), x, g.constant(sorted(axes)), keepdims=g.pick(0, 1))


@move(1)
def scan(g, x):
    if g.chance(0.4):
        flags = {"exclusive": g.pick(0, 1), "reverse": g.pick(0, 1)}
        return g.add("CumSum", x, g.constant(g.axis(x)), **flags)
    require(x.is_exact and x.array.size > 0)
    if g.chance(0.3):
        count = g.constant([g.pick(1, 2, 3)])
        return g.add("TopK", x, count, outputs=2, axis=g.axis(x), largest=g.pick(0, 1))
    flags = {"keepdims": g.pick(0, 1), "select_last_index": g.pick(0, 1)}
    return g.add(g.pick("ArgMax", "ArgMin"), x, axis=g.axis(x), **flags)


@move(3)
def transpose(g, x):
    require(x.array.ndim > 1)
    return g.add("Transpose", x, perm=g.random.sample(range(x.array.ndim), x.array.ndim))


@move(3)
def reshape(g, x):
    kind = g.pick("Reshape", "Reshape", "Flatten", "Unsqueeze", "Squeeze", "Expand", "Tile")
    if kind == "Reshape":
        return with_rank(g, x, g.pick(1, 2, 3, 4))
    if kind == "Flatten":
        return g.add(kind, x, axis=g.axis(x))
    if kind == "Expand":
        return g.add(kind, x, g.constant(g.partner(x).array.shape))
    if kind == "Tile":
        return g.add(kind, x, g.constant([g.pick(1, 1, 2, 3) for _ in x.array.shape]))
    return g.add(kind, x, g.constant([g.axis(x)]))


@move(3)
def cut(g, x):
    axis = g.axis(x)
    size = x.array.shape[axis]
    if g.chance(0.3):
        first = g.random.randint(0, size)
        return g.add("Split", x, g.constant([first, size - first]), outputs=2, axis=axis)
    stride = g.pick(1, 1, 1, 2, 3, -1, -2)
    ends = sorted((g.random.randint(0, size + 1) for _ in range(2)), reverse=stride < 0)
    ends = [end - size if end < size and g.chance(0.3) else end for end in ends]
    return g.add("Slice", x, *(g.constant([number]) for number in (*ends, axis, stride)))


@move(2)
def concatenate(g, x):
    axis, parts = g.axis(x), [x]
    for _ in range(g.pick(1, 1, 2)):
        shape = list(x.array.shape)
        shape[axis] = g.size()
        alike = [
            v for v in g.values if (v.array.shape, v.array.dtype) == (x.array.shape, x.array.dtype)
        ]
        parts.append(g.pick(x, *alike) if g.chance(0.5) else g.fresh(shape, x.array.dtype))
    return g.add("Concat", *g.random.sample(parts, len(parts)), axis=axis)


@move(1)
def pad(g, x):
    require(x.array.size > 0 and x.array.ndim > 0)
    pads = [min(g.pick(0, 0, 1, 2, 3), size - 1) for size in x.array.shape * 2]
    mode = g.pick("constant", "constant", "reflect", "edge")
    fill = g.fresh([], x.array.dtype, constant=0.9) if mode == "constant" else None
    return g.add("Pad", x, g.constant(pads), g.pick(fill, None), mode=mode)


def indices_into(g, sizes, shape):
    """The last axis takes the sizes in turn."""
    require(min(sizes) > 0)
    indices = g.fresh(shape, np.int64, low=0, high=100, constant=0.3)
    sizes = np.array(sizes if len(sizes) > 1 else sizes[0])
    indices.array = np.asarray(indices.array % (2 * sizes) - sizes)
    most = int(sizes.max())
    indices.bad_index = g.pick(most, most + 1, -most - 1, 2**32, 2**63 - 1, -(2**63))
    return indices


@move(2)
def gather(g, x):
    axis = g.axis(x)
    if g.chance(0.25):
        sizes = x.array.shape[: g.pick(1, 2)]
        return g.add("GatherND", x, indices_into(g, sizes, [*g.shape(g.pick(0, 1, 2)), len(sizes)]))
    op, shape = g.pick(("Gather", g.shape(g.pick(0, 1, 2))), ("GatherElements", x.array.shape))
    return g.add(op, x, indices_into(g, [x.array.shape[axis]], shape), axis=axis)


@move(1)
def scatter(g, x):
    """Indices may repeat, so updates are combined."""
    require(x.array.dtype != bool)
    axis, count = g.axis(x), g.pick(1, 2, 5)
    reduction = g.pick("add", "max", "min")
    if g.chance(0.5):
        sizes = x.array.shape[: g.pick(1, 2)]
        updates = g.fresh([count, *x.array.shape[len(sizes) :]], x.array.dtype)
        return g.add(
            "ScatterND",
            x,
            indices_into(g, sizes, [count, len(sizes)]),
            updates,
            reduction=reduction,
        )
    shape = list(x.array.shape)
    size, shape[axis] = shape[axis], count
    operands = x, indices_into(g, [size], shape), g.fresh(shape, x.array.dtype)
    return g.add("ScatterElements", *operands, axis=axis, reduction=reduction)


@move(6)
def product(g, x):
    # ONNX Runtime leaves a sum of no terms unwritten.
    require(x.array.ndim > 0 and x.array.shape[-1] > 0)
    depth, dtype = x.array.shape[-1], x.array.dtype
    if x.array.ndim > 1 and g.chance(0.15):
        order = [*range(x.array.ndim - 2), x.array.ndim - 1, x.array.ndim - 2]
        return g.add("MatMul", x, g.add("Transpose", x, perm=order))
    batch = [g.pick(size, 1) for size in x.array.shape[:-2]] if g.chance(0.3) else []
    columns = g.size()
    if x.array.ndim == 2 and g.chance(0.3):
        require(x.array.size * columns > 0)
        weights = g.fresh([columns, depth], dtype, scale=scale_for(depth), constant=0.8)
        bias = g.pick(g.fresh([columns], dtype), None)
        return g.add(
            "Gemm", x, weights, bias, transB=1, alpha=g.pick(1.0, 0.5), beta=g.pick(1.0, 2.0)
        )
    shape = [depth] if g.chance(0.1) else [*batch, depth, columns]
    weights = g.fresh(shape, dtype, scale=scale_for(depth), constant=0.7)
    require(x.array.size > 0 and weights.array.size > 0)
    return g.add("MatMulInteger" if dtype.itemsize == 1 else "MatMul", x, weights)


def as_image(g, x):
    require(x.array.size > 0 and x.array.dtype == np.float32)
    return x if x.array.ndim in (3, 4, 5) else with_rank(g, x, 4)


def window(g, x, dilations):
    sizes = x.array.shape[2:]
    common = g.pick(1, 3, 3, None)
    kernel = [common or g.pick(1, 2, 3, 5) for _ in sizes]
    fields = {
        "kernel_shape": kernel,
        "strides": [g.pick(1, 1, 1, 2, 3) for _ in sizes] if g.chance(0.4) else [1] * len(sizes),
        "pads": [g.pick(0, size // 2, size // 2, size - 1) for size in kernel * 2],
        "dilations": [g.pick(*dilations) for _ in sizes],
    }
    for axis, size in enumerate(sizes):  # The window must fit.
        padded = size + fields["pads"][axis] + fields["pads"][axis + len(sizes)]
        require(padded > (kernel[axis] - 1) * fields["dilations"][axis])
    return fields


@move(6)
def convolution(g, x):
    x = as_image(g, x)
    fields, channels = window(g, x, [1, 1, 1, 1, 2]), x.array.shape[1]
    groups = g.pick(1, 1, 1, channels, *[d for d in (2, 3, 4) if channels % d == 0])
    each = g.pick(1, 1, 2) if groups == channels > 1 else max(g.size(), 1)
    transposed = g.chance(0.12)
    shape = [channels, each] if transposed else [groups * each, channels // groups]
    scale = scale_for(channels // groups * math.prod(fields["kernel_shape"]))
    weights = g.fresh(shape + fields["kernel_shape"], np.float32, scale=scale, constant=0.9)
    bias = g.pick(g.fresh([groups * each], np.float32, constant=0.9), None)
    return g.add(
        "ConvTranspose" if transposed else "Conv", x, weights, bias, group=groups, **fields
    )


@move(2)
def pool(g, x):
    x = as_image(g, x)
    if g.chance(0.25):
        return g.add(g.pick("GlobalAveragePool", "GlobalMaxPool"), x)
    if g.chance(0.5):
        return g.add("MaxPool", x, **window(g, x, [1]))
    return g.add("AveragePool", x, count_include_pad=g.pick(0, 1), **window(g, x, [1]))


@move(1)
def resize(g, x):
    x = as_image(g, x)
    scales = g.constant([1, 1] + [g.pick(1, 2, 2, 4) for _ in x.array.shape[2:]], np.float32)
    return g.add("Resize", x, None, scales, mode=g.pick("nearest", "linear"))


# A large epsilon keeps a row of nearly equal elements from magnifying their rounding.
@move(3)
def normalise(g, x):
    require(is_float(x) and x.array.size > 0 and x.array.ndim > 0)
    kind, dtype = g.pick("Softmax", "LogSoftmax", "Layer", "Batch", "Instance"), x.array.dtype
    if "Softmax" in kind:
        return g.add(kind, x, axis=g.pick(-1, g.axis(x)))
    if kind == "Layer":
        axis = g.pick(-1, g.axis(x))
        factors = [g.fresh(x.array.shape[axis:], dtype, constant=0.9) for _ in range(2)]
        return g.add("LayerNormalization", x, *factors, axis=axis, epsilon=0.25)
    require(x.array.ndim > 2)
    lows = [-2, -2, -2, 1] if kind == "Batch" else [-2, -2]
    factors = [g.fresh(x.array.shape[1:2], dtype, low=low, constant=0.9) for low in lows]
    return g.add(kind + "Normalization", x, *factors, epsilon=0.25)


@move(1)
def spelt_out_norm(g, x):
    """A layer norm as exporters write it, or with one reduction over another axis."""
    require(is_float(x) and x.array.size > 0)

    def mean(value):
        return g.add("ReduceMean", value, g.constant([g.axis(x) if g.chance(0.15) else -1]))

    centred = g.pick(x, g.add("Sub", x, mean(x)))
    variance = mean(g.add("Mul", centred, centred))
    return g.add(
        "Div", centred, g.add("Sqrt", g.add("Add", variance, g.constant(0.25, x.array.dtype)))
    )


@move(2)
def attention(g, x):
    """With its heads and mask, or with the softmax over another axis."""
    require(x.array.dtype == np.float32 and x.array.size > 0)
    x = with_rank(g, x, 3)
    batch, length, width = x.array.shape
    heads, depth = g.pick(1, 2, 3), g.pick(4, 8, 16, 17)

    def project(order):
        weights = g.fresh([width, heads * depth], np.float32, scale=scale_for(width), constant=1)
        y = g.add("MatMul", x, weights)
        y = (
            g.add("Add", y, g.fresh([heads * depth], np.float32, constant=1))
            if g.chance(0.6)
            else y
        )
        y = g.add("Reshape", y, g.constant([0, 0, heads, depth]))
        return g.add("Transpose", y, perm=order)

    scores = g.add("MatMul", project([0, 2, 1, 3]), project([0, 2, 3, 1]))
    scores = g.add("Mul", scores, g.constant(0.125, np.float32))
    if g.chance(0.5):
        scores = g.add("Add", scores, g.fresh([batch, 1, g.pick(1, length), length], np.float32))
    weights = g.add("Softmax", scores, axis=g.pick(-1, -1, -1, -2))
    merged = g.add("Transpose", g.add("MatMul", weights, project([0, 2, 1, 3])), perm=[0, 2, 1, 3])
    return g.add("Reshape", merged, g.constant([0, 0, -1]))


@move(2)
def attention_operator(g, x):
    """With any of its options: groups, a cache of either kind, masks, windows and a cap."""
    require(x.array.dtype == np.float32 and x.array.size > 0)
    x = with_rank(g, x, 4)
    batch, heads, queries, depth = x.array.shape
    groups, keys = g.pick(heads, 1), g.pick(queries, 1, 2, 5, 17)
    scale = scale_for(depth)

    def cache(length):
        return g.fresh([batch, groups, length, depth], np.float32, scale=scale, constant=0.1)

    past, lengths, total = [None, None], None, keys
    if (kind := g.pick("none", "past", "lengths")) == "past":
        before = g.pick(1, 3, 8)
        past, total = [cache(before), cache(before)], keys + before
    elif kind == "lengths":
        lengths = g.fresh([batch], np.int64, low=0, high=100, constant=0.2)
        lengths.array %= keys + 1
    mask = None
    if g.chance(0.5):
        shape = g.pick([queries, total], [batch, 1, queries, total], [batch, heads, queries, total])
        mask = g.fresh(shape, g.pick(np.bool_, np.float32))
    options = {"is_causal": g.pick(0, 1), "softcap": g.pick(0.0, 0.0, 0.5, 4.0)}
    if g.chance(0.2):
        options |= {"left_window_size": g.pick(0, 2), "right_window_size": g.pick(-1, 0, 1)}
    outputs = 3 if kind == "past" else 1
    if kind == "past" and g.chance(0.5):
        outputs, options["qk_matmul_output_mode"] = 4, g.pick(0, 1, 2, 3)
    operands = [x, cache(keys), cache(keys), mask, *past, lengths]
    return g.add("Attention", *operands, outputs=outputs, **options)


@move(1)
def gate(g, x):
    return g.add("Mul", x, g.add("Sigmoid", g.pick(x, g.partner(x))))


@move(2)
def select(g, x):
    require(x.is_exact and x.array.size > 0 and x.array.ndim > 0)
    if (op := g.pick("NonZero", "Compress", "Unique")) == "NonZero":
        return g.add(op, x)
    if op == "Unique":
        return g.add(op, x, outputs=4, sorted=g.pick(0, 1), **g.pick({}, {"axis": g.axis(x)}))
    axis = g.axis(x)
    return g.add(op, x, g.fresh([x.array.shape[axis]], np.bool_), axis=axis)


@move(1)
def detect(g, x):
    require(x.array.dtype == np.float32)
    if g.chance(0.5):
        require(x.is_exact)
        x = with_rank(g, x, 3)
        boxes = g.fresh([x.array.shape[0], x.array.shape[2], 4], np.float32)
        limits = [g.constant([g.pick(0, 2, 99)]), g.constant([g.pick(0, 0.3011)], np.float32)]
        least = [g.constant([0.5], np.float32)] * g.pick(0, 1)
        return g.add("NonMaxSuppression", boxes, x, *limits, *least)
    x, count = with_rank(g, x, 4), g.size()
    require(x.array.size > 0)
    boxes = g.fresh([count, 4], np.float32, low=0, high=5)
    boxes.array[:, 2:] += boxes.array[:, :2]
    options = {
        "output_height": g.pick(1, 2),
        "output_width": g.pick(1, 4),
        "mode": g.pick("avg", "max"),
    }
    return g.add(
        "RoiAlign", x, boxes, g.constant([0] * count), sampling_ratio=g.pick(1, 2), **options
    )


@move(1)
def transform(g, x):
    require(x.array.dtype == np.float32 and x.array.size > 0)
    x = g.add("Unsqueeze", with_rank(g, x, 2), g.constant([2]))
    x = g.add("Mul", x, g.constant(scale_for(x.array.shape[1]), np.float32))
    return g.add("DFT", x, g.pick(None, g.constant(g.pick(64, 128, 256))), onesided=g.pick(0, 1))


@move(1)
def recur(g, x):
    require(x.array.dtype == np.float32 and x.array.size > 0)
    x, width = with_rank(g, x, 3), g.pick(1, 3, 16)
    (op, gates), ways = g.pick(("GRU", 3), ("LSTM", 4)), g.pick(1, 2)
    weights = [
        g.fresh([ways, gates * width, size], np.float32, scale=scale_for(size) / 2, constant=0.8)
        for size in (x.array.shape[2], width)
    ]
    direction = "bidirectional" if ways == 2 else g.pick("forward", "reverse")
    return g.add(op, x, *weights, outputs=2, hidden_size=width, direction=direction)


def subgraph(g, inputs, nodes, outputs):
    def declare(name, array):
        return helper.make_tensor_value_info(name, np_dtype_to_tensor_dtype(array.dtype), None)

    nodes = [helper.make_node(op, operands, [result]) for result, op, *operands in nodes]
    return helper.make_graph(
        nodes, g.name(), *([declare(*p) for p in ps] for ps in (inputs, outputs))
    )


@move(2)
def branch(g, x):
    require(x.array.dtype == np.float32)
    other, first, second = g.partner(x), g.name(), g.name()
    require(other is not x)
    both = [(first, g.pick("Add", "Max", "Mul"), x.name, other.name)]
    alone = [(second, g.pick("Neg", "Relu", "Identity"), x.name)]
    arms = {
        "then_branch": subgraph(g, [], both, [(first, x.array)]),
        "else_branch": subgraph(g, [], alone, [(second, x.array)]),
    }
    return g.add("If", g.fresh([], np.bool_, constant=0.1), x, other, **arms)


@move(1)
def loop(g, x):
    require(x.array.dtype == np.float32)
    step, goes, state, goes_on, after, row = (g.name() for _ in range(6))
    trips, yes = g.fresh([], np.int64, low=1, high=2, constant=0.3), g.constant(True, np.bool_)
    nodes = [(goes_on, "Identity", goes), (after, "Cos", state), (row, "Sub", after, state)]
    inputs = [(step, trips.array), (goes, yes.array), (state, x.array)]
    body = subgraph(g, inputs, nodes, [(goes_on, yes.array), (after, x.array), (row, x.array)])
    for scalar in body.input[:2]:
        scalar.type.tensor_type.shape.SetInParent()
    return g.add("Loop", trips, yes, x, outputs=2, body=body)


def generate(seed):
    g = Builder(seed)
    wanted = g.pick(1, 2, 3, 5, 8, 12, 16)
    while len(g.nodes) < wanted:
        if not g.nodes or g.chance(0.03):
            start = g.fresh(g.shape(g.pick(0, 1, 2, 2, 3, 3, 4, 4, 4)), g.pick(*TYPES), constant=0)
            g.values.append(start)
        x = g.values[-1] if g.chance(0.75) else g.pick(*g.values)
        kept = len(g.nodes), len(g.values)
        try:
            g.pick(*MOVES)(g, x)
        except RejectedError:
            del g.nodes[kept[0] :], g.values[kept[1] :]
    # An output in the middle stops a fusion, and puts guard pages round what would be in the arena.
    made = [value for node in g.nodes for value in node.outputs]
    read = {value for node in g.nodes for value in node.inputs}
    graph = Graph(g.nodes, [value for value in made if value not in read or g.chance(0.1)])
    indexing = [n for n in g.nodes if len(n.inputs) > 1 and n.inputs[1] and n.inputs[1].bad_index]
    graph.outputs += [n.outputs[0] for n in indexing[:1] if n.outputs[0] not in graph.outputs]
    if g.chance(0.35):
        for name, array in graph.feed().items():
            graph.open_axes[name] = {axis for axis in range(array.ndim) if g.chance(0.5)}
    return graph
