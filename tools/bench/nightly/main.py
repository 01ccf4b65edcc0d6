"""Tunes the suite, times it beside ONNX Runtime and OpenVINO, and writes JSON and an HTML page.

Fails on a wrong output, or on a slowdown beyond the measured noise.
"""

import argparse
import fcntl
import sys
import tempfile
from pathlib import Path

from tools.bench.bench import ROOT, Bench, add_round_flags, exit_with, positive
from tools.bench.engine import BenchError
from tools.bench.night import FASTER_PEER, HONE_IN_FLOAT
from tools.bench.nightly import archive, page, verdict
from tools.bench.suite import NAMES, collect


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/nightly", description=__doc__)
    add = parser.add_argument
    add("networks", nargs="*", metavar="NAME", help=f"default: all of {', '.join(NAMES)}")
    add("--folder", type=Path, help="for reports and history (default: ~/.cache/hone/nightly)")
    add(
        "--models",
        type=Path,
        help="holds NAME.onnx and NAME.npz; missing ones are exported (default: in --folder)",
    )
    add("--time", default="3m", help="tuning time for each network (default: %(default)s)")
    add("--batch", type=positive(int), default=1, help="the models' (default: %(default)s)")
    add("--hone", type=Path, default=ROOT / "tools/hone", help="default: build this checkout's")
    add_round_flags(parser, rounds=7, seconds=1.0)
    arguments = parser.parse_intermixed_args()
    arguments.networks = list(dict.fromkeys(arguments.networks or NAMES))
    if not arguments.models:
        if unknown := [name for name in arguments.networks if name not in NAMES]:
            parser.error(f"unknown network {', '.join(unknown)}; choose from {', '.join(NAMES)}")
        arguments.models = arguments.folder / "models" / f"batch-{arguments.batch}"
    return arguments


def run(options: argparse.Namespace) -> int:
    nights = options.folder / "nights"
    earlier = archive.read_nights(nights)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=options.folder) as scratch:
        paths = Path(scratch), options.models.absolute(), options.hone.absolute()
        settings = options.time, options.threads, options.rounds, options.seconds, options.batch
        night = collect(Bench(*paths, *settings), options.networks, options.folder / "bench.db")
    nights.mkdir(exist_ok=True)
    document = archive.to_json(night, earlier)
    archive.write_whole(nights / f"{night.date.replace(':', '')}.json", document)
    archive.write_whole(options.folder / "latest.json", document)
    archive.write_whole(options.folder / "index.html", page.render(night, earlier))

    for name, network in night.networks.items():
        speedup = network.speedup(HONE_IN_FLOAT if HONE_IN_FLOAT in network.peers else FASTER_PEER)
        share = night.share_of_peak(name)
        peer = HONE_IN_FLOAT if HONE_IN_FLOAT in network.peers else "the faster peer"
        print(f"{name}: {speedup:.2f}x the speed of {peer}, {share:.0%} of float32's peak")
    print(f"Geometric mean: {night.mean_speedup(FASTER_PEER):.2f}x")
    if (quantized := night.quantized_speedup()) is not None:
        print(f"Geometric mean of the quantised files: {quantized:.2f}x")
    print(f"Report: {options.folder / 'index.html'}")
    failures = verdict.failures(night, earlier)
    for failure in failures:
        print(f"nightly: {failure}", file=sys.stderr)
    return 1 if failures else 0


def main() -> int:
    options = parse_arguments()
    options.folder.mkdir(parents=True, exist_ok=True)
    # Two jobs at once would spoil each other's timings.
    with (options.folder / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BenchError(f"another job is using {options.folder}; wait for it") from None
        return run(options)


if __name__ == "__main__":
    exit_with("nightly", main)
