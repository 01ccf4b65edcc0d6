"""What hone writes as ONNX passes ONNX's checker, and gives the same results on ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime

from tests.command import CommandTest
from tests.fuzz.moves import generate

RANDOM = np.random.default_rng(0)
REFUSED = {
    **dict.fromkeys(["If", "Loop", "GRU", "LSTM"], "it branches, loops"),
    **dict.fromkeys(["Compress", "NonMaxSuppression", "NonZero", "Unique"], "depends on data"),
}


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


class ExportTest(CommandTest):
    def on_onnxruntime(self, name, feed, optimised=True):
        onnx.checker.check_model(self.folder / name, full_check=True)
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.x64quantprecision", "1")  # Or AVX2 saturates.
        if not optimised:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        return onnxruntime.InferenceSession(self.folder / name, options).run(None, feed)

    def check_quantised(self, model, samples, feed):
        np.savez(self.folder / "samples.npz", **samples)
        for name in "q.onnx", "q.relay":
            report = self.report("quantize", model, "--calibration", "samples.npz", "-o", name)
        [expected] = self.outputs_of("q.relay", **feed)
        self.assertLess(relative_error(self.on_onnxruntime("q.onnx", feed)[0], expected), 0.02)
        self.assertLess(relative_error(self.outputs_of("q.onnx", **feed)[0], expected), 0.02)
        graph = onnx.load(self.folder / "q.onnx").graph
        weights = [
            t for t in graph.initializer if t.data_type == onnx.TensorProto.INT8 and len(t.dims) > 1
        ]
        self.assertEqual(len(weights), report["quantized_layers"])
        return graph

    def test_a_quantised_convolutional_network(self):
        images = RANDOM.standard_normal((9, 3, 16, 16), np.float32)
        self.check_quantised("zoo:tiny-cnn", {"input": images[1:]}, {"input": images[:1]})

    def test_a_quantised_transformer(self):
        ids = RANDOM.integers(0, 50, (17, 8))
        samples = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids % 2}
        self.check_quantised("zoo:tiny-bert", samples, {k: v[:1] for k, v in samples.items()})

    def test_open_sizes_stay_open(self):
        weights = ", ".join(map(str, RANDOM.standard_normal(32)))
        self.write_onnx(f"""g (float[batch,length,8] x) => (y) <float[8,4] w = {{{weights}}}> {{
            p = MatMul(x, w) y = Flatten(p) }}""")
        samples = {"x": RANDOM.standard_normal((6, 5, 8), np.float32)}
        graph = self.check_quantised("m.onnx", samples, {"x": samples["x"][:3, :2]})
        self.assertEqual(
            [d.dim_param for d in graph.input[0].type.tensor_type.shape.dim],
            ["batch", "length", ""],
        )

    def test_what_onnx_cannot_hold_is_refused_and_leaves_no_file(self):
        self.write_onnx("g (float[4] x) => (y) { y = NonZero(x) }")
        self.assertIn(
            "depends on data", self.hone("opt", "m.onnx", "-o", "out.onnx", status=1).stderr
        )
        np.savez(self.folder / "samples.npz", input=np.ones((1, 3, 16, 16), np.float32))
        flags = "--calibration", "samples.npz", "--partition", "-o", "out.onnx"
        self.assertIn(".relay", self.hone("quantize", "zoo:tiny-cnn", *flags, status=1).stderr)
        self.assertFalse((self.folder / "out.onnx").exists())

    def test_random_graphs_come_back_the_same(self):
        exported = 0
        for seed in range(170):
            graph = generate(seed)
            onnx.save(graph.model(), self.folder / "m.onnx")
            with self.subTest(seed, graph=str(graph)):
                run = self.hone("opt", "m.onnx", "-o", "out.onnx", status=None)
                if run.returncode != 0:
                    causes = [REFUSED[node.op] for node in graph.nodes if node.op in REFUSED]
                    self.assertRegex(run.stderr, "|".join(["no form in ONNX|not support", *causes]))
                    continue
                exported += 1
                actual = self.on_onnxruntime("out.onnx", graph.feed(), optimised=False)
                for array, value in zip(actual, graph.outputs, strict=True):
                    np.testing.assert_allclose(
                        array, value.array, rtol=1e-4, atol=1e-4, strict=True
                    )
        self.assertGreater(exported, 120)
