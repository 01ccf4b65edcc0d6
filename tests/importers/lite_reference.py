"""Compares hone with LiteRT's reference kernels."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tests.command import CommandTest


class LiteTest(CommandTest):
    def write(self, model):
        (self.folder / "m.tflite").write_bytes(model.bytes())
        return "m.tflite"

    def assert_matches(self, model, *flags, steps=0):
        reference = Interpreter(
            model_content=model.bytes(), experimental_op_resolver_type=OpResolverType.BUILTIN_REF
        )
        reference.allocate_tensors()
        inputs = {}
        for port in reference.get_input_details():
            inputs[port["name"]] = model.values(port["dtype"], port["shape"])
            reference.set_tensor(port["index"], inputs[port["name"]])
        reference.invoke()
        expected = reference.get_tensor(model.graph.outputs[0])
        [actual] = self.outputs_of(self.write(model), *flags, **inputs)
        self.assertEqual((actual.dtype, actual.shape), (expected.dtype, expected.shape))
        self.assertGreater(len(np.unique(expected)), 4)
        tolerance = 1e-4 if expected.dtype.kind == "f" else steps
        np.testing.assert_allclose(actual.astype(float), expected, rtol=0, atol=tolerance)
