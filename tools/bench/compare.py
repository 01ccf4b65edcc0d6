"""Checks compiled models against ONNX Runtime, and times them beside it and OpenVINO.

A speed-up is the peer's time over hone's: the median of the rounds, with their range.
"""

import argparse
import json
import sys
from pathlib import Path

from tools.bench import contest_report as report
from tools.bench.bench import add_round_flags, exit_with, positive
from tools.bench.contest import PEERS, REFERENCE, measure, measure_starts
from tools.bench.engine import BenchError, Case, Load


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
    add_round_flags(parser, rounds=5, seconds=1.0)
    add("--peer", action="append", choices=PEERS, help=f"default: all; {REFERENCE} always runs")
    add("--callers", type=positive(int), default=1, help="at once, for throughput and p99")
    add("--starts", type=int, default=0, help="new processes, for load time and peak memory")
    add("--check-only", action="store_true", help="compare outputs and time nothing")
    add("--json", action="store_true", help="print JSON, with every round")
    arguments = parser.parse_intermixed_args()
    if arguments.starts < 0:
        parser.error("--starts must not be negative")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    for case in arguments.cases:
        for path in (case.model, case.inputs, case.library):
            if not path.is_file():
                raise BenchError(f"{path}: no such file")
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

    faults = [fault for result in results for fault in result.faults]
    for fault in faults:
        print(f"compare: {fault}", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    exit_with("compare", main)
