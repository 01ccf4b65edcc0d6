import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from tools.dev.checks import unittest_main
from tools.dev.checks.run_tests import count_cases

CASES = """
import unittest

class Mixed(unittest.TestCase):
    def test_passes(self): pass
    def test_skips(self): self.skipTest("no")
    def test_fails_twice(self):
        for i in range(2):
            with self.subTest(i): self.fail()

class Unavailable(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise unittest.SkipTest("no")
    def test_never_runs(self): pass
"""


class ReportTest(unittest.TestCase):
    def run_module(self, text):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "cases.py").write_text(text)
            report = Path(folder, "test.xml")
            env = {**os.environ, "PYTHONPATH": folder, "XML_OUTPUT_FILE": str(report)}
            env.pop("TESTBRIDGE_TEST_ONLY", None)
            command = [sys.executable, unittest_main.__file__, "cases"]
            status = subprocess.run(command, env=env, capture_output=True, check=False).returncode
            return status, count_cases(report)

    def test_a_skip_is_no_pass(self):
        self.assertEqual(self.run_module(CASES), (1, {"passed": 1, "failed": 1, "skipped": 2}))

    def test_a_module_without_cases_fails(self):
        self.assertEqual(self.run_module(""), (1, {}))
