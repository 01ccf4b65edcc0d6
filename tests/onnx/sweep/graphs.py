"""The structure of a model: its interface, scopes, loops and functions."""

import numpy as np
from onnx import helper

from tests.onnx.sweep.case import Fixed, floats, graph, integers, ints, text

BOTH = [np.True_, np.False_]


def interfaces():
    x = [floats(2, 3), floats(4, 3)]
    for inputs in x, x[0]:
        case = text(
            "y = Add(x, w) z = Identity(y)", "x y z s w", x=inputs, s=floats(), w=Fixed(floats(3))
        )
        # ONNX Runtime wants the types of outputs that no node gives.
        for output in case.model.graph.output:
            output.type.tensor_type.elem_type = 1
        yield case
    yield text("y = Neg(w)", "y", unused=floats(2), w=Fixed(floats(3)), idle=Fixed(floats(1)))
    case = text("y = Sub(w, x)", "y", 8, x=floats(3), w=Fixed(floats(3)))
    case.model.ir_version = 3
    case.model.graph.input.insert(0, helper.make_tensor_value_info("w", 1, [3]))
    yield case


def awkward_names():
    names = [
        "a.b",
        "a/b",
        "a:b",
        "a b",
        "a_b",
        "0",
        "00",
        "int",
        "main",
        "é",
        "名",
        '"\\%s\n',
        "*/",
    ]
    nodes = [helper.make_node("Neg", [name], [f"{name}:0"], name=name) for name in names]
    for rows in [2], [2, 3]:
        values = {name: [floats(count) for count in rows] for name in names}
        yield graph("names", nodes, [f"{name}:0" for name in names], values)


def external_data():
    for one_file in True, False:
        case = text(
            "m = MatMul(x, w) c = Cast <to = 1> (odd) s = Add(m, c) y = Reshape(s, shape)",
            "y",
            x=floats(2, 4),
            odd=Fixed(integers(0, 9, 3, dtype=np.uint8)),
            w=Fixed(floats(4, 3)),
            shape=[np.int64([3, 2])],
        )
        case.saving = {"save_as_external_data": True, "size_threshold": 0, "location": "w.bin"}
        case.saving["all_tensors_to_one_file"] = one_file
        yield case


def branches():
    yield text(
        """n = Neg(x)
        y = If(p) <then_branch = a () => (float[] r) {
            r = If(q) <then_branch = b () => (float[] t) { t = Add(n, w) },
                       else_branch = c () => (float[] t) { t = Mul(x, z) }>
        }, else_branch = d () => (float[] r) { r = Concat <axis = 0> (z, z) }>""",
        "y",
        p=[*BOTH, np.True_],
        q=[np.True_, np.True_, np.False_],
        x=floats(3),
        z=floats(3),
        w=Fixed(floats(3)),
    )
    # As PyTorch exports a squeeze: the branches differ in rank.
    yield text(
        """s = Shape <start = 1> (x) p = Equal(s, one)
        y = If(p) <then_branch = a () => (float[] r) { r = Squeeze(x, one) },
                   else_branch = b () => (float[] r) { r = Identity(x) }>""",
        "y",
        x=[floats(3, 1), floats(2, 1)],
        one=ints(1),
    )


def loops():
    counts = [np.int64(3), np.int64(1), np.int64(300)]
    for count in counts, Fixed(counts[0]), Fixed(counts[2]):
        yield text(
            """y, rows = Loop(n, go, x) <body = b (int64 i, bool c, float[3] s)
                    => (bool d, float[3] t, float[3] row) {
                d = Identity(c) f = Cast <to = 1> (i) h = Mul(s, w) t = Add(h, f)
                row = Neg(t) }>""",
            "y rows",
            n=count,
            go=Fixed(np.True_),
            x=floats(3),
            w=Fixed(floats(3) / 4),
        )
    yield text(
        """y = Loop("", go, x) <body = b (int64 i, bool c, float[N] s) => (bool d, float[M] t) {
            t = Concat <axis = 0> (s, x) n = Size(t) d = Less(n, limit) }>""",
        "y",
        go=[*BOTH, np.True_],
        x=floats(2),
        limit=[np.int64(9), np.int64(9), np.int64(0)],
    )
    for x in floats(3, 5), [floats(3, 5), floats(3, 1)]:
        yield text(
            """y, rows = Scan(s, x) <num_scan_inputs = 1, scan_input_axes = [1],
                scan_input_directions = [1], scan_output_axes = [-1],
                body = b (float[3] a, float[3] v) => (float[3] t, float[3] row) {
                    t = Add(a, v) row = Mul(t, v) }>""",
            "y rows",
            s=floats(3),
            x=x,
        )


def sequences():
    yield text(
        """parts = SplitToSequence <axis = 1, keepdims = 0> (x) fewer = SequenceErase(parts, last)
        first = SequenceAt(parts, at) more = SequenceInsert(fewer, first)
        y = ConcatFromSequence <axis = 0, new_axis = 1> (more) n = SequenceLength(fewer)""",
        "y n",
        x=[floats(2, 3), floats(5, 3)],
        last=Fixed(np.int64(-2)),
        at=[np.int64(0), np.int64(-1)],
    )
    for count in Fixed(np.int64(1)), Fixed(np.int64(3)):
        yield text(
            """none = SequenceEmpty <dtype = 1> ()
            all = Loop(n, go, none) <body = b (int64 i, bool c, seq(float[]) s)
                    => (bool d, seq(float[]) t) {
                d = Identity(c) f = Cast <to = 1> (i) v = Mul(x, f) t = SequenceInsert(s, v) }>
            y = ConcatFromSequence <axis = 0> (all)""",
            "y",
            n=count,
            go=Fixed(np.True_),
            x=floats(2, 3),
        )


def local_functions():
    functions = """
        <domain: "local", opset_import: ["" : 21]>
        Leak <slope: float = 0.25> (x, top) => (y) {
            t = LeakyRelu <alpha: float = @slope> (x) y = Clip(t, "", top) }
        <domain: "local", opset_import: ["" : 21, "local" : 1]>
        Twice <s> (x, top) => (y, t) {
            t = local.Leak <slope: float = @s> (x, top) y = local.Leak(t, top) }"""
    yield text(
        "y, t = local.Twice <s = 0.5> (x, top) z = local.Leak(x, top)",
        "y t z",
        functions=functions,
        x=[floats(2, 3), floats(1, 3)],
        top=floats(),
    )


def shape_arithmetic():
    yield text(
        """s = Shape(x) none = Slice(s, one, one) lead = Slice(s, zero, one) n = Gather(s, one)
        half = Div(n, two) to = Concat <axis = 0> (none, lead, two, half, rest) y = Reshape(x, to)
        t = Shape(y) zeros = ConstantOfShape(t) z = Add(y, zeros)
        count = Squeeze(n) r = Range(z0, count, z1)""",
        "z r",
        x=[floats(2, 4, 3), floats(1, 10, 3)],
        zero=ints(0),
        one=ints(1),
        two=ints(2),
        rest=ints(-1),
        z0=Fixed(np.int64(0)),
        z1=Fixed(np.int64(1)),
    )


KINDS = [
    interfaces,
    awkward_names,
    external_data,
    branches,
    loops,
    sequences,
    local_functions,
    shape_arithmetic,
]
