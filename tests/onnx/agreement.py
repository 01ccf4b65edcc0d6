"""Compiles a graph once, and compares its runs with ONNX Runtime or ONNX's own evaluator."""

import resource

import numpy as np
import onnx
import onnxruntime
from numpy.testing import assert_allclose
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from tests.command import CommandTest

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def integers(low, end, *shape, dtype=np.int64):
    return RANDOM.integers(low, end, shape).astype(dtype)


def in_two_gigabytes():
    resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))


class AgreementTest(CommandTest):
    def write(self, graph, opset=23, **weights):
        self.write_onnx(graph, opset=opset)
        model = onnx.load(self.folder / "m.onnx")
        model.graph.initializer.extend(numpy_helper.from_array(w, n) for n, w in weights.items())
        onnx.save(model, self.folder / "m.onnx")
        return model

    def agree(self, model, *runs, evaluator=False, atol=2e-5):
        self.hone("compile", "m.onnx", "-o", "m.so", preexec_fn=in_two_gigabytes)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3
        options.add_session_config_entry("session.x64quantprecision", "1")
        reference = (
            ReferenceEvaluator(model)
            if evaluator
            else onnxruntime.InferenceSession(model.SerializeToString(), options)
        )
        for run in runs:
            inputs = dict(zip((port.name for port in model.graph.input), run, strict=True))
            expected = reference.run(None, inputs)
            for actual, wanted in zip(self.outputs_of("m.so", **inputs), expected, strict=True):
                assert_allclose(actual, wanted, rtol=1e-3, atol=atol, strict=True)

    def stored_bytes(self):
        return self.report("inspect", "m.so")["weight_bytes"]
