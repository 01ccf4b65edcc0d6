"""Measures what the cost model and the search achieve, and prints a table for each part."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path

from tools.comparison.engine import ComparisonError
from tools.tuning_benchmark import latency, overheads, ranking, remote
from tools.tuning_benchmark.bench import ROOT, Bench, run

# `trials` and `related` use the records that `untuned` leaves.
PARTS: dict[str, Callable[[Bench], str]] = {
    "scores": ranking.scores,
    "compile": overheads.compiling,
    "lookup": overheads.lookup,
    "untuned": latency.untuned,
    "trials": ranking.trials,
    "related": latency.related,
    "minute": latency.minute,
    "remote": remote.rate,
    "soak": remote.soak,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/benchmark-tuning", description=__doc__)
    parser.add_argument("folder", type=Path, help="for models, records and libraries; needs 4 GB")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {', '.join(PARTS)}")
    parser.add_argument("--programs", type=Path, help="a copy of bazel-bin/tools (default: build)")
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.parts if name not in PARTS]:
        parser.error(f"unknown part {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    if arguments.programs is None:
        run(ROOT / "tools/bazel", "build", "//tools/cli:hone", "//tools/ranker")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    programs = arguments.programs or ROOT / "bazel-bin/tools"
    bench = Bench(arguments.folder.resolve(), programs.resolve(), len(os.sched_getaffinity(0)))
    for name in arguments.parts or PARTS:
        print(f"## {name}\n\n{PARTS[name](bench)}\n", flush=True)


if __name__ == "__main__":
    try:
        main()
    except (ComparisonError, OSError) as error:
        sys.exit(f"benchmark-tuning: {error}")
    except KeyboardInterrupt:
        sys.exit("benchmark-tuning: interrupted")
