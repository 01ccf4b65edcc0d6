"""Asks llvm-mca how near its multiply peak each Neoverse core runs a model's products, untuned."""

import argparse
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tools.bench.tables import Row, table

# Of 128 bits. An instruction of SVE takes two.
_PIPES = {"neoverse-n1": 2, "neoverse-v1": 4, "neoverse-v2": 4}
_MULTIPLY = re.compile(r"^\t(?:fmla|fmad|(?:s|u|us|bf)(?:dot|mmla))\t([vz])", re.MULTILINE)
_ITERATIONS = 200


def _output(*words: str | Path, text: str | None = None) -> str:
    return subprocess.run(words, input=text, capture_output=True, check=True, text=True).stdout


def _loops(assembly: str) -> Iterator[str]:
    """The blocks that branch to their own start."""
    for label, block in re.findall(r"^(\.LBB\w+):(.*?)(?=^\.LBB|\Z)", assembly, re.M | re.S):
        if branch := re.search(rf"\t{re.escape(label)}$", block, re.MULTILINE):
            yield f"{label}:{block[: branch.end()]}\n"


def _main_loops(kernel: str) -> list[str]:
    """Without the epilogues, and the small tiles of the last few rows or columns."""
    sizes = {x: len(_MULTIPLY.findall(x)) for x in _loops(kernel) if "\tfmul" not in x}
    return [loop for loop, size in sizes.items() if size > 0.8 * max(sizes.values())]


def _share_of_peak(loop: str, cpu: str, mca: str) -> float:
    flags = "-mtriple=aarch64", f"-mcpu={cpu}", f"-iterations={_ITERATIONS}"
    [cycles] = re.findall(r"Total Cycles: +(\d+)", _output(mca, *flags, text=loop))
    slots = sum(2 if register == "z" else 1 for register in _MULTIPLY.findall(loop))
    return slots * _ITERATIONS / _PIPES[cpu] / int(cycles)


def _rows(model: Path, arguments: argparse.Namespace) -> Iterator[Row]:
    for cpu in _PIPES:
        flags = "--target", cpu, "--threads", "4", "--emit", "asm"
        listing = _output(arguments.hone, "compile", model, *flags)
        shares = []
        for kernel in re.split(r"^# kernel", listing, flags=re.MULTILINE)[1:]:
            if re.search(arguments.kernels, kernel.partition("\n")[0]):
                shares += [100 * _share_of_peak(x, cpu, arguments.mca) for x in _main_loops(kernel)]
        yield {
            "Model": model.stem,
            "Core": cpu,
            "Loops": str(len(shares)),
            "Least % of peak": min(shares),
            "Most": max(shares),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument(
        "--kernels", default=r"matmul\(1x\d+x", help="a pattern for their descriptions"
    )
    parser.add_argument("--hone", default="tools/hone")
    parser.add_argument("--mca", default="llvm-mca")
    arguments = parser.parse_args()
    print(table([row for model in arguments.models for row in _rows(model, arguments)]))


if __name__ == "__main__":
    main()
