"""Seeded TFLite models of one operator each, written with LiteRT's own schema."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

SAME, VALID, RELU, RELU6 = 0, 1, 1, 3


class Model:
    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators = [], []
        self.graph.inputs, self.graph.outputs = [], []
        self.model = schema.ModelT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []

    def tensor(self, dtype, shape=(), scale=None, zero=0, axis=0):
        tensor = schema.TensorT()
        tensor.name, tensor.shape = f"t{len(self.graph.tensors)}", list(shape)
        tensor.type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        if scale is not None and np.dtype(dtype).kind != "f":
            scaling = tensor.quantization = schema.QuantizationParametersT()
            scaling.scale, scaling.quantizedDimension = np.ravel(scale).tolist(), axis
            scaling.zeroPoint = [zero + (128 if dtype == "uint8" else 0)] * len(scaling.scale)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, dtype, shape, scale=0.03, zero=-9):
        self.graph.inputs.append(self.tensor(dtype, shape, scale, zero))
        return self.graph.inputs[-1]

    def constant(self, array, scale=None, axis=0):
        array = np.asarray(array, np.int32) if isinstance(array, (int, list)) else array
        number = self.tensor(array.dtype.name, array.shape, scale, axis=axis)
        self.graph.tensors[number].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(array.tobytes(), np.uint8)
        return number

    def values(self, dtype, shape):
        if np.dtype(dtype).kind == "f":
            return self.random.standard_normal(shape).astype(dtype)
        limits = np.iinfo(dtype)
        return self.random.integers(limits.min + 1, limits.max + 1, shape).astype(dtype)

    def call(self, name, inputs, output, options=None, **fields):
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode, code.version = getattr(schema.BuiltinOperator, name), 1
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        operator.opcodeIndex, operator.inputs = len(self.model.operatorCodes), inputs
        operator.outputs = self.graph.outputs = [output]
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options + "Options")
            operator.builtinOptions = getattr(schema, options + "OptionsT")()
            vars(operator.builtinOptions).update(fields)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return self

    def bytes(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def weights(m, dtype, shape, axis=0, scales=None, biases=None):
    channels = shape[axis]
    if scales is None:
        scales = m.random.uniform(0.001, 0.003, channels if dtype == "int8" else 1)
    scales = np.float32(scales)
    if biases is None:
        biases = m.values("int8", channels).astype(np.int32) * 20
    bias = m.values(dtype, channels) if dtype == "float32" else np.int32(biases)
    return [m.constant(m.values(dtype, shape), scales, axis), m.constant(bias, scales * 0.03)]


def convolution(dtype, channels=8, stride=1, activation=0, **scaling):
    m = Model()
    inputs = [
        m.input(dtype, (1, 9, 7, channels)),
        *weights(m, dtype, (6, 3, 2, channels), **scaling),
    ]
    fields = {"strideH": stride, "strideW": 1, "fusedActivationFunction": activation}
    return m.call("CONV_2D", inputs, m.tensor(dtype, (), 0.05, 7), "Conv2D", **fields)


def depthwise(dtype, multiplier=1):
    m = Model()
    inputs = [m.input(dtype, (1, 8, 9, 8)), *weights(m, dtype, (1, 3, 3, 8 * multiplier), 3)]
    fields = {"strideH": 1, "strideW": 2, "dilationHFactor": 2, "depthMultiplier": multiplier}
    output = m.tensor(dtype, (), 0.03, -20)
    return m.call("DEPTHWISE_CONV_2D", inputs, output, "DepthwiseConv2D", **fields)


def dense(dtype, depth=40):
    m = Model()
    inputs = [m.input(dtype, (30, depth)), *weights(m, dtype, (50, depth), scales=[0.02])]
    return m.call("FULLY_CONNECTED", inputs, m.tensor(dtype, (), 0.4, 3), "FullyConnected")


def binary(dtype, name):
    m = Model()
    inputs = [m.input(dtype, (2, 9, 12)), m.input(dtype, (9, 1), 0.021, 11)]
    return m.call(name, inputs, m.tensor(dtype, (), 0.06, -4), name.title())


def all_pairs(seed):
    """Scales in whole ratios, which every fourth has, give results that lie at halves."""
    m = Model(seed)
    dtype, name = ("int8", "uint8")[seed % 2], ("ADD", "ADD", "SUB")[seed % 3]
    scales = m.random.uniform(0.01, 0.1, 3) if seed % 4 else 2.0 ** m.random.integers(-6, -3, 3)
    zeros = m.random.integers(-128, 128, 3).tolist()
    every = m.constant(np.arange(256).astype(dtype), scales[1])
    inputs = [m.input(dtype, (3000, 1), scales[0], zeros[0]), every]
    output = m.tensor(dtype, (), scales[2], zeros[2])
    return m.call(name, inputs, output, name.title(), fusedActivationFunction=seed // 8)


def pool(dtype, name):
    m = Model()
    fields = {"strideH": 2, "strideW": 1, "filterHeight": 3, "filterWidth": 2}
    return m.call(
        name, [m.input(dtype, (1, 8, 7, 5))], m.tensor(dtype, (), 0.03, -9), "Pool2D", **fields
    )


def mean(dtype, side):
    m = Model()
    inputs = [m.input(dtype, (2, side, side, 30)), m.constant([1, 2])]
    return m.call("MEAN", inputs, m.tensor(dtype, (), 0.011, 2), "Reducer")


def unary(dtype, name, scale=0.03, zero=-9, options=None, **fields):
    m = Model()
    return m.call(
        name, [m.input(dtype, (6, 40))], m.tensor(dtype, (), scale, zero), options, **fields
    )


def movement(dtype, name, *constants, options=None, **fields):
    m = Model()
    inputs = [m.input(dtype, (2, 4, 6, 4)), *map(m.constant, constants)]
    return m.call(name, inputs, m.tensor(dtype, (), 0.03, -9), options, **fields)


def exact_models(dtype):
    """Their integers equal the reference kernels'."""
    yield convolution(dtype)
    yield convolution(dtype, channels=3, stride=2, activation=RELU6)
    yield from (depthwise(dtype, multiplier) for multiplier in (1, 2))
    yield from (dense(dtype, depth) for depth in (40, 13))
    yield from (binary(dtype, name) for name in ("ADD", "SUB", "MUL"))
    yield from (pool(dtype, name) for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D"))
    yield from (mean(dtype, side) for side in (3, 4, 7))
    yield movement(dtype, "PAD", [[0, 0], [1, 2], [0, 1], [0, 0]])
    yield movement(dtype, "TRANSPOSE", [0, 3, 1, 2])
    yield movement(dtype, "SPACE_TO_DEPTH", options="SpaceToDepth", blockSize=2)
    yield movement(dtype, "GATHER", [3, 0, 0], options="Gather", axis=2)
    yield movement(dtype, "MIRROR_PAD", [[0, 0], [1, 2], [2, 1], [0, 0]], options="MirrorPad")
    yield movement(dtype, "RESIZE_NEAREST_NEIGHBOR", [7, 9], options="ResizeNearestNeighbor")
    slices = [0, -1, 1, 0], [1, 0, 6, 4], [1, -1, 2, 1]
    yield movement(dtype, "STRIDED_SLICE", *slices, options="StridedSlice", shrinkAxisMask=1)


def close_models(dtype):
    """Their integers may be a step from the reference kernels'."""
    yield unary(dtype, "SOFTMAX", 1 / 256, -128, "Softmax", beta=1.5)
    yield unary(dtype, "LOGISTIC", 1 / 256, -128)
    yield unary(dtype, "TANH", 1 / 128, 0)
    yield unary(dtype, "HARD_SWISH")
    yield unary(dtype, "LEAKY_RELU", options="LeakyRelu", alpha=0.2)
    yield movement(
        dtype, "RESIZE_BILINEAR", [7, 9], options="ResizeBilinear", halfPixelCenters=True
    )


def with_dead_channels():
    """A converter gives such a channel a tiny scale, and so a bias that nearly fills int32."""
    scales = [1e-8, 1e-8, 3e-9, 1e-12, 0.002, 3.0]
    biases = [2**30 + 12345, -(2**30) - 999, 2**31 - 10**6, 2**30, 5, -7]
    return convolution("int8", scales=scales, biases=biases)
