"""What ONNX Runtime's optimiser leaves in files, and ONNX's own attention."""

import numpy as np

from tests.onnx.sweep.case import Fixed, floats, integers, node

MS = "com.microsoft."


def tokens(width):
    return [floats(2, 3, width), floats(1, 5, width)]


def weights(*shape):
    return Fixed(floats(*shape) / 2)


def activations():
    for op in "Gelu", "FastGelu", "QuickGelu":
        yield node(MS + op, tokens(8))
    for op in "BiasGelu", "FastGelu":
        yield node(MS + op, tokens(8), weights(8))
    for activation, values in ("Relu", None), ("LeakyRelu", [0.3]), ("Clip", [-1.0, 2.0]):
        operands = floats(1, 2, 5, 5), weights(3, 2, 3, 3), weights(3), floats(1, 3, 3, 3)
        yield node(MS + "FusedConv", *operands, activation=activation, activation_params=values)
    operands = floats(3, 4), weights(5, 4), weights(5)
    yield node(MS + "FusedGemm", *operands, transB=1, alpha=2.0, activation="Tanh")
    yield node(MS + "FusedGemm", *operands, transB=1, activation="LeakyRelu", activation_alpha=0.3)
    for flag in "transA", "transB", "transBatchA", "transBatchB":
        yield node(MS + "FusedMatMul", floats(3, 3, 3), floats(3, 3, 3), alpha=0.5, **{flag: 1})


def normalizations():
    x, scale = tokens(8), weights(8)
    outputs = ["y", "", "", "sum"]
    yield node(MS + "SkipLayerNormalization", x, tokens(8), scale, weights(8), weights(8))
    yield node(MS + "SkipLayerNormalization", x, tokens(8), scale, outputs=outputs, epsilon=0.1)
    yield node(MS + "SkipSimplifiedLayerNormalization", x, tokens(8), scale, outputs=outputs)
    yield node("SimplifiedLayerNormalization", x, scale, epsilon=0.01)
    ids, segments = (integers(0, high, 2, 3, dtype=np.int32) for high in (9, 2))
    shapes = (9, 8), (6, 8), (2, 8), (8,), (8,)
    tables = [weights(*shape) for shape in shapes]
    mask = np.int32([[1, 1, 0], [1, 1, 1]])
    yield node(MS + "EmbedLayerNormalization", ids, segments, *tables, mask, outputs=2)
    tables = [Fixed(integers(0, 256, *shape, dtype=np.uint8)) for shape in shapes]
    scales = [Fixed(np.float32(n / 100)) for n in range(1, 6)]
    zeros = [Fixed(np.uint8(n)) for n in range(100, 150, 10)]
    yield node(
        MS + "QEmbedLayerNormalization", ids, segments, *tables, mask, *scales, *zeros, outputs=2
    )


def attention():
    flags = [np.int32([[1, 1, 0], [1, 1, 1]]), np.int32([[1, 1, 1, 0, 0]])]
    projection = weights(8, 24), weights(24)
    for mask in None, flags, [np.int32([2, 3]), np.int32([4])]:
        for causal in 0, 1:
            options = {"num_heads": 2, "unidirectional": causal}
            yield node(MS + "Attention", tokens(8), *projection, mask, **options)
            inputs = tokens(8), tokens(8), tokens(8), weights(24), mask
            yield node(MS + "MultiHeadAttention", *inputs, **options)
    past = [floats(2, 2, 2, 4, 4), floats(2, 1, 2, 1, 4)]
    options = {"num_heads": 2, "outputs": 2, "unidirectional": 1}
    yield node(MS + "Attention", tokens(8), *projection, None, past, **options)
    x, cache = floats(2, 1, 8), [floats(2, 2, 4, 4), floats(2, 2, 2, 4)]
    inputs = x, x * 2, -x, None, None, floats(1, 2, 1, 5), cache[0], -cache[0]
    yield node(MS + "MultiHeadAttention", *inputs, num_heads=2, outputs=3, scale=0.3)
    for queries, keys, before in (2, 3, 0), (2, 5, 0), (4, 2, 0), (2, 4, 3), (3, 1, 2):
        past = [floats(1, 2, before, 4) for _ in range(2)] if before else []
        inputs = floats(1, queries, 8), floats(1, keys, 8), floats(1, keys, 8), None, None, None
        options = {"num_heads": 2, "unidirectional": 1, "outputs": 3 if before else 1}
        yield node(
            MS + "MultiHeadAttention", *(inputs + tuple(past) if past else inputs[:3]), **options
        )
    for causal in 0, 1:
        inputs = floats(2, 4, 3, 4), floats(2, 2, 3, 4), floats(2, 2, 3, 6)
        yield node("Attention", *inputs, is_causal=causal, opset=23)


def rotary_and_grouped_attention():
    angles = floats(16, 8)
    tables = Fixed(np.cos(angles)), Fixed(np.sin(angles))
    for interleaved in 0, 1:
        for positions in integers(0, 16, 2, 3), np.int64([4]):
            x = floats(2, 3, 32)
            yield node(MS + "RotaryEmbedding", x, positions, *tables, interleaved=interleaved)
    for layout in 0, 1:
        options = {"mrope_section": [4, 2, 2], "mrope_layout": layout, "rotary_embedding_dim": 16}
        inputs = floats(2, 3, 48), integers(0, 16, 3, 2, 3), *tables
        yield node(MS + "MRotaryEmbedding", *inputs, num_heads=2, **options)
    lengths, pasts = (4, 1, 1), (0, 4, 7)
    queries, keys, values = ([floats(1, n, width) for n in lengths] for width in (64, 32, 32))
    cache = [[floats(1, 2, n, 16) for n in pasts] for _ in range(2)]
    totals = [np.int32(n + past) for n, past in zip(lengths, pasts, strict=True)]
    inputs = queries, keys, values, *cache, [np.int32([n - 1]) for n in totals], totals
    heads = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
    for options in {}, {"local_window_size": 2}, {"softcap": 1.5, "scale": 0.5}:
        yield node(MS + "GroupQueryAttention", *inputs, **heads, **options)
    yield node(MS + "GroupQueryAttention", *inputs, *tables, do_rotary=1, **heads)
    positions = [np.int64([[2, 3, 4, 5]]), np.int64([[9]]), np.int64([[1]])]
    yield node(MS + "GroupQueryAttention", *inputs, *tables, positions, do_rotary=1, **heads)


def state_spaces():
    past = [floats(2, 4, 2), floats(1, 4, 2)]
    inputs = [floats(2, 4, 3), floats(1, 4, 1)], weights(4, 1, 3), weights(4), past
    yield node(MS + "CausalConvWithState", *inputs, activation="silu", ndim=1, outputs=2)
    yield node(MS + "GatedAdd", tokens(8), tokens(8), tokens(1))
    for activation in None, "sigmoid":
        yield node(MS + "GatedRMSNorm", tokens(8), weights(4), tokens(8), activation=activation)
    yield node(MS + "LinearAttentionGate", tokens(2), weights(2), weights(2), tokens(2), outputs=2)
    past = [floats(2, 2, 4, 3), floats(1, 2, 4, 3)]
    inputs = tokens(16), tokens(8), tokens(6), past, tokens(2), tokens(2)
    yield node(MS + "LinearAttention", *inputs, q_num_heads=4, kv_num_heads=2, outputs=2)
    inputs = tokens(4), tokens(4), *inputs[2:]
    yield node(MS + "LinearAttention", *inputs, q_num_heads=1, kv_num_heads=2, outputs=2)


KINDS = [activations, normalizations, attention, rotary_and_grouped_attention, state_spaces]
