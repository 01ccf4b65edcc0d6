"""The engines that hone is compared with, each at its best settings for float32.

Each imports its library when it is made, so that a process holds only one engine.
"""

import sys
from typing import Any

from tools.comparison.engine import Arrays, Case, Load, load_inputs


class OnnxRuntimeCaller:
    def __init__(self, session: Any, inputs: Arrays) -> None:
        self._session = session
        self._names = [output.name for output in session.get_outputs()]
        self._binding = session.io_binding()
        for name, array in inputs.items():
            self._binding.bind_cpu_input(name, array)
        for name in self._names:
            self._binding.bind_output(name)

    def run(self) -> None:
        self._session.run_with_iobinding(self._binding)

    def outputs(self) -> Arrays:
        return dict(zip(self._names, self._binding.copy_outputs_to_cpu(), strict=True))


class OnnxRuntime:
    def __init__(self) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        self._module = onnxruntime

    def load(self, case: Case, load: Load) -> None:
        options = self._module.SessionOptions()
        options.graph_optimization_level = self._module.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.log_severity_level = 3  # It would list each weight that its optimiser drops.
        options.intra_op_num_threads = load.threads
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        self._session = self._module.InferenceSession(case.model, options, ["CPUExecutionProvider"])

    def make_caller(self, inputs: Arrays) -> OnnxRuntimeCaller:
        return OnnxRuntimeCaller(self._session, inputs)


class OpenVinoCaller:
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


class OpenVino:
    def __init__(self) -> None:
        # Importing OpenVINO reports its use over the network, unless this module is missing.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        import openvino

        self._module = openvino

    def load(self, case: Case, load: Load) -> None:
        core = self._module.Core()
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

    def make_caller(self, inputs: Arrays) -> OpenVinoCaller:
        request = self._model.create_infer_request()
        for name, array in inputs.items():
            request.set_tensor(name, self._module.Tensor(array, shared_memory=True))
        return OpenVinoCaller(request)
