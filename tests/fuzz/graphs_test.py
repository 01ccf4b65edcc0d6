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

from tests.fuzz.judge import Judge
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
        print(f"Graphs: {machines}. Refused: {judge.refusals}", file=sys.stderr)
        self.assertEqual(len(reports), 0)
        self.assertLess(judge.refusals, 5 + len(seeds) / 20)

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
