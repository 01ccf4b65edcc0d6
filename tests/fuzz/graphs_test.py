"""Random graphs under random schedules, against unoptimised ONNX Runtime.

FUZZ_SEEDS=FIRST:END chooses the graphs, and FUZZ_TARGET keeps to one kind of target.
The files of each fault go to the test's outputs.
"""

import os
import shutil
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

import numpy as np
from onnx import helper, numpy_helper

from tests.fuzz.graph import Graph, Node, Value
from tests.fuzz.judge import SHARES, Judge
from tests.fuzz.moves import generate

MOST_FAULTS = 25


class SwappingJudge(Judge):
    """Stands for a compiler that takes subtraction to be commutative."""

    def model_for_hone(self, graph):
        model = graph.model()
        for node in model.graph.node:
            if node.op_type == "Sub":
                node.input[:] = node.input[::-1]
        return model


class DriftingJudge(Judge):
    """Stands for a compiler whose results are off by half as much again as the rule allows."""

    def model_for_hone(self, graph):
        model = graph.model()
        last = model.graph.node[-1]
        result, last.output[0] = last.output[0], "exact"
        model.graph.initializer.append(numpy_helper.from_array(np.float32(1.5e-6), "drift"))
        model.graph.node.append(helper.make_node("Add", ["exact", "drift"], [result]))
        return model


class ClampingJudge(Judge):
    """Stands for a compiler that brings an index into range."""

    def model_for_hone(self, graph):
        model = graph.model()
        bounds = [numpy_helper.from_array(np.int64(v), k) for k, v in (("low", -3), ("high", 2))]
        model.graph.initializer.extend(bounds)
        model.graph.node[0].input[1] = "clamped"
        model.graph.node.insert(0, helper.make_node("Clip", ["i", "low", "high"], ["clamped"]))
        return model


def one_node(op, *inputs):
    result = Value("y", None)
    graph = Graph([Node(op, list(inputs), [result], {})], [result])
    [result.array] = graph.run_on_onnxruntime()
    return graph


class GraphsTest(unittest.TestCase):
    def start(self, kind, only):
        judge = kind(self.enterContext(tempfile.TemporaryDirectory()), only)
        self.addCleanup(judge.close)
        return judge

    def test_agrees_with_onnxruntime(self):
        judge, reports = self.start(Judge, os.environ.get("FUZZ_TARGET")), []
        seeds = range(*map(int, os.environ.get("FUZZ_SEEDS", "0:400").split(":")))
        for seed in seeds:
            graph = generate(seed)
            if fault := judge.find_fault(graph, seed):
                graph, fault = judge.shrink(graph, seed, fault)
                reports.append(f"Seed {seed}: {fault.kind} {fault.detail}\n{graph}")
                print(reports[-1], file=sys.stderr)
                kept = Path(os.environ["TEST_UNDECLARED_OUTPUTS_DIR"], str(seed))
                shutil.copytree(judge.folder, kept, dirs_exist_ok=True)
            if len(reports) == MOST_FAULTS:
                break
        machines = dict(Counter(map(judge.machine_of, seeds)))
        counts = f"Refused: {judge.refusals}. Ill-conditioned: {judge.ill_conditioned}"
        print(f"Graphs: {machines}. {counts}. Bad indices: {judge.bad_indices}", file=sys.stderr)
        self.assertEqual(len(reports), 0)
        self.assertLess(judge.refusals, 5 + len(seeds) / 20)
        self.assertLess(judge.ill_conditioned, 2 + len(seeds) / 200)
        self.assertGreaterEqual(judge.bad_indices, len(seeds) // 50)

    def test_holds_small_values_to_the_absolute_bound(self):
        graph = one_node("Relu", Value("x", -np.ones(8, np.float32)))
        self.assertEqual(
            self.start(DriftingJudge, "x86-64").find_fault(graph, 0).kind, "wrong when interpreted"
        )

    def test_finds_an_index_that_is_clamped(self):
        graph = one_node(
            "Gather", Value("x", np.float32([1, 2, 3])), Value("i", np.int64([0, -1]), bad_index=3)
        )
        self.assertEqual(
            self.start(ClampingJudge, "x86-64").find_fault(graph, 0).kind, "missed a bad index"
        )
        for machine in SHARES:
            self.assertIsNone(self.start(Judge, machine).find_fault(graph, 0))

    def test_finds_and_shrinks_a_planted_fault(self):
        judge = self.start(SwappingJudge, "x86-64")
        graphs = ((seed, generate(seed)) for seed in range(100))
        seed, graph, fault = next(
            (seed, graph, fault)
            for seed, graph in graphs
            if len(graph.nodes) > 5 and (fault := judge.find_fault(graph, seed))
        )
        graph, _ = judge.shrink(graph, seed, fault)
        self.assertEqual([node.op for node in graph.nodes], ["Sub"])
