"""Untuned answers, which say most soonest: floats, int8, open sizes and a decoder's state."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime

from models import export_suite, small_decoders
from tools.bench.engine import BenchError, Case, Load
from tools.bench.engines.hone import Engine
from tools.bench.gpu.cases import NETWORKS, encoder
from tools.bench.gpu.engines import run_hone

# Each takes a folder and a target, and gives the words that make `hone run` run what it checked.
Check = Callable[[Path, str], list[object]]


def _verified(model: Path, target: str, *inputs: object) -> list[object]:
    library = model.with_suffix(".so")
    run_hone("compile", model, "--target", target, "-o", library)
    run_hone("verify", model, "--target", target, *inputs)
    return [library, *inputs]


def _resnet(folder: Path) -> Path:
    model, network = folder / "check-resnet18.onnx", NETWORKS["resnet18"]()
    export_suite.export(network, model, dynamo=False)
    export_suite.save_inputs(network.inputs, model)
    return model


def _floats(folder: Path, target: str) -> list[object]:
    model = _resnet(folder)
    return _verified(model, target, "-i", model.with_suffix(".npz"))


def _int8(folder: Path, target: str) -> list[object]:
    model, quantised = _resnet(folder), folder / "check-int8.onnx"
    with np.load(model.with_suffix(".npz")) as inputs:
        np.savez(folder / "samples.npz", **{name: inputs[name][None] for name in inputs.files})
    run_hone("quantize", model, "--calibration", folder / "samples.npz", "-o", quantised)
    return _verified(quantised, target, "-i", model.with_suffix(".npz"))


def _open_sizes(folder: Path, target: str) -> list[object]:
    model, network = folder / "check-open.onnx", encoder(384, 2)
    axes = {name: {0: "batch", 1: "length"} for name in network.inputs}
    export_suite.export(replace(network, open_axes=axes), model, dynamo=False)
    export_suite.save_inputs({k: v[:, :77].repeat(3, 1) for k, v in network.inputs.items()}, model)
    return _verified(model, target, "-i", model.with_suffix(".npz"))


def _decoding(folder: Path, target: str) -> list[object]:
    model = small_decoders.write_decoder(folder / "check-decoder.onnx")
    library = model.with_suffix(".so")
    run_hone("compile", model, "--state", small_decoders.STATE, "--target", target, "-o", library)
    tokens = np.random.default_rng(0).integers(0, small_decoders.WORDS, (1, 150))
    session = onnxruntime.InferenceSession(model)
    [expected] = session.run(["logits"], small_decoders.stateless_inputs(tokens))

    def inputs(begin: int, end: int) -> dict[str, np.ndarray]:
        mask = np.ones((1, end), np.int64)
        return {"input_ids": tokens[:, begin:end].copy(), "attention_mask": mask}

    caller = Engine(Case(model, library), Load(threads=1)).make_caller({})
    for begin, end in [(0, 70), *((step, step + 1) for step in range(70, 150))]:
        caller.set_inputs(arrays := inputs(begin, end))
        caller.run()
        wanted = expected[:, begin:end]
        error = np.linalg.norm(caller.outputs()["logits"] - wanted) / np.linalg.norm(wanted)
        if not error <= 1e-4:
            raise BenchError(f"at {arrays['attention_mask'].size} tokens the error is {error:.2g}")
    np.savez(model.with_suffix(".npz"), allow_pickle=False, **inputs(0, 70))
    return [library, "-i", model.with_suffix(".npz")]


CHECKS: dict[str, Check] = {
    "floats": _floats,
    "decoding": _decoding,
    "open_sizes": _open_sizes,
    "int8": _int8,
}


def sanitize(words: list[object], tool: str, seconds: float) -> None:
    program = shutil.which("compute-sanitizer") or shutil.which(
        "/usr/local/cuda/bin/compute-sanitizer"
    )
    if program is None:
        raise BenchError("there is no compute-sanitizer; install NVIDIA's toolkit")
    under = [program, "--tool", tool, "--error-exitcode", "1"]
    run_hone("run", *words, "--repeat", "1", under=under, seconds=seconds)
