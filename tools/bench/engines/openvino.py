"""OpenVINO, at its best settings for float32. Its telemetry package is not installed."""

from typing import Any

import openvino

from tools.bench.engine import Arrays, Case, Load, load_inputs


class Caller:
    def __init__(self, request: Any) -> None:
        self._request = request

    def run(self) -> None:
        self._request.infer(share_outputs=True)

    def outputs(self) -> Arrays:
        return {
            name: self._request.get_tensor(port).data
            for port in self._request.model_outputs
            for name in port.names
        }


class Engine:
    def __init__(self, case: Case, load: Load) -> None:
        core = openvino.Core()
        model = core.read_model(case.model)
        model.reshape({name: list(array.shape) for name, array in load_inputs(case).items()})
        settings = {
            "PERFORMANCE_HINT": "LATENCY" if load.callers == 1 else "THROUGHPUT",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": load.threads,
            # Otherwise it leaves out sibling threads, and may run on fewer than it was given.
            "ENABLE_HYPER_THREADING": True,
        }
        self._model = core.compile_model(model, "CPU", settings)

    def make_caller(self, inputs: Arrays) -> Caller:
        request = self._model.create_infer_request()
        for name, array in inputs.items():
            request.set_tensor(name, openvino.Tensor(array, shared_memory=True))
        return Caller(request)
