"""Checks compiled models against ONNX Runtime, and times them beside it and OpenVINO.

A speed-up is the peer's time over hone's: the median of the rounds, with their range.
"""

import argparse
import json
import math
import os
import sys
from pathlib import Path

from tools.comparison import report
from tools.comparison.engine import Case, ComparisonError, Load
from tools.comparison.measure import PEERS, REFERENCE, measure, measure_starts


def parse_case(text: str) -> Case:
    # Folders may have "=" in their names.
    model, found, library = text.partition(".onnx=")
    if not found or not library:
        raise argparse.ArgumentTypeError(f"expected MODEL.onnx=MODEL.so, not {text}")
    return Case(Path(model + ".onnx"), Path(library))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/compare", description=__doc__)
    add = parser.add_argument
    add(
        "cases",
        nargs="+",
        type=parse_case,
        metavar="MODEL.onnx=MODEL.so",
        help="inputs come from MODEL.npz",
    )
    add("--threads", type=int, default=len(os.sched_getaffinity(0)), help="default: every CPU")
    add("--rounds", type=int, default=5, help="default: %(default)s")
    add("--seconds", type=float, default=1, help="each engine's time in a round (default: 1)")
    add(
        "--peer",
        action="append",
        choices=list(PEERS),
        help=f"default: all; {REFERENCE} always runs",
    )
    add("--callers", type=int, default=1, help="concurrent callers, for throughput and p99")
    add("--starts", type=int, default=0, help="new processes, for load time and peak memory")
    add("--check-only", action="store_true", help="compare outputs and time nothing")
    add("--json", action="store_true", help="print JSON, with every round")
    arguments = parser.parse_intermixed_args()
    for name in ("threads", "rounds", "seconds", "callers"):
        if not 0 < getattr(arguments, name) < math.inf:
            parser.error(f"--{name} must be positive")
    if arguments.starts < 0:
        parser.error("--starts must not be negative")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    for case in arguments.cases:
        for path in (case.model, case.inputs, case.library):
            if not path.is_file():
                raise ComparisonError(f"{path}: no such file")
    peers = arguments.peer or ([] if arguments.check_only else list(PEERS))
    rounds = 0 if arguments.check_only else arguments.rounds

    load = Load(arguments.threads, arguments.callers)
    results = []
    for case in arguments.cases:
        print(f"Running {case.model}", file=sys.stderr)
        results.append(measure(case, peers, load, rounds, arguments.seconds))
        measure_starts(results[-1], load, arguments.starts)
    if arguments.json:
        print(json.dumps(report.as_json(results, load), indent=2))
    else:
        print(report.as_table(results))

    wrong = [
        f"compare: {result.case.model}: {engine}'s output {output} differs from {REFERENCE}'s"
        for result in results
        for engine, measurement in result.engines.items()
        for output in measurement.wrong_outputs
    ]
    for line in wrong:
        print(line, file=sys.stderr)
    return 1 if wrong else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ComparisonError as error:
        sys.exit(f"compare: {error}")
    except KeyboardInterrupt:
        sys.exit("compare: interrupted")
