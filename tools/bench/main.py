"""Runs studies of hone's speed, and prints them as Markdown: by default, docs/performance.md."""

import argparse
import importlib
import os
import pkgutil
from pathlib import Path

from hone.program import PROGRAM
from tools.bench.bench import Bench, add_round_flags, exit_with

STUDIES = [each.name for each in pkgutil.iter_modules([str(Path(__file__).with_name("studies"))])]
PAGE = (
    "suite untuned sizes serving calls provider pytorch compile lookup scores load growth scaling"
)

INTRODUCTION = """# Performance

This page is the output of `tools/bench/run FOLDER --time {0.time}`, which
[has further studies](benchmarks.md#studies).

A machine's speed drifts, so engines take turns, in {0.rounds} rounds of {0.seconds:g} s each, on
{0.threads} threads. Times are medians in ms. A speed-up is the faster peer's time over hone's, as
the median of the rounds, so it need not equal the ratio of the medians. Each engine has a process
of its own, which is frozen between turns, and each turn's outputs are
[checked](benchmarks.md#comparing-engines). A tuned network has had `--time {0.time}`.
"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench/run", description=__doc__)
    parser.add_argument("folder", type=Path, help="for models, records and libraries; needs 8 GB")
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=", ".join(STUDIES))
    parser.add_argument("--time", default="1m", help="of tuning a network (default: %(default)s)")
    add_round_flags(parser, rounds=9, seconds=0.4)
    flags = parser.parse_intermixed_args()
    if unknown := [name for name in flags.studies if name not in STUDIES]:
        parser.error(f"unknown study {', '.join(unknown)}; choose from {', '.join(STUDIES)}")
    folder = flags.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    settings = flags.time, flags.threads, flags.rounds, flags.seconds
    bench = Bench(folder, folder / "models", PROGRAM, *settings)
    if not flags.studies:
        print(INTRODUCTION.format(bench), end="")
    for name in flags.studies or PAGE.split():
        # A study's docstring is its title and its method.
        study = importlib.import_module(f"tools.bench.studies.{name}")
        print(f"\n## {(study.__doc__ or name).strip()}\n\n{study.run(bench)}", flush=True)


if __name__ == "__main__":
    exit_with("bench", main)
