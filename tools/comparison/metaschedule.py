"""Gives Apache TVM's MetaSchedule a time budget, then times its library beside hone's.

TVM is not among the pinned peers. Run this module with a Python that has it; see
docs/performance.md. It writes MODEL.tvm.so and the folder MODEL.tvm beside the model.
"""

import argparse
import multiprocessing
import os
import signal
import sys
from pathlib import Path
from typing import Any

from tools.comparison import report
from tools.comparison.engine import Arrays, Case, Load, load_inputs
from tools.comparison.main import parse_case
from tools.comparison.measure import PEERS, measure

# With the defaults of 64 and 512, minutes reach only the first few of a network's tasks.
TRIALS_IN_A_ROUND = 8
POPULATION = 64


def _target(threads: int) -> Any:
    import tvm

    cpu = tvm.target.codegen.llvm_get_system_cpu()
    return tvm.target.Target({"kind": "llvm", "mcpu": cpu, "num-cores": threads})


def _import_model(case: Case, threads: int) -> Any:
    """As TVM's own pipeline for static shapes prepares it."""
    import onnx
    from tvm import relax
    from tvm.relax.frontend.onnx import from_onnx

    shapes = {name: list(array.shape) for name, array in load_inputs(case).items()}
    module = from_onnx(onnx.load(case.model), shape_dict=shapes)
    with _target(threads):
        module = relax.transform.DecomposeOpsForInference()(module)
        module = relax.transform.CanonicalizeBindings()(module)
        return relax.get_pipeline("zero")(module)


def _tune_until_killed(case: Case, threads: int, started: Any) -> None:
    os.setpgid(0, 0)  # Its builders and runners then end with it.
    # The intrinsics take long to load, which should not come out of the budget.
    from tvm.s_tir import meta_schedule, tensor_intrin  # noqa: F401

    # The default loads them again in every round's new workers, and float32 uses none of them.
    def build_candidate(candidate: Any, target: Any, _params: Any) -> Any:
        import tvm
        from tvm.s_tir.transform import RemoveWeightLayoutRewriteBlock

        timed = RemoveWeightLayoutRewriteBlock(skip_tensor_rewrite=True)(candidate)
        return tvm.driver.build(timed, target=target)

    module = _import_model(case, threads)
    started.set()
    meta_schedule.relax_integration.tune_relax(
        module,
        params={},
        target=_target(threads),
        work_dir=str(case.model.with_suffix(".tvm")),
        max_trials_global=1_000_000,
        num_trials_per_iter=TRIALS_IN_A_ROUND,
        builder=meta_schedule.builder.LocalBuilder(f_build=build_candidate),
        strategy=meta_schedule.search_strategy.EvolutionarySearch(population_size=POPULATION),
    )


def tune(case: Case, threads: int, seconds: float) -> None:
    """MetaSchedule has no time limit, so it is killed. What it has recorded by then stays."""
    context = multiprocessing.get_context("spawn")
    started = context.Event()
    tuner = context.Process(target=_tune_until_killed, args=(case, threads, started))
    tuner.start()
    try:
        while tuner.is_alive() and not started.wait(1):
            pass
        tuner.join(seconds)
        if tuner.exitcode:
            sys.exit(f"metaschedule: the tuner ended with status {tuner.exitcode}")
    finally:
        if tuner.pid is not None and tuner.is_alive():
            os.killpg(tuner.pid, signal.SIGKILL)


def build(case: Case, threads: int) -> None:
    import tvm

    module = _import_model(case, threads)
    with _target(threads) as target:
        apply = tvm.relax.transform.MetaScheduleApplyDatabase(str(case.model.with_suffix(".tvm")))
        tvm.compile(apply(module), target).export_library(str(_library(case)))


def _library(case: Case) -> Path:
    return case.model.with_suffix(".tvm.so").absolute()


class TvmCaller:
    def __init__(self, function: Any, inputs: list[Any], names: list[str]) -> None:
        self._function, self._inputs, self._names = function, inputs, names

    def run(self) -> None:
        self._result = self._function(*self._inputs)

    def outputs(self) -> Arrays:
        results = [self._result] if len(self._names) == 1 else self._result
        return {name: result.numpy() for name, result in zip(self._names, results, strict=True)}


class Tvm:
    def load(self, case: Case, load: Load) -> None:
        os.environ["TVM_NUM_THREADS"] = str(load.threads)
        import onnx
        import tvm

        self._tvm = tvm
        self._graph = onnx.load(case.model, load_external_data=False).graph
        self._module = tvm.runtime.load_module(str(_library(case)))

    def make_caller(self, inputs: Arrays) -> TvmCaller:
        machine = self._tvm.relax.VirtualMachine(self._module, self._tvm.cpu())
        tensors = [self._tvm.runtime.tensor(inputs[port.name]) for port in self._graph.input]
        return TvmCaller(machine["main"], tensors, [port.name for port in self._graph.output])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=parse_case, metavar="MODEL.onnx=MODEL.so")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=180, help="for tuning (default: 180)")
    arguments = parser.parse_args()
    os.environ["TVM_NUM_THREADS"] = str(arguments.threads)
    tune(arguments.case, arguments.threads, arguments.seconds)
    build(arguments.case, arguments.threads)
    PEERS["tvm"] = Tvm
    result = measure(arguments.case, ["tvm"], Load(arguments.threads), rounds=5, seconds=1)
    print(report.as_table([result]))
    if wrong := result.engines["tvm"].wrong_outputs:
        print(f"TVM's outputs differ from ONNX Runtime's: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
