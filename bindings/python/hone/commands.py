"""`hone compile`, `hone tune` and `hone quantize` as functions."""

import os
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import program
from .errors import ArgumentError
from .model import Model
from .program import Report, flags
from .progress import Listener, listening
from .sources import Examples, Options, Source, SourceOptions, StrPath, option_flags, staged

if TYPE_CHECKING:
    from typing_extensions import Unpack


def compile(
    model: Source,
    output: StrPath | None = None,
    *,
    example_inputs: Examples = None,
    dynamic_shapes: Any = None,
    strict: bool = False,
    cache: bool | StrPath = False,
    **options: "Unpack[Options]",
) -> Model:
    """Compiles with the tuning records that there are, and gives the model, ready to call.

    `model` is the path of a model's file, its bytes, "zoo:NAME", an `onnx.ModelProto`, an
    `ExportedProgram`, or a PyTorch module. That is exported with `example_inputs` (a tuple, or a
    dictionary of keyword arguments) and `dynamic_shapes`, as by `torch.export.export`.

    The library is kept at `output`. With `cache`, which may name a folder, it is kept where a
    later call finds it again.
    """
    words = option_flags(options, Options) + flags(
        strict=strict, cache=bool(cache), cache_folder=None if cache is True else cache
    )
    with staged(model, example_inputs, dynamic_shapes) as (name, folder):
        library = folder / "model.so" if output is None and not cache else output
        report = program.run(["compile", *words, *flags(output=library), "--", name])
        return Model(report["output"] if library is None else library, report=report)


def tune(
    model: Source,
    output: StrPath | None = None,
    *,
    example_inputs: Examples = None,
    dynamic_shapes: Any = None,
    time: float | str | None = None,
    trials: int | None = None,
    seed: int | None = None,
    missing: bool = False,
    early_stop: bool = True,
    progress: bool | Listener = True,
    cluster: str | None = None,
    **options: "Unpack[Options]",
) -> Model:
    """Searches for the fastest kernels, saves the records, and compiles with them.

    `time` is seconds, or text such as "3m". `progress` may be a function that takes each line.
    `cluster` is the address of a Ray cluster, whose nodes then share the kernels. Ctrl-C raises
    KeyboardInterrupt and loses no measurement.
    """
    words = option_flags(options, Options)
    budget = f"{time:f}s" if isinstance(time, (int, float)) else time
    search = flags(
        time=budget, trials=trials, seed=seed, missing=missing, no_early_stop=not early_stop
    )
    with (
        staged(model, example_inputs, dynamic_shapes) as (name, folder),
        listening(progress) as listener,
    ):
        library = folder / "model.so" if output is None else output
        if cluster is None:
            words += search + flags(output=library, progress_lines=True)
            report = program.run(["tune", *words, "--", name], listener)
        else:
            from .cluster import tune_on_cluster  # It needs Ray.

            report = tune_on_cluster(cluster, name, Path(library), search, options, listener)
        return Model(library, report=report)


@dataclass(frozen=True)
class Quantized:
    """A quantised model's file, which `tune` and `compile` take, and each layer's error."""

    path: Path
    report: Report = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.path)


def quantize(
    model: Source,
    output: StrPath,
    *,
    example_inputs: Examples = None,
    dynamic_shapes: Any = None,
    calibration: StrPath | Mapping[str, ArrayLike] | None = None,
    method: Literal["minmax", "percentile", "entropy"] | None = None,
    percentile: float | None = None,
    keep_float: str | Sequence[str] = (),
    profile: StrPath | None = None,
    save_profile: StrPath | None = None,
    partition: Literal["enabled", "fully_integral"] | None = None,
    weights: Literal["int4", "int8"] | None = None,
    **options: "Unpack[SourceOptions]",
) -> Quantized:
    """Calibrates a float model, and writes it in int8 to `output`.

    `calibration` is an .npz file, a folder of them, or arrays by input name. Each array has a
    leading axis of samples. With `weights`, only those are quantised, which needs no samples.
    """
    words = option_flags(options, SourceOptions) + flags(
        output=output,
        method=method,
        percentile=percentile,
        keep_float=keep_float,
        profile=profile,
        save_profile=save_profile,
        partition=partition,
        weights=weights,
    )
    with staged(model, example_inputs, dynamic_shapes) as (name, folder):
        if isinstance(calibration, Mapping):
            _save_arrays(folder / "samples.npz", calibration)
            calibration = folder / "samples.npz"
        elif not isinstance(calibration, (str, os.PathLike, type(None))):
            raise ArgumentError("calibration is a path, or a dictionary of arrays by input name")
        report = program.run(["quantize", *words, *flags(calibration=calibration), "--", name])
    return Quantized(Path(output), report)


def _save_arrays(path: Path, arrays: Mapping[str, ArrayLike]) -> None:
    """Unlike numpy.savez, this takes any names."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, np.asarray(array), allow_pickle=False)
