"""Tunes the suite, times it beside ONNX Runtime and OpenVINO, and writes JSON and an HTML page.

Fails on a wrong output, or on a slowdown beyond the measured noise.
"""

import argparse
import fcntl
import math
import os
import sys
from pathlib import Path

from tools.comparison.engine import ComparisonError
from tools.nightly_job import archive, page, verdict
from tools.nightly_job.collect import ROOT, Options, collect
from tools.nightly_job.night import FASTER_PEER, HONE_IN_FLOAT, NightlyError

# As models/export-suite names them. Importing its list would load PyTorch into every engine.
NAMES = [
    "resnet18",
    "resnet50",
    "mobilenetv2",
    "efficientnet_b0",
    "minilm",
    "bert",
    "vit",
    "distilgpt2",
    "resnet50_qdq",
    "mobilenetv2_qdq",
    "minilm_dynamic",
    "resnet50_int8",
    "bert_bf16",
]


def parse_arguments() -> Options:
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
    add("--threads", type=int, default=len(os.sched_getaffinity(0)), help="default: every CPU")
    add("--batch", type=int, default=1, help="the models' batch size (default: %(default)s)")
    add("--rounds", type=int, default=7, help="default: %(default)s")
    add("--seconds", type=float, default=1.0, help="each engine's time in a round (default: 1)")
    add("--hone", type=Path, default=ROOT / "tools/hone", help="default: build this checkout's")
    arguments = parser.parse_intermixed_args()
    for name in ("threads", "batch", "rounds", "seconds"):
        if not 0 < getattr(arguments, name) < math.inf:
            parser.error(f"--{name} must be positive")
    arguments.networks = list(dict.fromkeys(arguments.networks or NAMES))
    if not arguments.models:
        if unknown := [name for name in arguments.networks if name not in NAMES]:
            parser.error(f"unknown network {', '.join(unknown)}; choose from {', '.join(NAMES)}")
        arguments.models = arguments.folder / "models" / f"batch-{arguments.batch}"
    return Options(**vars(arguments))


def run(options: Options) -> int:
    nights = options.folder / "nights"
    earlier = archive.read_nights(nights)
    night = collect(options)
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
            raise NightlyError(f"another job is using {options.folder}; wait for it") from None
        return run(options)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ComparisonError, NightlyError, OSError) as error:
        sys.exit(f"nightly: {error}")
    except KeyboardInterrupt:
        sys.exit("nightly: interrupted")
