"""Runs the hone program in a folder of the test's own."""

import json
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx

HONE = Path("tools/cli/hone").resolve()


class CommandTest(unittest.TestCase):
    search_path = None  # The PATH, for commands that run other programs.

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def hone(self, *arguments, status=0, **options):
        path = {"PATH": self.search_path} if self.search_path else {}
        environment = {"HOME": str(self.folder)} | path
        options = {"cwd": self.folder, "env": environment, "text": True} | options
        run = subprocess.run([HONE, *arguments], capture_output=True, check=False, **options)
        if status is not None:
            self.assertEqual(run.returncode, status, run.stdout + run.stderr)
        return run

    def report(self, *arguments, status=0):
        return json.loads(self.hone(*arguments, "--json", status=status).stdout)

    def write_onnx(self, graph, name="m.onnx", opset=24):
        """`graph` is in ONNX's text format."""
        header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]>'
        onnx.save(onnx.parser.parse_model(header + graph), self.folder / name)

    def outputs_of(self, model, *flags, **inputs):
        np.savez(self.folder / "in.npz", **inputs)
        self.hone("run", model, "-i", "in.npz", "-o", "out.npz", *flags)
        with np.load(self.folder / "out.npz") as outputs:
            return list(outputs.values())

    def error_of(self, model, **inputs):
        np.savez(self.folder / "in.npz", **inputs)
        return self.hone("run", model, "-i", "in.npz", status=1).stderr
