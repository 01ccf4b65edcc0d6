"""Routines, shared weights, open sizes and optional inputs, against NumPy or ONNX Runtime."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from tests.onnx.agreement import RANDOM, AgreementTest, integers, normal


def boxes(side, *shape):
    corners = RANDOM.random((*shape, 2), np.float32) * side
    return np.concatenate([corners, corners + RANDOM.random(corners.shape, np.float32) * 9], -1)


class RoutinesTest(AgreementTest):
    def test_top_k_is_stable_for_every_k_and_kind_of_data(self):
        for kind, dtype in ("float", "f"), ("double", "d"), ("int64", "q"), ("uint8", "B"):
            self.write(f"""g ({kind}[m,n] x, int64[1] k) => (int64[m,j] i) {{
                y, i = TopK<largest = 0>(x, k) }}""")
            self.hone("compile", "m.onnx", "-o", "m.so")
            few = integers(0, 3, 3000)
            rows = np.stack([integers(0, 250, 3000), few, np.sort(few)[::-1], 0 * few]).astype(
                dtype
            )
            if dtype in "fd":
                rows[0, ::7] = np.resize([np.nan, -0.0, -np.inf, np.inf, -1], 429)
            for n, k in (
                (3000, 0),
                (3000, 1),
                (3000, 7),
                (3000, 900),
                (3000, 3000),
                (17, 16),
                (1, 1),
            ):
                (places,) = self.outputs_of("m.so", x=rows[:, :n], k=np.array([k]))
                assert_array_equal(places, np.argsort(rows[:, :n], kind="stable")[:, :k])

    def test_non_zero_across_pieces(self):
        model = self.write("g (float[m,n] x) => (int64[2,k] y) { y = NonZero(x) }")
        x = normal(130, 131)
        self.agree(model, *([(x > cut).astype("f")] for cut in (-9, 0, 3.5, 9)), [x[:0]])

    def test_a_count_of_few_elements_sees_their_arithmetic_wrap(self):
        for kind, dtype, root in ("int32", "i", 2**16), ("int64", "q", 2**32):
            model = self.write(
                f"g ({kind}[3] x) => (int64[1,k] y) {{ z = Mul(x, x) y = NonZero(z) }}"
            )
            self.agree(model, [np.array([root, 3, 0], dtype)])

    def test_a_size_may_come_from_a_reduction_of_many_elements(self):
        model = self.write(
            """g (bool[30] flags, int64[30] x) => (float[n] y) {
            ones = Cast<to = 7>(flags) terms = Add(ones, x) product = ReduceProd(terms)
            every = ReduceMin(flags) extra = Cast<to = 7>(every) size = Add(product, extra)
            y = ConstantOfShape(size) }""",
            opset=20,
        )
        x = np.array([1, 2] + [0] * 28)
        self.agree(model, [np.ones(30, bool), x], [np.arange(30) != 1, x])

    def test_scatters_apply_their_updates_in_order(self):
        for axis, reduction in (0, "none"), (1, "add"), (2, "max"):
            model = self.write(f"""g (float[a,b,c] x, int64[d,e,f] i, float[d,e,f] u) => (y) {{
                y = ScatterElements<axis = {axis}, reduction = "{reduction}">(x, i, u) }}""")
            runs = [(5, 6, 300), (4, 5, 290)], [(4, 4, 4), (4, 4, 4)], [(4, 4, 4), (0, 4, 4)]
            self.agree(model, *([normal(*x), integers(-4, 4, *i), normal(*i)] for x, i in runs))

    def test_a_long_running_sum_loses_no_term(self):
        self.write("g (float[m,n] x) => (y) { y = CumSum(x, axis) }", axis=np.array(0))
        self.hone("compile", "m.onnx", "-o", "m.so")
        for x in np.full((3_000_000, 1), 0.1, "f"), normal(9, 601):
            (sums,) = self.outputs_of("m.so", x=x)
            assert_allclose(sums, np.cumsum(x, 0, np.float64), rtol=1e-6, atol=1e-6)

    def test_transforms_of_every_length(self):
        for lengths in [1, 2, 3, 64, 97, 1000, 4096], [128], [1031], [12]:
            size = "n" if len(lengths) > 1 else lengths[0]
            self.write(
                f"g (float[m,{size},2] x) => (y, z) {{ y = DFT(x) z = DFT<inverse = 1>(y) }}"
            )
            self.hone("compile", "m.onnx", "-o", "m.so")
            for x in (normal(3, n, 2) for n in lengths):
                y, z = self.outputs_of("m.so", x=x)
                exact = np.fft.fft(x @ np.array([1, 1j]))
                assert_allclose(y @ np.array([1, 1j]), exact, atol=3e-6 * abs(exact).max())
                assert_allclose(z, x, atol=1e-5)

    def test_suppression_of_few_boxes_and_of_thousands(self):
        model = self.write("""g (float[b,n,4] x, float[b,c,n] s, int64[1] most, float[1] overlap,
            float[1] least) => (y) { y = NonMaxSuppression(x, s, most, overlap, least) }""")
        cases = (4000, 10**9, 0.2, -9), (4000, 5, 0.5, 1), (900, 900, 0, -1), (3, 0, 0.5, 0)
        self.agree(
            model,
            *(
                [boxes(200, 2, n), normal(2, 3, n), np.array([most]), *np.float32([[a], [b]])]
                for n, most, a, b in cases
            ),
        )

    def test_boxes_are_pooled_even_if_they_leave_the_image(self):
        for mode, ratio in ("avg", 0), ("avg", 2), ("max", 0):
            model = self.write(
                f"""g (float[2,19,h,w] x, float[n,4] b, int64[n] i) => (y) {{
                y = RoiAlign<mode = "{mode}", sampling_ratio = {ratio}, output_height = 2,
                             output_width = 3>(x, b, i) }}""",
                opset=16,
            )
            places = np.float32([*boxes(12, 6) - 4, [-300, -200, 400, 100]])
            self.agree(model, [normal(2, 19, 9, 8), places, integers(0, 2, 7)])

    def test_a_recurrent_layer_stores_its_weights_once(self):
        weights = {name: normal(2, 4 * 96, 96) / 9 for name in "wr"}
        for steps, lengths in ("t", [1, 15, 16, 37]), (40, [40]), (272, [272]):
            model = self.write(
                f"""g (float[{steps},2,96] x) => (y, h) {{
                y, h = LSTM<hidden_size = 96, direction = "bidirectional">(x, w, r) }}""",
                opset=21,
                **weights,
            )
            self.agree(model, *([normal(n, 2, 96)] for n in lengths))
            # A first step may be packed in another way than the rest.
            self.assertLess(self.stored_bytes(), 1.5 * sum(w.nbytes for w in weights.values()))

    def test_a_quantized_layer_stays_integer_in_a_branch(self):
        model = self.write(
            """g (uint8[4,64] x, bool c) => (y) {
            a = DequantizeLinear(x, s)  b = DequantizeLinear(w, s)
            y = If(c) <then_branch = t () => (float[4,512] p) { p = MatMul(a, b) },
                       else_branch = e () => (float[4,64] q) { q = Relu(a) }> }""",
            s=np.float32(0.01),
            w=integers(-60, 60, 64, 512, dtype=np.int8),
        )
        self.agree(
            model, *([integers(0, 256, 4, 64, dtype=np.uint8), np.array(c)] for c in (True, False))
        )
        self.assertLess(self.stored_bytes(), 64 * 512 * 3)

    def test_convolutions_at_open_sizes(self):
        for dilation in 1, 2, 40:
            model = self.write(
                f"""g (float[n,32,h,v] x) => (y) {{
                y = Conv<dilations = [{dilation}, {dilation}], pads = {[dilation] * 4}>(x, w) }}""",
                opset=21,
                w=normal(48, 32, 3, 3) / 17,
            )
            self.agree(
                model, *([normal(n, 32, h, v)] for n, h, v in [(1, 1, 1), (2, 45, 7), (1, 90, 83)])
            )

    def test_transposed_convolutions_whose_strides_do_not_divide_their_taps(self):
        for taps, strides, groups in ([3, 3], [2, 2], 1), ([5, 4], [3, 2], 2), ([3], [2], 1):
            rank, open_sizes = len(taps), ",".join("hv"[: len(taps)])
            model = self.write(
                f"""g (float[n,4,{open_sizes}] x) => (y) {{ y = ConvTranspose<
                strides = {strides}, pads = {[1] * rank + [0] * rank}, group = {groups},
                output_padding = {[1] * rank}>(x, w) }}""",
                opset=21,
                w=normal(4, 3, *taps),
            )
            self.agree(model, [normal(2, 4, *[5, 7][:rank])], [normal(1, 4, *[1] * rank)])

    def test_images_are_normalised_far_from_zero(self):
        for op in "InstanceNormalization", "GroupNormalization<num_groups = 2>":
            graph = f"g (float[n,6,h,v] x) => (y) {{ y = {op}(x, a, b) }}"
            self.write(graph, opset=21, a=np.ones(6, "f"), b=np.zeros(6, "f"))
            x = normal(2, 6, 9, 5) + 100
            rows = x.reshape(2, 2 if op[0] == "G" else 6, -1).astype(float)
            exact = (rows - rows.mean(2, keepdims=True)) / rows.std(2, keepdims=True)
            assert_allclose(self.outputs_of("m.onnx", x=x)[0], exact.reshape(x.shape), atol=1e-4)

    def test_sizes_that_share_a_name_may_differ(self):
        model = self.write("""g (float[n,m] a, float[n,m] b, float[n] c) => (y, z) {
            y = Add(a, b)  z = Neg(c) }""")
        shapes = [(3, 4), (3, 4), (3,)], [(3, 4), (1, 4), (7,)], [(1, 4), (5, 1), (0,)]
        self.agree(model, *([normal(*shape) for shape in run] for run in shapes))
        self.assertIn("error", self.error_of("m.so", a=normal(3, 4), b=normal(2, 4), c=normal(3)))

    def test_an_input_with_a_default_may_be_left_out(self):
        self.write("g (float[2] x, float t) => (float[2] y) { y = Div(x, t) }", t=np.float32(2))
        self.hone("compile", "m.onnx", "-o", "m.so")
        x = np.float32([4, 8])
        for model in "m.so", "m.onnx":
            assert_array_equal(self.outputs_of(model, x=x)[0], [2, 4])
            assert_array_equal(self.outputs_of(model, x=x, t=np.float32(4))[0], [1, 2])
            self.assertIn("'t' is", self.error_of(model, x=x, t=x))
        self.hone("compile", "m.onnx", "-f", "bundle", "-o", "m.o")

    def test_an_output_may_be_listed_twice(self):
        self.write("g (float[2] x) => (y, z, y) { y = Neg(x)  z = Abs(y) }")
        self.hone("compile", "m.onnx", "-o", "m.so")
        np.savez(self.folder / "twice.npz", x=np.float32([1, 2]))
        self.hone("run", "m.so", "-i", "twice.npz", "-o", "out.npz")
        found = {name: list(array) for name, array in np.load(self.folder / "out.npz").items()}
        self.assertEqual(found, {"y": [-1, -2], "z": [1, 2], "y#2": [-1, -2]})

    def test_random_numbers_follow_their_laws_and_their_seed(self):
        self.write(
            """g (float[n] x) => (a, b, u, c, m) {
            a = RandomNormalLike<mean = 1.0, scale = 2.0>(x)  b = RandomNormalLike(x)
            u = RandomUniform<shape = [40000], low = -1.0>()  c = Bernoulli(x)
            m = Multinomial<sample_size = 40000>(logits) }""",
            opset=21,
            logits=np.log(np.float32([[1, 3, 6]])),
        )
        self.hone("compile", "m.onnx", "-o", "m.so")
        x = np.full(40000, 0.3, "f")
        a, b, u, c, m = self.outputs_of("m.so", x=x, hone_seed=np.array(7))
        assert_allclose([a.mean(), a.std(), (b**4).mean() / 3], [1, 2, 1], atol=0.05)
        assert_allclose([np.corrcoef(a, b)[0, 1], np.corrcoef(b[1:], b[:-1])[0, 1]], 0, atol=0.02)
        assert_allclose(np.quantile(u, [0, 0.25, 1]), [-1, -0.5, 1], atol=0.02)
        assert_allclose([c.mean(), *np.bincount(m[0]) / 40000], [0.3, 0.1, 0.3, 0.6], atol=0.01)
        assert_array_equal(self.outputs_of("m.so", x=x, hone_seed=np.array(7))[0], a)
        others = [self.outputs_of("m.so", x=x, **seed)[0] for seed in ({}, {}, {"hone_seed": 8})]
        self.assertEqual(len({each[0] for each in [a, *others]}), 4)

    def test_each_step_of_a_loop_draws_anew(self):
        self.write(
            """g (int64 n) => (y) { y = Loop(n, yes) <body = b (int64 i, bool c) =>
            (bool d, float[1] r) { d = Identity(c)
                r = RandomUniform<shape = [1], seed = 1.0>() }> }""",
            opset=21,
            yes=np.array(True),
        )
        (first,), (second,) = (self.outputs_of("m.onnx", n=np.array(9)) for _ in range(2))
        self.assertEqual(len(np.unique(first)), 9)
        assert_array_equal(first, second)
