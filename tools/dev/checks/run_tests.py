"""Runs `bazel test` and counts test cases, where Bazel counts only test programs."""

import json
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def count_cases(report: Path) -> Counter[str]:
    """Reads a JUnit report. One that a crash cut short has no cases."""
    try:
        cases = ElementTree.parse(report).iter("testcase")
    except (OSError, ElementTree.ParseError):
        return Counter()
    return Counter(map(_outcome, cases))


def _outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags or case.get("status") == "notrun" else "passed"


def _count_run(result: dict[str, Any]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            counts += count_cases(Path(unquote(urlparse(output["uri"]).path)))
    if result["status"] != "PASSED":
        counts["failed"] = max(counts["failed"], 1)
    return counts


def count(events: Iterable[dict[str, Any]], succeeded: bool) -> Counter[str]:
    """Totals Bazel's build events. A crash, or a target that does not build, is one failure."""
    counts: Counter[str] = Counter()
    for event in events:
        if "testResult" in event:
            counts += _count_run(event["testResult"])
        elif "targetCompleted" in event["id"] and not event.get("completed", {}).get("success"):
            counts["failed"] += 1
    if not succeeded:
        counts["failed"] = max(counts["failed"], 1)
    return counts


def main(bazel: str, arguments: list[str]) -> int:
    if all(argument.startswith("-") for argument in arguments):
        arguments = [*arguments, "//..."]
    # Ctrl-C reaches Bazel too. Wait for it to stop, and count what ran.
    signal.signal(signal.SIGINT, lambda *_: None)
    with tempfile.NamedTemporaryFile("r", encoding="utf-8", suffix=".json") as log:
        options = ["--keep_going", f"--build_event_json_file={log.name}"]
        status = subprocess.call([bazel, "test", *options, *arguments])
        events = [json.loads(line) for line in log if line.endswith("\n")]
    counts = count(events, succeeded=status == 0)
    skips = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skips}")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
