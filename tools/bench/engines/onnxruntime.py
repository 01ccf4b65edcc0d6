"""ONNX Runtime, at its best settings for float32."""

from typing import Any

import onnxruntime

from tools.bench.engine import Arrays, Case, Load

onnxruntime.disable_telemetry_events()


class Caller:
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


class Engine:
    def __init__(self, case: Case, load: Load) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.log_severity_level = 3  # It would list each weight that its optimiser drops.
        options.intra_op_num_threads = load.threads
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        self._session = onnxruntime.InferenceSession(case.model, options, ["CPUExecutionProvider"])

    def make_caller(self, inputs: Arrays) -> Caller:
        return Caller(self._session, inputs)
