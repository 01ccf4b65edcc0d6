"""The errors of pretrained networks that hone and ONNX Runtime have quantised, on real data."""

import contextlib
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from models import real_data, runtime_quantizer
from models.runtime_quantizer import quantize_dynamically, quantize_statically
from tools.bench.bench import Bench
from tools.bench.engine import Arrays, Case, Load
from tools.bench.engines.hone import Engine

DATA: dict[str, Callable[[str], list[Arrays]]] = {
    "resnet18": real_data.photographs,
    "resnet50": real_data.photographs,
    "minilm": partial(real_data.sentences, repository="sentence-transformers/all-MiniLM-L6-v2"),
}


def relative_error(actual: list[Arrays], exact: list[Arrays], samples: list[Arrays]) -> float:
    """Of the first output. Of a sentence, only its own tokens count."""
    name = next(iter(exact[0]))
    kept = [s["attention_mask"] != 0 if "attention_mask" in s else slice(None) for s in samples]
    got, wanted = (
        np.concatenate([one[name][rows] for one, rows in zip(outputs, kept, strict=True)])
        for outputs in (actual, exact)
    )
    return float(np.linalg.norm(got - wanted) / np.linalg.norm(wanted))


def run_hone(bench: Bench, model: Path, flags: list[str], samples: list[Arrays]) -> list[Arrays]:
    quantized = bench.folder / "quantized.relay"
    bench.hone("quantize", model, *flags, "-o", quantized)
    # A process loads a path only once.
    library = bench.compile(quantized, f"{model.stem}-{Path(flags[-1]).stem}")
    engine = Engine(Case(quantized, library), Load(threads=1))
    results = []
    for sample in samples:
        caller = engine.make_caller({k: np.ascontiguousarray(v) for k, v in sample.items()})
        caller.run()
        results.append({name: array.copy() for name, array in caller.outputs().items()})
    return results


def compare(bench: Bench, name: str) -> dict[str, float]:
    """The first entry is hone's default."""
    model, folder = bench.model(name), bench.folder
    calibration, test = DATA[name]("calibration"), DATA[name]("test")
    exact = runtime_quantizer.run(model, test)
    real_data.save(calibration, folder / "calibration.npz")
    profile = str(folder / "profile.json")
    ours = {
        "hone": ["--calibration", str(folder / "calibration.npz"), "--save-profile", profile],
        "hone, percentile": ["--profile", profile, "--method", "percentile"],
        "hone, entropy": ["--profile", profile, "--method", "entropy"],
    }
    outputs = {label: run_hone(bench, model, flags, test) for label, flags in ours.items()}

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
