"""Saves a module with what eager mode gives, and checks `hone run` against that."""

import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np

TOLERANCE = 1e-4
_SECONDS = 300


@dataclass(frozen=True)
class Verdict:
    kind: Literal["right", "refused", "wrong", "not exported"]
    detail: str = ""


def save_case(program: Any, inputs: dict[str, Any], outputs: list[Any], stem: Path) -> None:
    import torch

    np.savez(f"{stem}.npz", **{name: tensor.numpy() for name, tensor in inputs.items()})
    np.savez(f"{stem}.out.npz", *[tensor.detach().numpy() for tensor in outputs])
    torch.export.save(program, f"{stem}.pt2")


def difference(actual: Any, expected: Any) -> str | None:
    """Each element may be off by TOLERANCE, or by that share of its tensor's largest."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
    if expected.dtype.kind != "f":
        return None if np.array_equal(actual, expected) else "other elements"
    finite = np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return "NaN or infinity in other places"
    error = np.abs(actual[finite] - expected[finite]).max(initial=0)
    largest = np.abs(expected[finite]).max(initial=1)
    return None if error <= TOLERANCE * largest else f"off by {error:.3g} in {largest:.3g}"


def check_case(hone: Path, stem: Path) -> Verdict:
    with TemporaryDirectory() as folder, np.load(f"{stem}.out.npz") as expected:
        output = Path(folder, "out.npz")
        flags = ["-i", f"{stem}.npz", "-o", str(output), "--threads", "2"]
        run = subprocess.run(
            [str(hone), "run", f"{stem}.pt2", *flags],
            capture_output=True,
            text=True,
            timeout=_SECONDS,
            check=False,
        )
        if run.returncode != 0:
            said = " ".join(run.stderr.partition(".pt2: ")[2].split()) or run.stderr
            return Verdict("refused" if "does not support" in said else "wrong", said)
        with np.load(output) as actual:
            names = [name for name in actual.files if not name.endswith(".updated")]
            if len(names) != len(expected.files):
                return Verdict("wrong", f"{len(names)} outputs, not {len(expected.files)}")
            for ours, theirs in zip(names, expected.files, strict=True):
                if problem := difference(actual[ours], expected[theirs]):
                    return Verdict("wrong", f"{ours}: {problem}")
    return Verdict("right")
