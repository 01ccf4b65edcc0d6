"""A compiled model that is called like a function."""

import os
import threading
from collections.abc import Mapping
from tempfile import NamedTemporaryFile
from typing import Any

from .errors import ArgumentError
from .loaded import Loaded, TensorInfo
from .program import Report
from .runtime import LibraryFile
from .sources import StrPath
from .stream import Stream


class Model:
    """A compiled model. Any number of threads may call it at once.

    It stays the model that it was, even if its file is compiled again or removed. `report` is what
    the command that made it would print with --json.
    """

    def __init__(
        self, path: StrPath, *, threads: int | None = None, report: Report | None = None
    ) -> None:
        if threads is not None and not 1 <= threads <= 1024:
            raise ArgumentError(f"a model runs on 1 to 1024 threads, not {threads}")
        self.report = report or {}
        self._file = LibraryFile(os.fspath(path))
        self._threads = threads
        # Only when first used, since it may have been compiled for another machine.
        self._loaded: Loaded | None = None
        self._loading = threading.Lock()

    def _load(self) -> Loaded:
        with self._loading:
            if self._loaded is None:
                self._loaded = Loaded(self._file, self._threads)
            return self._loaded

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return tuple(port.info for port in self._load().inputs)

    @property
    def optional_inputs(self) -> tuple[TensorInfo, ...]:
        """Those that a call may give by name, or leave out."""
        return tuple(port.info for port in self._load().optional_inputs)

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return tuple(port.info for port in self._load().outputs)

    @property
    def state(self) -> tuple[str, ...]:
        """The inputs that a stream keeps. A call of the model itself starts them afresh."""
        return self._load().state

    @property
    def threads(self) -> int:
        return self._load().threads

    @property
    def _pool(self) -> Any:
        return (self._loaded or self._load()).pool

    def __call__(self, /, *inputs: object, **named: object) -> Any:
        """Gives the only output as a NumPy array, or several as a tuple."""
        return (self._loaded or self._load()).call(inputs, named)

    def run(
        self, inputs: Mapping[str, object], outputs: Mapping[str, object] | None = None
    ) -> dict[str, Any]:
        """Takes and gives tensors by name. Those in `outputs` are written in place."""
        return (self._loaded or self._load()).run_by_name(inputs, outputs)

    def stream(self) -> Stream:
        """A new sequence of calls that keeps the model's state, and shares its weights."""
        if not self.state:
            raise ArgumentError("the model has no state; name it with `state` when compiling")
        return Stream(self._load())

    def __reduce__(self) -> tuple[Any, ...]:
        """The library's bytes travel, since its path may be gone or hold another model."""
        return _restore, (self._file.path, self._file.read(), self._threads, self.report)

    def __repr__(self) -> str:
        return f"hone.Model({self._file.path!r})"


def _restore(path: str, library: bytes, threads: int | None, report: Report) -> Model:
    with NamedTemporaryFile(prefix="hone-", suffix=".so") as file:
        file.write(library)
        file.flush()
        model = Model(file.name, threads=threads, report=report)
    model._file.path = path
    return model


def load(path: StrPath, *, threads: int | None = None) -> Model:
    """Loads a compiled library. By default it runs on the threads that it was compiled for."""
    model = Model(path, threads=threads)
    model._load()
    return model
