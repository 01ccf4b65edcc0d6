import tempfile
import unittest
from pathlib import Path
from typing import Any

from tools.dev.checks.run_tests import count

PASS = "<testcase/>"
FAIL = "<testcase><failure/><failure/></testcase>"
SKIP = "<testcase><skipped/></testcase>"


class CountTest(unittest.TestCase):
    def result(self, status: str, cases: str) -> dict[str, Any]:
        folder = tempfile.TemporaryDirectory(prefix="a b")
        self.addCleanup(folder.cleanup)
        report = Path(folder.name, "test.xml")
        report.write_text(f"<testsuites><testsuite>{cases}</testsuite></testsuites>")
        outputs = [{"name": "test.xml", "uri": report.as_uri()}]
        return {"id": {}, "testResult": {"status": status, "testActionOutput": outputs}}

    def test_counts_cases(self) -> None:
        events = [self.result("PASSED", 2 * PASS + SKIP), self.result("FAILED", PASS + 2 * FAIL)]
        self.assertEqual(count(events, False), {"passed": 3, "failed": 2, "skipped": 1})

    def test_a_crash_is_a_failure(self) -> None:
        events = [self.result("FAILED", PASS), self.result("TIMEOUT", "<cut short")]
        self.assertEqual(count(events, False), {"passed": 1, "failed": 2})

    def test_each_broken_target_is_a_failure(self) -> None:
        outcomes: list[dict[str, Any]] = [
            {"completed": {"success": True}},
            {"completed": {}},
            {"aborted": {}},
        ]
        events = [{"id": {"targetCompleted": {}}, **outcome} for outcome in outcomes]
        self.assertEqual(count(events, False), {"failed": 2})

    def test_bazel_failing_is_a_failure(self) -> None:
        self.assertEqual(count([], False), {"failed": 1})
