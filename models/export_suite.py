"""Exports the benchmark suite to NAME.onnx, with seeded inputs in NAME.npz."""

import argparse
import shutil
import sys
import warnings
from pathlib import Path

import huggingface_hub
import numpy as np
import torch

from models import suite

PUBLISHED_MINILM = "Xenova/all-MiniLM-L6-v2"


def perturb(module: torch.nn.Module) -> None:
    """Changes every weight by a few percent, as more training would."""
    with torch.no_grad():
        for weight in module.parameters():
            weight.mul_(1 + 0.03 * torch.randn_like(weight))


def save_inputs(inputs: dict[str, torch.Tensor], model_path: Path) -> None:
    arrays = {name: tensor.numpy() for name, tensor in inputs.items()}
    np.savez(model_path.with_suffix(".npz"), allow_pickle=False, **arrays)


def export(network: suite.Network, path: Path, dynamo: bool) -> None:
    with warnings.catch_warnings():
        # Tracing warns that shapes become constants, which is the intent.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.module,
            tuple(network.inputs.values()),
            path,
            input_names=list(network.inputs),
            output_names=network.outputs,
            dynamo=dynamo,
            verbose=False,
        )
    save_inputs(network.inputs, path)


def fetch_published_minilm(path: Path, batch: int) -> None:
    shutil.copyfile(huggingface_hub.hf_hub_download(PUBLISHED_MINILM, "onnx/model.onnx"), path)
    save_inputs(suite.tokens(batch, 128, segments=True), path)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="models/export-suite", description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the files")
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(suite.NETWORKS)}"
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
    arguments.names = arguments.names or known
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
        else:
            network = suite.NETWORKS[name](arguments.batch)
            if arguments.perturb:
                perturb(network.module)
            export(network, path, dynamo=arguments.exporter == "dynamo")
        print(path, flush=True)


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"export-suite: {error}")
