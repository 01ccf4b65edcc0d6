"""Exports the benchmark suite to NAME.onnx, with seeded inputs in NAME.npz.

Each export is kept only if ONNX Runtime computes PyTorch's own outputs from it.
"""

import argparse
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import huggingface_hub
import numpy as np
import onnxruntime
import torch

from models import suite
from models.further_networks import FURTHER_NETWORKS
from models.open_networks import OPEN_NETWORKS
from models.published_networks import PUBLISHED_NETWORKS, variants
from models.reduced_networks import REDUCED_NETWORKS, float_name, reduce_precision

AS_PEOPLE_GET_THEM = PUBLISHED_NETWORKS | FURTHER_NETWORKS
PUBLISHED_MINILM = "Xenova/all-MiniLM-L6-v2"
# Of an output's norm. Two float32 engines differ by far less.
TOLERANCE = 1e-4


class ExportError(Exception):
    """No export of a network is right."""


def perturb(module: torch.nn.Module) -> None:
    """Changes every weight by a few percent, as more training would."""
    with torch.no_grad():
        for weight in module.parameters():
            weight.mul_(1 + 0.03 * torch.randn_like(weight))


def save_inputs(inputs: dict[str, torch.Tensor], model_path: Path) -> None:
    arrays = {name: tensor.numpy() for name, tensor in inputs.items()}
    np.savez(model_path.with_suffix(".npz"), allow_pickle=False, **arrays)


def write_onnx(network: suite.Network, path: Path, dynamo: bool, optimize: bool) -> None:
    with warnings.catch_warnings():
        # Tracing warns that shapes become constants, which is the intent.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.module,
            tuple(network.inputs.values()),
            path,
            input_names=list(network.inputs),
            output_names=network.outputs,
            dynamic_axes=network.open_axes or None,
            dynamo=dynamo,
            optimize=optimize,
            verbose=False,
        )


def find_fault(network: suite.Network, path: Path) -> str | None:
    """Says how the file fails to compute what PyTorch does, if it fails."""
    with torch.no_grad():
        result = network.module(*network.inputs.values())
    expected = result if isinstance(result, tuple) else (result,)
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Errors come as exceptions too.
    try:
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        actual = session.run(network.outputs, {k: v.numpy() for k, v in network.inputs.items()})
    except Exception as error:  # ONNX Runtime's exceptions have no base of their own.
        return f"ONNX Runtime refuses it: {error}"
    for name, array, tensor in zip(network.outputs, actual, expected, strict=True):
        reference = tensor.double().numpy()
        if array.shape != reference.shape:
            return f"{name} has shape {array.shape}, and PyTorch's has {reference.shape}"
        difference = np.linalg.norm(array - reference) / np.linalg.norm(reference)
        if not difference <= TOLERANCE:  # NaN fails too.
            return f"{name} differs from PyTorch's by {difference:.2g} of its norm"
    return None


def export(network: suite.Network, path: Path, dynamo: bool) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / path.name
        write_onnx(network, draft, dynamo, optimize=True)
        fault = find_fault(network, draft)
        if fault and dynamo:
            # Its optimiser can give two biases one name when it folds batch norms.
            message = f"export-suite: {path}: {fault}; exporting again with optimize=False"
            print(message, file=sys.stderr)
            for file in draft.parent.iterdir():
                file.unlink()
            write_onnx(network, draft, dynamo, optimize=False)
            fault = find_fault(network, draft)
        if fault:
            raise ExportError(f"{path}: not written, since {fault}; try the other --exporter")
        # Large weights are in a second file.
        for file in draft.parent.iterdir():
            file.replace(path.with_name(file.name))
    save_inputs(network.inputs, path)


def fetch_published_minilm(path: Path, batch: int) -> None:
    shutil.copyfile(huggingface_hub.hf_hub_download(PUBLISHED_MINILM, "onnx/model.onnx"), path)
    save_inputs(suite.tokens(batch, 128, segments=True), path)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="models/export-suite", description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the files")
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"default: all of {', '.join(suite.NETWORKS)}; also"
        f" {', '.join([*OPEN_NETWORKS, *REDUCED_NETWORKS, *AS_PEOPLE_GET_THEM])}",
    )
    parser.add_argument(
        "--exporter",
        choices=["torchscript", "dynamo", "published"],
        default="torchscript",
        help=f"one of PyTorch's two, or the minilm that {PUBLISHED_MINILM} publishes"
        " (default: %(default)s)",
    )
    parser.add_argument("--batch", type=int, default=1, help="batch size (default: %(default)s)")
    parser.add_argument(
        "--perturb", action="store_true", help="change the weights a little, as retraining would"
    )
    arguments = parser.parse_intermixed_args()

    published = arguments.exporter == "published"
    known = ["minilm"] if published else list(suite.NETWORKS)
    arguments.names = arguments.names or list(known)
    if arguments.exporter == "torchscript":
        known += [*OPEN_NETWORKS, *REDUCED_NETWORKS, *AS_PEOPLE_GET_THEM]
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"unknown network {', '.join(unknown)}; choose from {', '.join(known)}")
    if arguments.batch < 1:
        parser.error("--batch must be at least 1")
    if published and arguments.perturb:
        parser.error("--perturb needs one of PyTorch's exporters")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.names:
        torch.manual_seed(0)
        path = arguments.folder / f"{name}.onnx"
        if arguments.exporter == "published":
            fetch_published_minilm(path, arguments.batch)
        elif name in AS_PEOPLE_GET_THEM:
            for file, inputs in zip(variants(path), AS_PEOPLE_GET_THEM[name](path), strict=True):
                np.savez(file, allow_pickle=False, **inputs)
        else:
            network = (suite.NETWORKS | OPEN_NETWORKS)[float_name(name)](arguments.batch)
            if arguments.perturb:
                perturb(network.module)
            original = path.with_stem(float_name(name))
            export(network, original, dynamo=arguments.exporter == "dynamo")
            if name in REDUCED_NETWORKS:
                reduce_precision(original, path)
        print(path, flush=True)


if __name__ == "__main__":
    try:
        main()
    except (ExportError, OSError) as error:
        sys.exit(f"export-suite: {error}")
