"""The engines that hone is compared with, each at its best settings for float32 latency.

Each imports its library when it is made, so that a process holds only one engine.
"""

import sys

from tools.comparison.engine import Arrays, Case, load_inputs


class OnnxRuntime:
    def __init__(self, case: Case, threads: int) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        self._session = onnxruntime.InferenceSession(case.model, options, ["CPUExecutionProvider"])
        self._inputs = load_inputs(case)
        self._names = [output.name for output in self._session.get_outputs()]
        self._binding = self._session.io_binding()
        for name, array in self._inputs.items():
            self._binding.bind_cpu_input(name, array)
        for name in self._names:
            self._binding.bind_output(name)

    def run(self) -> None:
        self._session.run_with_iobinding(self._binding)

    def outputs(self) -> Arrays:
        return dict(zip(self._names, self._binding.copy_outputs_to_cpu(), strict=True))


class OpenVino:
    def __init__(self, case: Case, threads: int) -> None:
        # Importing OpenVINO reports its use over the network, unless this module is missing.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        import openvino

        self._inputs = load_inputs(case)
        core = openvino.Core()
        model = core.read_model(case.model)
        model.reshape({name: list(array.shape) for name, array in self._inputs.items()})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
            # Otherwise it leaves out sibling threads, and may run on fewer than it was given.
            "ENABLE_HYPER_THREADING": True,
        }
        self._model = core.compile_model(model, "CPU", settings)
        self._request = self._model.create_infer_request()
        for name, array in self._inputs.items():
            self._request.set_tensor(name, openvino.Tensor(array, shared_memory=True))

    def run(self) -> None:
        self._request.infer(share_outputs=True)

    def outputs(self) -> Arrays:
        return {
            name: self._request.get_tensor(port).data
            for port in self._model.outputs
            for name in port.names
        }
