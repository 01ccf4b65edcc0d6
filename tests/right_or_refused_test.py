"""Values that have no right answer fail the run, and those that have one get it."""

import subprocess
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from tests.command import CommandTest

CLANG = Path("external/programs/clang").resolve()
ROWS = np.arange(6, dtype=np.float32).reshape(3, 2)
IMAGES = np.ones((2, 1, 4, 4), np.float32)

# A node that gives y, its inputs x and i, an i that it must refuse, and the words for that.
ONNX_CASES = [
    ("Gather(x, i)", ROWS, [2, -3], [0, 3], "index 3 is .* -3 and below 3"),
    ("Gather<axis=1>(x, i)", ROWS, [1], [-3], "index -3 is .* -2 and below 2"),
    ("GatherElements(x, i)", ROWS, [[2, 0]], [[0, 2**40]], f"index {2**40} is"),
    ("GatherND(x, i)", ROWS, [[2, 1]], [[0, 2]], "index 2 is .* below 2"),
    ("ScatterND(x, i, one)", ROWS, [[2, 1]], [[0, 3]], "index 3 is .* below 2"),
    ("ScatterElements(x, i, cell)", ROWS, [[-3]], [[-4]], "index -4 is"),
    ("ReverseSequence(x, i)", ROWS, [3, 0], [1, 4], "length 4 is .* below 4"),
    ("NegativeLogLikelihoodLoss<ignore_index=9>(x, i)", ROWS, [0, 9, 1], [0, 2, 1], "label 2 is"),
    ("TensorScatter(x, pair, i)", ROWS[None], [2], [3], "write index 3 is .* below 3"),
    ("RoiAlign(x, box, i)", IMAGES, [1], [2], "batch index 2 is"),
    ("MaxUnpool<kernel_shape=[2]>(x, i)", ROWS[:1, None], [[[0, 2]]], [[[0, 3]]], "index 3 is"),
    (
        "RotaryEmbedding(x, angles, angles, i)",
        ROWS[None, None],
        [[0, 1, 1]],
        [[0, 1, 2]],
        "position 2 is",
    ),
    ("Attention(x, x, x, , , , i)", ROWS[None, None], [3], [4], "nonpad_kv_seqlen 4 is"),
    ("Div(x, i)", np.int64([7]), [2], [0], "divided by zero"),
    ("Mod(x, i)", np.int64([7]), [-2], [0], "divided by zero"),
]
CONSTANTS = """<float[1] one = {1}, float[1,1] cell = {1}, float[1,1,2] pair = {1, 2},
    float[1,4] box = {0, 0, 2, 2}, float[2,1] angles = {1, 0}>"""

BUNDLE_MAIN = """
#include <stdio.h>
#include "m.h"
static char workspace[M_WORKSPACE_BYTES(1)];
int main(void) {
  const float x[3] = {1, 2, 3};
  int64_t i[2] = {0, 7};
  float y[2];
  const struct m_inputs inputs = {x, i};
  const struct m_outputs outputs = {y};
  const int status = m_run(&inputs, &outputs, workspace);
  const struct m_failure failure = m_last_failure(workspace);
  i[1] = -1;
  printf("%d %s %d %d %d, ", status, failure.what, (int)failure.value, (int)failure.low,
         (int)failure.end);
  printf("%d", m_run(&inputs, &outputs, workspace));
}
"""


def declare(name, array, is_open):
    sizes = [f"{name}{axis}" if is_open else str(size) for axis, size in enumerate(array.shape)]
    return f"{'float' if array.dtype == np.float32 else array.dtype}[{','.join(sizes)}] {name}"


class IndexTest(CommandTest):
    def test_each_onnx_operator_names_the_node_the_value_and_the_bound(self):
        for call, x, good, bad, words in ONNX_CASES:
            for is_open in False, True:
                with self.subTest(call, is_open=is_open):
                    inputs = f"{declare('x', x, is_open)}, {declare('i', np.array(good), False)}"
                    self.write_onnx(f"g ({inputs}) => (y) {CONSTANTS} {{ [culprit] y = {call} }}")
                    self.hone("compile", "m.onnx", "-o", "m.so")
                    self.outputs_of("m.so", x=x, i=np.array(good))
                    error = self.error_of("m.so", x=x, i=np.array(bad))
                    self.assertRegex(error, f"node 'culprit': .*{words}")

    def test_a_loop_fails_at_the_step_that_leaves_the_axis(self):
        self.write_onnx("""g (float[n,2] x, int64 trips) => (rows) {
            rows = Loop(trips, "") <body = b (int64[1] i, bool c) => (d, row) {
                d = Identity(c) [step] row = Gather(x, i) }> }""")
        self.hone("compile", "m.onnx", "-o", "m.so")
        assert_array_equal(self.outputs_of("m.so", x=ROWS, trips=3)[0], ROWS[:, None])
        self.assertIn("node 'step': the index 3 is", self.error_of("m.so", x=ROWS, trips=9))

    def test_relay_checks_all_but_the_modes_of_take(self):
        head = "def @main(%x: Tensor[(3), float32], %i: Tensor[(1), int64])"
        x, i = np.float32([1, 2, 3]), np.int64([4])
        for mode, value in ("clip", 3), ("wrap", 2), ("fast", 3):
            (self.folder / "m.relay").write_text(f'{head} {{ take(%x, %i, mode="{mode}") }}')
            assert_array_equal(self.outputs_of("m.relay", x=x, i=i), [[value]])
        for call in (
            "gather(%x, %i, axis=0)",
            "gather_nd(%x, %i)",
            "adv_index((%x, %i))",
            'scatter(%x, %i, cast(%i, dtype="float32"))',
            "scatter_nd(%x, %i, 1f)",
        ):
            with self.subTest(call):
                (self.folder / "m.relay").write_text(f"{head} {{ {call} }}")
                self.assertIn("index 4 is out of range", self.error_of("m.relay", x=x, i=i))

    def test_a_check_survives_being_optimised_and_saved(self):
        self.write_onnx("g (float[3,2] x, int64[1,2] i) => (y) { [pick] y = GatherND(x, i) }")
        for saved in "saved.relay", "saved.onnx":
            self.hone("opt", "m.onnx", "--passes", "optimize", "-o", saved)
            assert_array_equal(self.outputs_of(saved, x=ROWS, i=[[-1, 1]]), [[5]])
            self.assertIn("is out of range", self.error_of(saved, x=ROWS, i=[[0, 2]]))

    def test_a_check_that_bounds_settle_has_no_kernel(self):
        for index, checks in ("ArgMax<keepdims=0>(s)", 0), ("Cast<to=7>(s)", 1):
            self.write_onnx(
                f"g (float[3,2] x, float[3] s) => (y) {{ i = {index} y = Gather(x, i) }}"
            )
            kernels = self.report("compile", "m.onnx", "-o", "m.so")["schedules"]
            self.assertEqual(sum("range_report" in k["description"] for k in kernels), checks)

    def test_a_bundle_says_what_failed_and_runs_again(self):
        self.write_onnx("g (float[3] x, int64[2] i) => (y) { [pick] y = Gather(x, i) }")
        self.hone("compile", "m.onnx", "-f", "bundle", "-o", "m.o", "--threads", "1")
        (self.folder / "main.c").write_text(BUNDLE_MAIN)
        subprocess.check_call(
            [CLANG, "-fuse-ld=lld", "main.c", "m.o", "-o", "main"], cwd=self.folder
        )
        printed = subprocess.check_output(self.folder / "main", text=True)
        self.assertEqual(printed, "3 node 'pick': the index 7 -3 3, 0")

    def test_seeded_inputs_are_valid(self):
        self.write_onnx("""g (float[1,2] x, int64[9] i, int32[9] n) => (y, z) {
            y = Gather(x, i) z = Div(n, n) }""")
        self.hone("tune", "m.onnx", "--trials", "1", "-o", "m.so")
        for model in "m.onnx", "m.so":
            self.hone("run", model)


class ArithmeticTest(CommandTest):
    def floats(self, dtype, count=4000):
        """Of every exponent, without the denormal ones that kernels flush."""
        limits, random = np.finfo(dtype), np.random.default_rng(0)
        exponents = random.integers(limits.minexp + limits.nmant + 1, limits.maxexp, (2, count))
        return np.ldexp(
            random.uniform(0.5, 0.99, (2, count)) * random.choice([-1, 1], (2, count)), exponents
        ).astype(dtype)

    def test_remainders_of_floats_are_exact(self):
        for dtype, name in (np.float32, "float"), (np.float64, "double"):
            special = np.array(
                [[1, 1, np.inf, 5, -5, 0, np.nan], [0.1, 0, 2, np.inf, np.inf, 3, 1]], dtype
            )
            a, b = np.concatenate([self.floats(dtype), special], axis=1)
            self.write_onnx(
                f"g ({name}[n] a, {name}[n] b) => (y, z) {{ y = Mod<fmod=1>(a, b) z = Mod(a, b) }}",
                opset=28,
            )
            with np.errstate(invalid="ignore"):
                assert_array_equal(
                    self.outputs_of("m.onnx", a=a, b=b), [np.fmod(a, b), np.mod(a, b)]
                )

    def test_sines_of_any_angle(self):
        for dtype, name, error in (np.float32, "float", 2e-7), (np.float64, "double", 2e-14):
            x = self.floats(dtype).ravel()
            self.write_onnx(f"g ({name}[n] x) => (s, c) {{ s = Sin(x) c = Cos(x) }}")
            wide = x.astype(np.float64)
            assert_allclose(
                self.outputs_of("m.onnx", x=x), [np.sin(wide), np.cos(wide)], rtol=0, atol=error
            )

    def test_a_softmax_of_open_length_stays_accurate(self):
        self.write_onnx("g (float[n] x) => (y) { y = Softmax(x) }")
        self.hone("compile", "m.onnx", "-o", "m.so")
        x = np.full(4_000_000, -1, np.float32)
        x[0] = 0
        powers = np.exp(x.astype(np.float64))
        assert_allclose(self.outputs_of("m.so", x=x)[0], powers / powers.sum(), rtol=1e-5)

    def test_compress_ignores_flags_beyond_the_axis(self):
        self.write_onnx("g (float[3] x, bool[5] c) => (y) { y = Compress(x, c) }")
        flags = np.array([1, 0, 1, 1, 1], bool)
        assert_array_equal(self.outputs_of("m.onnx", x=np.float32([1, 2, 3]), c=flags), [[1, 3]])


class RelayInputsTest(CommandTest):
    def test_only_random_params_makes_up_values(self):
        text = "def @main(%a: Tensor[(?), float32], %b: Tensor[(2), float32]) { %a + %b }"
        (self.folder / "m.relay").write_text(text)
        for flags, inputs in ((), ["a", "b"]), (("--random-params",), ["a"]):
            self.hone("compile", "m.relay", "--input-shapes", "a:[2]", *flags, "-o", "m.so")
            self.assertEqual([x["name"] for x in self.report("inspect", "m.so")["inputs"]], inputs)
