"""Runs a unittest module, and reports each of its cases to Bazel, so that a skip shows as one."""

import os
import sys
import unittest
from xml.etree import ElementTree


class _Result(unittest.TextTestResult):
    def startTestRun(self) -> None:  # noqa: N802
        self.started: list[str] = []

    def startTest(self, test: unittest.TestCase) -> None:  # noqa: N802
        super().startTest(test)
        self.started.append(test.id())


def _report(result: _Result) -> ElementTree.Element:
    outcomes = dict.fromkeys(result.started, "")
    failed = [test for test, _ in result.failures + result.errors] + result.unexpectedSuccesses
    skipped = [test for test, _ in result.skipped + result.expectedFailures]
    for tag, tests in ("skipped", skipped), ("failure", failed):
        for test in tests:
            outcomes[getattr(test, "test_case", test).id()] = tag  # A subtest counts as its case.
    suite = ElementTree.Element("testsuite")
    for name, tag in outcomes.items():
        case = ElementTree.SubElement(suite, "testcase", name=name)
        if tag:
            ElementTree.SubElement(case, tag)
    return suite


def main(module: str) -> int:
    loader = unittest.TestLoader()
    if pattern := os.environ.get("TESTBRIDGE_TEST_ONLY"):  # Bazel's --test_filter.
        loader.testNamePatterns = [f"*{pattern}*"]
    runner = unittest.TextTestRunner(resultclass=_Result, warnings="default")  # type: ignore[arg-type]
    result = runner.run(loader.loadTestsFromName(module))
    assert isinstance(result, _Result)
    if path := os.environ.get("XML_OUTPUT_FILE"):
        ElementTree.ElementTree(_report(result)).write(path)
    found_any = bool(result.started or result.skipped or pattern)
    return 0 if result.wasSuccessful() and found_any else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
