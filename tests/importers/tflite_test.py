"""TFLite files against LiteRT, and damaged ones."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.importers import lite_models as models
from tests.importers.lite_reference import LiteTest


class ResultsTest(LiteTest):
    def test_operators(self):
        for dtype in ("float32", "int8", "uint8"):
            for steps, make in enumerate((models.exact_models, models.close_models)):
                for number, model in enumerate(make(dtype)):
                    with self.subTest(dtype=dtype, steps=steps, number=number):
                        self.assert_matches(model, steps=steps)

    def test_sums_of_every_pair_of_bytes(self):
        for seed in range(16):
            with self.subTest(seed=seed):
                self.assert_matches(models.all_pairs(seed))

    def test_a_bias_that_nearly_fills_its_type(self):
        self.assert_matches(models.with_dead_channels())

    def test_weights_in_float16_and_in_bytes(self):
        for dtype in ("float16", "int8"):
            m = models.Model()
            x, weights = m.input("float32", (3, 32)), m.constant(m.values(dtype, (8, 32)), 0.01)
            if dtype == "float16":
                weights = m.call("DEQUANTIZE", [weights], m.tensor("float32")).graph.outputs[0]
            m.call("FULLY_CONNECTED", [x, weights, -1], m.tensor("float32"), "FullyConnected")
            self.assert_matches(m)

    def test_signatures_and_open_sizes(self):
        m = models.unary("float32", "NEG")
        m.graph.tensors[0].shapeSignature = [-1, 40]
        signature, ports = schema.SignatureDefT(), [schema.TensorMapT(), schema.TensorMapT()]
        for number, port in enumerate(ports):
            port.name, port.tensorIndex = "xy"[number], number
        signature.signatureKey, signature.inputs, signature.outputs = "flip", ports[:1], ports[1:]
        m.model.signatureDefs = [signature]
        self.assertEqual(self.report("inspect", self.write(m))["signatures"], ["flip"])
        self.hone("compile", "m.tflite", "--entry", "flip", "-o", "m.so")
        for rows in (1, 9):
            x = m.values("float32", (rows, 40))
            np.testing.assert_array_equal(self.outputs_of("m.so", x=x)[0], -x)
        error = self.hone("run", "m.tflite", "--entry", "flop", status=1).stderr
        self.assertIn("no signature 'flop'; the model has 'flip'", error)


class BadInputTest(LiteTest):
    def refuses(self, model, words):
        self.assertRegex(self.hone("run", self.write(model), status=1).stderr, words)

    def test_names_what_it_lacks(self):
        m = models.unary("float32", "CUSTOM")
        m.model.operatorCodes[0].customCode = "TFLite_Detection_PostProcess"
        self.refuses(m, "TFLite_Detection_PostProcess")
        m.model.operatorCodes[0].builtinCode = 999
        self.refuses(m, "999")
        m.model.version = 4
        self.refuses(m, "version")

    def test_limits(self):
        m = models.unary("float32", "NEG")
        m.graph.tensors[0].shape = [1] * 33
        self.refuses(m, "dimensions")
        m.graph.tensors[0].shape = [2**25, 2**25]
        self.refuses(m, "elements")
        m = models.Model()
        x = m.input("bool", (1,), None)
        self.refuses(m.call("IF", [x, x], m.tensor("bool"), "If"), "recursive")

    def test_damage_is_an_error_and_never_a_crash(self):
        random = np.random.default_rng(0)
        whole = [model.bytes() for model in models.exact_models("int8")]
        for length in (9, 100, len(whole[0]) - 40):
            (self.folder / "cut").write_bytes(whole[0][:length])
            self.assertRegex(self.hone("run", "cut", status=1).stderr, "damaged|cut")
        for number in range(150):
            damaged = np.frombuffer(whole[number % len(whole)], np.uint8).copy()
            damaged[random.integers(8, len(damaged), 3)] = random.choice([0, 1, 2, 7, 128, 255], 3)
            (self.folder / "bad").write_bytes(damaged.tobytes())
            self.assertIn(self.hone("inspect", "bad", status=None).returncode, (0, 1), number)
