"""What is compared, and what each engine has to provide."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


class BenchError(Exception):
    """A failure whose message is all that the user needs."""


@dataclass(frozen=True)
class Case:
    model: Path
    library: Path
    # The relative error that the library may have, if it runs a float model in less precision.
    tolerance: float | None = None
    # Some models have inputs of further sizes, in files whose names end with this.
    variant: str = ""

    @property
    def exact_outputs(self) -> Path:
        """For a quantised model, those of the float model that it came from."""
        return self.inputs.with_suffix(".exact.npz")

    @property
    def inputs(self) -> Path:
        return self.model.with_name(f"{self.model.stem}{self.variant}.npz")


@dataclass(frozen=True)
class Load:
    """How an engine is called."""

    threads: int
    callers: int = 1


class Caller(Protocol):
    """One thread's use of a loaded network, with its inputs bound."""

    def run(self) -> None:
        """The call that is timed."""

    def outputs(self) -> Arrays:
        """The results of the last run."""


class Engine(Protocol):
    """A loaded network. Each file in engines/ has such a class, made from a Case and a Load."""

    def make_caller(self, inputs: Arrays) -> Caller: ...


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """An array that starts on a cache line, so that no engine is lucky with its alignment."""
    size = int(np.prod(shape)) * dtype.itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def load_inputs(case: Case) -> Arrays:
    inputs = {}
    with np.load(case.inputs) as archive:
        for name, array in archive.items():
            inputs[name] = aligned_empty(array.shape, array.dtype.newbyteorder("="))
            inputs[name][...] = array
    return inputs
