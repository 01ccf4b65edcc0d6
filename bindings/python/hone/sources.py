"""The ways to give a model, and the options that say how to read and compile it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol, TypedDict

from .errors import ArgumentError
from .program import flags


class Serializable(Protocol):
    """An `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...  # noqa: N802


StrPath = str | os.PathLike[str]
Source = StrPath | bytes | Serializable
Shapes = str | Mapping[str, Sequence[int]]


class SourceOptions(TypedDict, total=False):
    """Each stands for the command's flag of the same name."""

    input_shapes: Shapes | None
    params: StrPath | None
    random_params: bool
    entry: str | None


class Options(SourceOptions, total=False):
    """Each stands for the command's flag of the same name."""

    db: StrPath | None
    target: str | Sequence[str] | None
    threads: int | None
    precision: str | None
    typical_shapes: Shapes | Sequence[Shapes] | None
    state: str | Sequence[str] | None
    device: str | Sequence[str] | None
    credentials: StrPath | None


def _spell_shapes(shapes: object) -> object:
    if isinstance(shapes, Mapping):
        sizes = {name: ",".join(map(str, shape)) for name, shape in shapes.items()}
        return " ".join(f"{name}:[{text}]" for name, text in sizes.items()) or None
    return list(map(_spell_shapes, shapes)) if isinstance(shapes, (list, tuple)) else shapes


def option_flags(options: Mapping[str, object], known: type) -> list[str]:
    """`known` is the dictionary type that lists the options."""
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return flags(
        **{
            name: _spell_shapes(value) if name.endswith("_shapes") else value
            for name, value in options.items()
        }
    )


@contextmanager
def staged(model: Source) -> Iterator[tuple[str, Path]]:
    """Gives the model's name for the program, and a folder that lasts as long as that holds."""
    with TemporaryDirectory(prefix="hone-") as name:
        folder = Path(name)
        if isinstance(model, (str, os.PathLike)):
            yield os.fspath(model), folder
            return
        if not isinstance(model, bytes):
            if not hasattr(model, "SerializeToString"):
                raise ArgumentError(
                    f"a model is a path, bytes or an onnx.ModelProto, not {type(model).__name__}; "
                    'for a PyTorch module, use torch.compile(module, backend="hone")'
                )
            model = model.SerializeToString()
        (folder / "model").write_bytes(model)
        yield str(folder / "model"), folder
