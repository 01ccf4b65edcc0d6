"""Quantises pretrained networks with hone and with ONNX Runtime, and prints their errors.

Both calibrate on the same real photographs or sentences, and are judged on others. An error is
|quantised - float| / |float| over the first output; of a sentence, only its own tokens count.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from models import real_data, runtime_quantizer
from models.runtime_quantizer import Arrays, quantize_dynamically, quantize_statically
from tools.comparison.engine import Case, Load
from tools.comparison.hone_library import HoneLibrary

ROOT = Path(__file__).resolve().parents[2]

DATA: dict[str, Callable[[str], list[Arrays]]] = {
    "resnet18": real_data.photographs,
    "resnet50": real_data.photographs,
    "minilm": partial(real_data.sentences, repository="sentence-transformers/all-MiniLM-L6-v2"),
}


def relative_error(actual: list[Arrays], exact: list[Arrays], samples: list[Arrays]) -> float:
    name = next(iter(exact[0]))
    kept = [s["attention_mask"] != 0 if "attention_mask" in s else slice(None) for s in samples]
    got, wanted = (
        np.concatenate([one[name][rows] for one, rows in zip(outputs, kept, strict=True)])
        for outputs in (actual, exact)
    )
    return float(np.linalg.norm(got - wanted) / np.linalg.norm(wanted))


def run_hone(
    hone: Path, model: Path, flags: list[str], folder: Path, samples: list[Arrays]
) -> list[Arrays]:
    # A process loads a path only once.
    library = Path(tempfile.mkdtemp(dir=folder)) / "model.so"
    quantized = folder / "model.relay"
    for command in (
        ["quantize", model, *flags, "-o", quantized],
        ["compile", quantized, "-o", library],
    ):
        subprocess.run(
            [str(word) for word in (hone, *command)], stdout=subprocess.DEVNULL, check=True
        )
    engine = HoneLibrary()
    engine.load(Case(quantized, library), Load(threads=1))
    results = []
    for sample in samples:
        caller = engine.make_caller({k: np.ascontiguousarray(v) for k, v in sample.items()})
        caller.run()
        results.append({name: array.copy() for name, array in caller.outputs().items()})
    return results


def compare(name: str, model: Path, hone: Path, folder: Path) -> dict[str, float]:
    """The first entry is hone's default."""
    calibration, test = DATA[name]("calibration"), DATA[name]("test")
    exact = runtime_quantizer.run(model, test)
    real_data.save(calibration, folder / "calibration.npz")
    profile = str(folder / "profile.json")
    ours = {
        "hone": ["--calibration", str(folder / "calibration.npz"), "--save-profile", profile],
        "hone, percentile": ["--profile", profile, "--method", "percentile"],
        "hone, entropy": ["--profile", profile, "--method", "entropy"],
    }
    outputs = {label: run_hone(hone, model, flags, folder, test) for label, flags in ours.items()}

    statically = partial(quantize_statically, samples=calibration)
    theirs: dict[str, Callable[[Path, Path], None]] = {"minmax": statically}
    if "attention_mask" in test[0]:
        theirs["minmax, products only"] = partial(statically, operators=["MatMul", "Gemm"])
        theirs["dynamic"] = partial(quantize_dynamically, per_channel=True)
    else:
        theirs["percentile"] = partial(statically, method="Percentile")
    for label, quantize in theirs.items():
        with contextlib.redirect_stdout(sys.stderr):
            quantize(model, folder / "theirs.onnx")
        outputs[f"onnxruntime, {label}"] = runtime_quantizer.run(folder / "theirs.onnx", test)
    return {label: relative_error(actual, exact, test) for label, actual in outputs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/compare-quantizers", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="holds NAME.onnx at batch 1; missing ones are exported")
    add("names", nargs="*", metavar="NAME", help=f"default: {', '.join(DATA)}")
    add("--hone", type=Path, default=ROOT / "tools/hone", help="default: build this checkout's")
    add("--json", action="store_true")
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.names if name not in DATA]:
        parser.error(f"unknown network {', '.join(unknown)}; choose from {', '.join(DATA)}")
    errors = {}
    for name in arguments.names or DATA:
        model = arguments.folder.absolute() / f"{name}.onnx"
        if not model.is_file():
            subprocess.run(
                [ROOT / "models/export-suite", model.parent, name], stdout=sys.stderr, check=True
            )
        with tempfile.TemporaryDirectory(dir=model.parent) as scratch:
            errors[name] = compare(name, model, arguments.hone.absolute(), Path(scratch))
    if arguments.json:
        print(json.dumps(errors, indent=2))
        return
    print("| Network | Quantiser | Error |\n|---|---|--:|")
    for name, by_quantizer in errors.items():
        for label, error in by_quantizer.items():
            print(f"| {name} | {label} | {error:.2%} |")


if __name__ == "__main__":
    try:
        main()
    except (subprocess.CalledProcessError, OSError) as failure:
        sys.exit(f"compare-quantizers: {failure}")
