"""The execution provider in the stock onnxruntime wheel. Its CPU provider is the reference."""

import importlib
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from numpy.testing import assert_allclose

from tests.packages.installed import InFolder, import_hone

hone = import_hone()
provider = importlib.import_module("hone.ort")
random = np.random.default_rng(0)

HEADER = '<ir_version: 9, opset_import: ["": 17, "ai.onnx.ml": 3]> g '
AFFINE = """(float[M, K] x, float[K, N] a, float[N] b) => (float[M, N] y) {
  p = MatMul(x, a)
  y = Add(p, b)
}"""


def floats(*shape):
    return random.standard_normal(shape, np.float32)


def build(text, **weights):
    model = onnx.parser.parse_model(HEADER + text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a, n) for n, a in weights.items())
    return model.SerializeToString()


class ProviderTest(InFolder):
    def check(self, model, *feeds, **options):
        """Gives the operators that ran in the last feed, with "hone" for each part of hone's."""
        settings = onnxruntime.SessionOptions()
        settings.enable_profiling = True
        settings.profile_file_prefix = str(self.folder / "profile")
        session = provider.session(model, settings, **options)
        reference = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        for feed in feeds:
            for pair in zip(session.run(None, feed), reference.run(None, feed), strict=True):
                assert_allclose(*pair, rtol=1e-4, atol=1e-4, strict=True)
        events = json.loads(Path(session.end_profiling()).read_text())
        ran = {e["name"]: e["args"] for e in events if e["name"].endswith("_kernel_time")}
        return sorted(
            "hone" if node["provider"] == provider.PROVIDER else node["op_name"]
            for node in ran.values()
        )

    def test_open_sizes_take_one_library(self):
        sizes = [(1, 1, 1), (3, 5, 7), (64, 64, 64), (0, 4, 2), (130, 33, 257)]
        feeds = [{"x": floats(m, k), "a": floats(k, n), "b": floats(n)} for m, k, n in sizes]
        self.assertEqual(self.check(build(AFFINE), *feeds), ["hone"])
        self.assertEqual(len(self.cached_libraries()), 1)
        unnamed = AFFINE.replace("M,", "?,").replace("K", "?").replace("N]", "?]")
        self.assertEqual(self.check(build(unnamed), *feeds), ["hone"])

    def test_sizes_that_do_not_fit_are_an_error(self):
        session = provider.session(build(AFFINE))
        with self.assertRaisesRegex(Exception, "hone: the sizes do not suit .*[34] must be [34]"):
            session.run(None, {"x": floats(2, 3), "a": floats(4, 5), "b": floats(5)})

    def test_an_index_out_of_range_is_an_error(self):
        model = build("(int64[2] i) => (float[2] y) { [pick] y = Gather(w, i) }", w=floats(5))
        self.assertEqual(self.check(model, {"i": np.int64([-5, 4])}), ["hone"])
        with self.assertRaisesRegex(Exception, "node '.*': the index 5 is .* below 5"):
            provider.session(model).run(None, {"i": np.int64([0, 5])})

    def test_weights_and_every_kind_of_attribute(self):
        model = build(
            """(float[1, 8, 12, 12] x, int64[2] size) => (float[1, 16, 12, 12] y, float[?, ?] z) {
              c = Conv<strides=[2, 2], auto_pad="SAME_UPPER">(x, w, b)
              l = LeakyRelu<alpha=0.25>(c)
              y = Resize<mode="linear", exclude_outside=0>(l, , scales)
              z = ConstantOfShape<value=float[1] {3}>(size)
            }""",
            w=floats(16, 8, 3, 3),
            b=floats(16),
            scales=np.float32([1, 1, 2, 2]),
        )
        feed = {"x": floats(1, 8, 12, 12), "size": np.int64([2, 3])}
        self.assertEqual(self.check(model, feed), ["hone"])

    def test_an_unsupported_node_goes_to_the_cpu_provider(self):
        # The sum reads from both sides of it, so it cannot join the first part.
        model = build(
            """(float[N, 6] x) => (float[N, 6] y) {
              t = Tanh(x)
              b = ai.onnx.ml.Binarizer<threshold=0.1>(t)
              s = Add(b, t)
              y = Sigmoid(s)
            }"""
        )
        ran = self.check(model, {"x": floats(4, 6)}, {"x": floats(9, 6)})
        self.assertEqual(ran, ["Binarizer", "hone", "hone"])

    def test_strings_and_branches_stay_with_the_cpu_provider(self):
        model = build(
            """(float[4] x, bool c, string[4] s) => (float[4] y) {
              n = Cast<to=1>(s)
              e = Add(x, n)
              y = If(c) <then_branch = a () => (float[4] r) { r = Mul(e, w) },
                         else_branch = b () => (float[4] r) { r = Sub(e, w) }>
            }""",
            w=floats(4),
        )
        feed = {"x": floats(4), "s": np.array(["1", "2", "3", "4"], object)}
        ran = self.check(model, *[feed | {"c": np.array(c)} for c in (True, False)])
        self.assertEqual(set(ran), {"Cast", "If", "hone"})

    def test_the_cache_follows_weights_and_records(self):
        text = "(float[48, 96] x) => (float[48, 64] y) { p = MatMul(x, w) y = Relu(p) }"
        model, feed = build(text, w=floats(96, 64)), {"x": floats(48, 96)}
        self.check(model, feed)
        [first] = self.cached_libraries()
        written = first.stat().st_mtime_ns
        self.check(model, feed)
        self.assertEqual([path.stat().st_mtime_ns for path in self.cached_libraries()], [written])
        self.check(build(text, w=floats(96, 64)), feed)
        self.assertEqual(len(self.cached_libraries()), 2)

        before = set(self.cached_libraries())
        hone.tune(model, trials=4, progress=False)
        self.check(model, feed)
        [tuned] = set(self.cached_libraries()) - before
        self.assertEqual(json.loads(tuned.with_suffix(".json").read_text())["from_records"], 1)

    def test_tunes_what_lacks_records(self):
        feed = {"x": floats(8, 40), "a": floats(40, 24), "b": floats(24)}
        options = {"db": self.folder / "new.db", "typical_shapes": "x:[8,40] a:[40,24]"}
        for _ in range(2):
            self.check(build(AFFINE), feed, tune="1s", **options)
        [library] = self.cached_libraries()
        self.assertEqual(json.loads(library.with_suffix(".json").read_text())["from_estimate"], 0)

    def test_wrong_options_fail_the_session(self):
        for words, options in {
            "no option 'thread'": {"thread": 2},
            "--threads": {"threads": "many"},
            "none.db": {"db": self.folder / "none.db"},
        }.items():
            with self.assertRaisesRegex(Exception, words):
                provider.session(build(AFFINE), **options)

    def test_threads_share_a_session(self):
        session = provider.session(build(AFFINE))
        feeds = [{"x": floats(m, 9), "a": floats(9, 5), "b": floats(5)} for m in range(1, 100)]
        with ThreadPoolExecutor(8) as pool:
            results = list(pool.map(lambda feed: session.run(None, feed)[0], feeds))
        for feed, result in zip(feeds, results, strict=True):
            assert_allclose(result, feed["x"] @ feed["a"] + feed["b"], atol=1e-4)
