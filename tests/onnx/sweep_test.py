"""Compiled code against unoptimised ONNX Runtime, over whole kinds of fault that compilers have."""

import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.onnx.sweep import fusions, graphs, quantized, values, windows
from tests.onnx.sweep.case import reseed


class SweepTest(unittest.TestCase):
    def check(self, module):
        for kind in module.KINDS:
            with self.subTest(kind.__name__), tempfile.TemporaryDirectory() as temporary:
                reseed()
                cases = {f"{temporary}/{number}": case for number, case in enumerate(kind())}
                self.assertTrue(cases)
                for folder, case in cases.items():
                    case.write(Path(folder))
                command = ["tests/onnx/run_cases", "--in-norm", *cases]
                run = subprocess.run(command, capture_output=True, text=True, check=False)
                rows = [line.split("\t") for line in run.stdout.splitlines()]
                faults = [f"{cases[row[2]]}: {row[3]}" for row in rows if row[0] != "passed"]
                faults += [f"{case}: crashed" for case in list(cases.values())[len(rows) :][:1]]
                self.assertFalse(bool(faults), "\n".join(["", *faults, run.stderr]))

    def test_windows(self):
        self.check(windows)

    def test_values(self):
        self.check(values)

    def test_graphs(self):
        self.check(graphs)

    def test_quantized(self):
        self.check(quantized)

    def test_runtime_fusions(self):
        self.check(fusions)
