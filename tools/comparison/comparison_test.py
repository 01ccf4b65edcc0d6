import json
import math
import os
import unittest
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from tools.comparison import report
from tools.comparison.accuracy import tolerance_used
from tools.comparison.engine import Arrays, Case, ComparisonError
from tools.comparison.measure import Measurement, Result
from tools.comparison.worker import Worker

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
        printed = json.loads(json.dumps(report.as_json(results, 2), allow_nan=False))
        self.assertAlmostEqual(printed["geometric_mean_speedup"]["peer"], 4)
        correct = [network["engines"]["hone"]["correct"] for network in printed["networks"]]
        self.assertEqual(correct, [True, False])
        self.assertRegex(report.as_table(results), r"(?s)2.00x \(1.00-5.00\).*WRONG.*mean +4.00x")


class FakeEngine:
    """Counts its runs. The number of threads chooses a way to fail."""

    REFUSE, CRASH = 2, 3

    def __init__(self, case: Case, threads: int) -> None:
        if threads == self.REFUSE:
            raise ValueError("refused")
        self._crash = threads == self.CRASH
        self._runs = 0

    def run(self) -> None:
        if self._crash:
            os._exit(7)
        self._runs += 1

    def outputs(self) -> Arrays:
        return {"runs": np.array(self._runs)}


class WorkerTest(unittest.TestCase):
    def test_each_turn_returns_its_own_outputs(self) -> None:
        with closing(Worker("fake", FakeEngine, CASE, 1)) as worker:
            self.assertEqual([worker.take_turn(0).outputs["runs"] for _ in range(2)], [2, 4])

    def test_failures_name_the_engine_and_the_cause(self) -> None:
        for threads, cause in [(FakeEngine.REFUSE, "refused"), (FakeEngine.CRASH, "status 7")]:
            with (
                closing(Worker("fake", FakeEngine, CASE, threads)) as worker,
                self.assertRaisesRegex(ComparisonError, f"a.onnx: fake: .*{cause}"),
            ):
                worker.take_turn(0)
