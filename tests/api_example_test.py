"""The example that uses hone as a C++ library."""

import re
import subprocess
from pathlib import Path

from tests.command import CommandTest

EXAMPLE = Path("examples/tune_and_run").resolve()


class ExampleTest(CommandTest):
    def example(self, *arguments):
        options = {"cwd": self.folder, "env": {"HOME": str(self.folder)}, "text": True}
        return subprocess.run([EXAMPLE, *arguments], capture_output=True, check=False, **options)

    def test_it_tunes_and_runs_as_the_command_does_and_prints_only_its_own_lines(self):
        run = self.example("zoo:tiny-cnn", "m.so")
        self.assertEqual((run.returncode, run.stderr), (0, ""))
        first = re.fullmatch(r"20 trials\nlogits starts with (\S+), after \S+ ms\n", run.stdout)[1]
        self.assertIn(f"[{first}, ", self.hone("run", "m.so").stdout)
        self.hone("compile", "zoo:tiny-cnn", "--strict", "-o", "again.so")

    def test_a_failure_is_a_status(self):
        run = self.example("missing.onnx", "m.so")
        self.assertEqual(run.returncode, 1)
        self.assertRegex(run.stderr, r"^cannot read missing.onnx")
