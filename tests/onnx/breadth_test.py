"""One library, for inputs of several sizes, against ONNX Runtime or ONNX's own evaluator."""

import itertools

import ml_dtypes
import numpy as np
from numpy.testing import assert_allclose
from onnx import TensorProto, helper

from tests.onnx.agreement import RANDOM, AgreementTest, integers, normal

FLOATS = ["FLOAT4E2M1", "FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ"]
INTEGERS = ["INT2", "UINT2", "INT4", "UINT4"]
SQUEEZE_IF_ONE = """
    one = Constant<value_ints = [1]>()
    last = Shape<start = -1>(x)
    is_one = Equal(last, one)
    axis = Constant<value_ints = [-1]>()
    z = If(is_one) <then_branch = a () => (p) { p = Squeeze(x, axis) },
                    else_branch = b () => (q) { q = Identity(x) }>"""


class BreadthTest(AgreementTest):
    def test_each_rank_gets_a_version(self):
        model = self.write(f"""g (float[n,m] x) => (float[k] y) {{ {SQUEEZE_IF_ONE}
            s = Softmax(z)  flat = Flatten<axis = 0>(s)  y = Reshape(flat, axis) }}""")
        self.agree(model, [normal(3, 1)], [normal(3, 2)], [normal(1, 1)])

    def test_a_branch_that_does_not_suit_the_sizes_fails_only_if_it_is_taken(self):
        self.write("""g (float[2,3] x, bool c) => (y) { y = If(c) <
            then_branch = a () => (p) { p = MatMul(x, x) },
            else_branch = b () => (q) { q = Neg(x) }> }""")
        x = normal(2, 3)
        assert_allclose(self.outputs_of("m.onnx", x=x, c=False)[0], -x)
        self.assertRegex(self.error_of("m.onnx", x=x, c=True), "cannot run: .*MatMul")

    def test_a_run_fails_if_its_version_cannot_exist(self):
        for rest in "y = Gemm(z, w)", "y = MatMul(z, w)":
            graph = f"g (float[n,4,m] x) => (float[n,3] y) {{ {SQUEEZE_IF_ONE} {rest} }}"
            self.agree(self.write(graph, w=normal(4, 3)), [normal(1, 4, 1)], [normal(5, 4, 1)])
            self.assertIn("error", self.error_of("m.so", x=normal(2, 4, 4)))

    def test_a_version_that_the_values_rule_out_fails_the_run(self):
        model = self.write("""g (bool c, float[2,2] x) => (float[2,2] y) {
            z = If(c) <then_branch = a () => (p) { p = Det(x) },
                       else_branch = b () => (q) { q = Neg(x) }>
            y = Gemm(z, x) }""")
        self.agree(model, [np.array(False), normal(2, 2)])
        self.assertIn("a rank that", self.error_of("m.so", c=np.array(True), x=normal(2, 2)))

    def test_squeezing_every_open_axis(self):
        graph = """g (float[n,m,3] x) => (float[k,3] y) {
            z = Squeeze(x)  s = Softmax<axis=0>(z)  y = Reshape(s, to) }"""
        runs = [[normal(n, m, 3)] for n in (1, 2) for m in (1, 4)]
        self.agree(self.write(graph, to=np.int64([-1, 3])), *runs)

    def test_a_loop_appends_to_a_sequence(self):
        model = self.write("""
            g (int64 n, float[2,m] x) => (float[2,?] y, float[2,m,?] s, float[2,m] at, int64 count)
            <bool yes = {1}, int64 back = {-2}> {
              first = SequenceConstruct(x)
              h, grown = Loop(n, yes, x, first) <body = b (int64 i, bool c, float[2,m] v,
                  seq(float[2,m]) list) => (bool d, float[2,m] w, seq(float[2,m]) longer) {
                d = Identity(c)  w = Sin(v)  longer = SequenceInsert(list, w) }>
              all = SequenceInsert(grown, h)
              y = ConcatFromSequence<axis = 1>(all)
              s = ConcatFromSequence<axis = -1, new_axis = 1>(all)
              at = SequenceAt(all, back)
              count = SequenceLength(all) }""")
        self.agree(model, *([np.array(n), normal(2, m)] for n, m in [(0, 2), (1, 3), (300, 1)]))

    def test_an_empty_axis_may_be_read_by_a_loop_that_takes_no_step(self):
        self.write("""g (int64 n, float[0,3] x) => (float[?,3] y) { y = Loop(n, "") <body =
            b (int64 i, bool c) => (bool d, row) { d = Identity(c)  row = Gather(x, i) }> }""")
        self.assertEqual(self.outputs_of("m.onnx", n=np.array(0), x=normal(0, 3))[0].shape, (0, 3))
        self.assertIn("index 0 is out", self.error_of("m.onnx", n=np.array(1), x=normal(0, 3)))

    def test_scatters_compile_in_little_memory(self):
        for count in 33, 1024, "k":
            graph = f"g (float[2048] x, int64[{count},1] i, float[{count}] u) => (float[2048] y)"
            size = 70 if count == "k" else count
            places = RANDOM.permutation(2048)[:size, None]
            model = self.write(graph + "{ y = ScatterND(x, i, u) }")
            self.agree(model, [normal(2048), places, normal(size)])

    def test_every_value_of_the_narrow_types_is_read(self):
        for name in [*FLOATS, *INTEGERS, "FLOAT8E8M0"]:
            dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))
            bits = 8 if "8" in name else 2 if name.endswith("T2") else 4
            values = np.arange(1, 2**bits, dtype=np.uint8).view(dtype)
            graph = (
                "g (float x) => (float[n] y) { t = Transpose(w) c = Cast<to=1>(t) y = Mul(c, x) }"
            )
            with self.subTest(name):
                model = self.write(graph, 25, w=values)
                self.agree(model, [np.array(1, np.float32)], evaluator=True, atol=0)

    def test_rounding_to_the_narrow_types(self):
        x = np.float32([a * 2.0**e for a in range(-33, 34) for e in range(-21, 15, 2)] + [1e9])
        for name, saturate in itertools.product([*FLOATS, *INTEGERS], [0, 1]):
            code = getattr(TensorProto, name)
            # A float that is out of range has no defined integer, but an integer wraps.
            first = TensorProto.INT32 if name in INTEGERS else TensorProto.FLOAT
            graph = f"""g (float[n] x) => (float[n] y, float[n] z) <float s = {{0.5}}> {{
                b = Cast<to={first}>(x)
                c = Cast<to={code}, saturate={saturate}>(b)  y = Cast<to=1>(c)
                q = QuantizeLinear<saturate={saturate}>(x, s, zero)
                z = DequantizeLinear(q, s, zero) }}"""
            zero = np.array(name in INTEGERS, helper.tensor_dtype_to_np_dtype(code))
            with self.subTest(name, saturate=saturate):
                given = x[abs(x) < 100] if name in INTEGERS else x
                self.agree(self.write(graph, 25, zero=zero), [given], evaluator=True, atol=0)

    def test_a_narrow_type_is_never_taken_for_its_holder(self):
        for body in "y = Identity(w)", "y = Add(w, w)":
            self.write(f"g () => (int4[2] y) {{ {body} }}", w=np.ones(2, ml_dtypes.int4))
            self.assertIn("INT4", self.hone("compile", "m.onnx", "-o", "m.so", status=1).stderr)

    def test_gathering_quantised_blocks(self):
        tables = [
            ("", ml_dtypes.int4, (20, 40), (20, 3), (20, 3)),
            (", gather_axis=1", ml_dtypes.uint4, (20, 40), (20, 3), (20, 3)),
            (", bits=4", np.uint8, (20, 24), (20, 3), (20, 2)),
            (", bits=8", np.uint8, (20, 48), (20, 3), (20, 3)),
        ]
        for (flags, dtype, *shapes), zeros in itertools.product(tables, ["", ", z"]):
            q, z = (integers(0, 256, *shape).astype(dtype) for shape in shapes[::2])
            graph = f"""g (int64[n,2] i) => (float[?,?,?] y) {{
                y = com.microsoft.GatherBlockQuantized<block_size=16{flags}>(q, i, s{zeros}) }}"""
            with self.subTest(flags, zeros=zeros):
                self.agree(
                    self.write(graph, q=q, s=normal(*shapes[1]), z=z), [integers(-20, 20, 3, 2)]
                )

    def test_reordered_blocks_of_weights(self):
        q, z = (integers(0, 256, *shape, dtype=np.uint8) for shape in [(5, 4, 8), (5, 2)])
        g = RANDOM.permutation(np.arange(64, dtype=np.int32) // 16)
        x, s = normal(3, 64), normal(5, 4)
        graph = """g (float[n,64] x) => (float[n,5] y) {
            y = com.microsoft.MatMulNBits<K=64, N=5, bits=4, block_size=16>(x, q, s, z, g) }"""
        self.agree(self.write(graph.replace("z, g", '"", g'), q=q, s=s, g=g), [x], atol=1e-4)

        # With g_idx, ONNX Runtime 1.32 ignores the zero points that its documentation applies.
        self.write(graph, q=q, s=s, z=z, g=g)
        q, z = (np.stack([a & 15, a >> 4], -1).reshape(5, -1).astype(np.float32) for a in (q, z))
        (y,) = self.outputs_of("m.onnx", x=x)
        assert_allclose(y, x @ ((q - z[:, g]) * s[:, g]).T, atol=1e-4)

    def test_grouped_attention_with_sinks_and_a_bias(self):
        for flag, rest in [(0, ", , , , ,"), (1, ""), (0, ", , , , bias, sinks")]:
            rest = ",".join(word.strip() or '""' for word in rest.split(",")[1:])
            graph = f"""g (float[1,n,32] x, float[1,1,p,8] k, float[1,1,p,8] v, int32[1] last,
                           int32 all, float[1,1,n,a] bias) => (float[1,n,16] y) {{
                y, nk, nv = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=1,
                    smooth_softmax={flag}>(x, "", "", k, v, last, all{rest and ","}{rest}) }}"""
            runs = [
                [
                    normal(1, n, 32),
                    *normal(2, 1, 1, p, 8),
                    np.int32([n + p - 1]),
                    np.array(n + p, np.int32),
                    normal(1, 1, n, n + p),
                ]
                for n, p in [(3, 0), (1, 4)]
            ]
            self.agree(self.write(graph, sinks=normal(2)), *runs)

    def test_what_the_dynamic_quantiser_writes(self):
        w, zero = integers(-60, 60, 8, 24, dtype=np.int8), np.zeros(24, np.int8)
        graph = """g (float[b,n,8] x, int32[b] lengths) => (float[b,n,8] y) {
            q, s, z = DynamicQuantizeLinear(x)
            y = com.microsoft.QAttention<num_heads=2>(q, w, bias, s, ws, lengths, z, wz) }"""
        model = self.write(graph, w=w, bias=normal(24), ws=abs(normal(24)) / 100, wz=zero)
        self.agree(model, [normal(2, 5, 8), np.int32([5, 2])], [normal(1, 3, 8), np.int32([3])])

        graph = """g (float[n,1,6] x) => (float[n,2,1,4] y) {
            y = com.microsoft.DynamicQuantizeLSTM<hidden_size=4, direction="bidirectional">(
                x, w, r, "", "", "", "", "", s, z, s, z) }"""
        w, r = (integers(-60, 60, 2, rows, 16, dtype=np.int8) for rows in (6, 4))
        model = self.write(
            graph, w=w, r=r, s=abs(normal(2, 16)) / 100, z=np.zeros((2, 16), np.int8)
        )
        self.agree(model, [normal(3, 1, 6)], [normal(8, 1, 6)])

    def test_resizing_open_images(self):
        runs = [[normal(1, 2, *size)] for size in [(17, 23), (4, 40), (9, 7)]]
        for flags, target in [
            ('mode="linear", coordinate_transformation_mode="align_corners"', "half"),
            ('mode="linear", antialias=1', '"", to'),
            ('mode="cubic", antialias=1, exclude_outside=1', "half"),
        ]:
            graph = f"""g (float[1,2,h,w] x) => (float[1,2,?,?] y)
                <float[4] half = {{1, 1, 0.5, 0.5}}, int64[4] to = {{1, 2, 6, 5}}> {{
                y = Resize<{flags}>(x, "", {target}) }}"""
            with self.subTest(flags):
                self.agree(self.write(graph), *runs, evaluator="antialias" in flags)

    def test_filters_of_an_open_number(self):
        model = self.write(
            "g (float[1,3,h,w] x, float[n,3,3,3] f) => (float[1,n,?,?] y) { y = Conv(x, f) }"
        )
        self.agree(model, *([normal(1, 3, 8, n + 2), normal(n, 3, 3, 3)] for n in (1, 5, 37)))

    def test_the_newest_layers_at_open_lengths(self):
        graph = """g (float[b,t,8] x, float[b,t,2] gate) => (float[b,t,8] y, float[b,2,4,4] last,
                      float[b,8,t] c, float[b,8,2] past, float[b,t,8] sums) {
            y, last = LinearAttention<q_num_heads=2, kv_num_heads=2>(x, x, x, "", gate, gate)
            channels = Transpose<perm=[0, 2, 1]>(x)
            c, past = CausalConvWithState<activation="silu">(channels, w)
            sums = LogCumSumExp<axis=1>(x) }"""
        runs = [[normal(2, t, 8) / 2, -abs(normal(2, t, 2)) / 4] for t in (1, 2, 11)]
        self.agree(self.write(graph, 29, w=normal(8, 1, 3)), *runs, evaluator=True)
