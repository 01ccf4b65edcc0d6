import json
import math
import os
import tempfile
import threading
import unittest
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from tools.bench import contest_report as report
from tools.bench.accuracy import quantized_tolerances, tolerance_used
from tools.bench.bench import Bench
from tools.bench.contest import Measurement, Result
from tools.bench.engine import Arrays, BenchError, Case, Load
from tools.bench.rounds import take_turns
from tools.bench.tables import Ratio, table
from tools.bench.worker import Worker

CASE = Case(Path("a.onnx"), Path("a.so"))


def used(actual: Any, expected: Any) -> float:
    return tolerance_used({"y": np.array(actual)}, {"y": np.array(expected)})["y"]


class AccuracyTest(unittest.TestCase):
    def test_floats_are_judged_by_their_norm(self) -> None:
        self.assertAlmostEqual(used([300.0, 400.1], [300.0, 400.0]), 2, places=3)
        self.assertAlmostEqual(used([1e-6, 0, 0, 0], np.zeros(4)), 0.5)

    def test_matching_nan_and_infinity_are_right(self) -> None:
        self.assertEqual(used([math.nan, math.inf, 1], [math.nan, math.inf, 1]), 0)

    def test_other_differences_are_never_tolerated(self) -> None:
        for actual, expected in [
            ([math.nan], [1.0]),
            ([1.0], [math.nan]),
            ([-math.inf], [math.inf]),
            ([1000001], [1000000]),
            ([[1.0]], [1.0]),
            ([1], [1.0]),
        ]:
            with self.subTest(actual=actual, expected=expected):
                self.assertEqual(used(actual, expected), math.inf)
        self.assertEqual(tolerance_used({}, {"y": np.ones(1)}), {"y": math.inf})


class ReportTest(unittest.TestCase):
    def test_speedups_pair_rounds_and_average_geometrically(self) -> None:
        results = [
            Result(CASE, {"hone": Measurement(ours, {"y": share}), "peer": Measurement(theirs)})
            for ours, theirs, share in [
                ([1.0, 2, 10], [2.0, 10, 10], 0.5),
                ([1.0, 1, 1], [8.0, 8, 8], math.inf),
            ]
        ]
        printed = json.loads(json.dumps(report.as_json(results, Load(2)), allow_nan=False))
        self.assertAlmostEqual(printed["geometric_mean_speedup"]["peer"], 4)
        correct = [network["engines"]["hone"]["correct"] for network in printed["networks"]]
        self.assertEqual(correct, [True, False])
        self.assertRegex(
            report.as_table(results), r"(?s)2.00x \(1.00-5.00\).*WRONG.*mean[ |]+4.00x"
        )

    def test_the_99th_percentile_pools_the_rounds(self) -> None:
        calls = [float(ms) for ms in range(200, 0, -1)]
        hone = Measurement([1.0], {"y": 0}, calls_ms=calls, calls_per_second=[3.0, 9, 4])
        self.assertEqual(hone.serving_figures(), {"calls_per_second": 4, "p99_ms": 198})
        self.assertRegex(report.as_table([Result(CASE, {"hone": hone})]), r"p99_ms . 198.0")


class QuantizedAccuracyTest(unittest.TestCase):
    def test_an_engine_may_err_a_little_more_than_the_reference(self) -> None:
        exact = {"y": np.float32([3, 4])}
        allowed = quantized_tolerances({"y": np.float32([3, 4.4])}, exact)
        self.assertLess(tolerance_used({"y": np.float32([2.55, 4])}, exact, allowed)["y"], 1)
        self.assertGreater(tolerance_used({"y": np.float32([2.45, 4])}, exact, allowed)["y"], 1)


class FakeCaller:
    """Counts its runs. After the very first, each waits for all other callers to be in one."""

    def __init__(self, together: threading.Barrier, runs_alone: int, crash: bool) -> None:
        self._together, self._runs_alone, self._crash = together, runs_alone, crash
        self._runs = 0

    def run(self) -> None:
        if self._crash:
            os._exit(7)
        self._runs += 1
        if self._runs > self._runs_alone:
            self._together.wait(timeout=60)

    def outputs(self) -> Arrays:
        return {"runs": np.array(self._runs)}


class Engine:
    """The number of threads chooses a way to fail."""

    REFUSE, CRASH = 2, 3

    def __init__(self, case: Case, load: Load) -> None:
        if load.threads == self.REFUSE:
            raise ValueError("refused")
        self._crash = load.threads == self.CRASH
        self._together = threading.Barrier(load.callers)
        self._runs_alone = iter([1])

    def make_caller(self, inputs: Arrays) -> FakeCaller:
        return FakeCaller(self._together, next(self._runs_alone, 0), self._crash)


class WorkerTest(unittest.TestCase):
    def worker(self, load: Load) -> Worker:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        case = Case(folder / "a.onnx", folder / "a.so")
        np.savez(case.inputs, x=np.zeros(1))
        return self.enterContext(closing(Worker("fake", __name__, case, load)))

    def test_each_turn_returns_its_own_outputs(self) -> None:
        worker = self.worker(Load(1))
        self.assertEqual([worker.take_turn(0).outputs[0]["runs"] for _ in range(2)], [3, 5])

    def test_callers_run_at_the_same_time(self) -> None:
        turn = self.worker(Load(1, callers=3)).take_turn(0)
        self.assertEqual([outputs["runs"] for outputs in turn.outputs], [3, 2, 2])
        self.assertEqual(len(turn.calls_ms), 3)

    def test_failures_name_the_engine_and_the_cause(self) -> None:
        for threads, cause in [(Engine.REFUSE, "refused"), (Engine.CRASH, "status 7")]:
            with self.assertRaisesRegex(BenchError, f"a.onnx: fake: .*{cause}"):
                self.worker(Load(threads)).take_turn(0)


class RoundsTest(unittest.TestCase):
    def test_each_goes_first_in_turn(self) -> None:
        clock = iter(range(6)).__next__
        self.assertEqual(take_turns({"a": clock, "b": clock}, 3), {"a": [0, 3, 4], "b": [1, 2, 5]})

    def test_a_table_closes_with_the_means_of_its_ratios(self) -> None:
        rows = [{"n": "a|b", "ms": 1.5, "x": Ratio(2)}, {"n": "c", "ms": 1234.0, "x": Ratio(8)}]
        self.assertEqual(
            table(rows).splitlines()[2:],
            [r"| a\|b | 1.50 | 2.00 |", "| c | 1,234 | 8.00 |", "| Geometric mean |  | 4.00 |"],
        )


class ContestTest(unittest.TestCase):
    def test_every_engine_runs_and_a_library_of_another_model_is_caught(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        bench = Bench(folder, folder, Path("tools/cli/hone").resolve(), "1s", 1, 2, 0.01)
        header = '<ir_version: 10, opset_import: ["": 20]> g (float[4] x) => (float[4] y)'
        for op in "Exp", "Neg":
            onnx.save(onnx.parser.parse_model(f"{header} {{ y = {op}(x) }}"), folder / f"{op}.onnx")
            bench.compile(folder / f"{op}.onnx", op)
        np.savez(folder / "Exp.npz", x=np.float32([0, 1, 2, 3]))
        result = bench.compare(Case(folder / "Exp.onnx", folder / "Exp.so"))
        counts = {name: len(engine.rounds_ms) for name, engine in result.engines.items()}
        self.assertEqual(counts, {"hone": 2, "onnxruntime": 2, "openvino": 2})
        with self.assertRaisesRegex(BenchError, "hone's output y differs"):
            bench.compare(Case(folder / "Exp.onnx", folder / "Neg.so"), peers=[])
