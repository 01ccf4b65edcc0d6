"""The ways to give a model, and the options that say how to read and compile it."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol, TypedDict

from .errors import ArgumentError
from .program import flags


class Serializable(Protocol):
    """An `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...  # noqa: N802


class TorchModel(Protocol):
    """A `torch.export.ExportedProgram`, or a `torch.nn.Module`."""

    def named_parameters(self) -> Iterator[tuple[str, Any]]: ...


StrPath = str | os.PathLike[str]
Source = StrPath | bytes | Serializable | TorchModel
Examples = Sequence[Any] | Mapping[str, Any] | None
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


def _save_program(model: Any, examples: Examples, dynamic_shapes: Any, path: Path) -> None:
    import torch

    if isinstance(model, torch.nn.Module):
        if examples is None:
            raise ArgumentError("a PyTorch module needs `example_inputs`")
        named = dict(examples) if isinstance(examples, Mapping) else {}
        first = (examples,) if torch.is_tensor(examples) else () if named else tuple(examples)
        with torch.no_grad():
            model = torch.export.export(model, first, named, dynamic_shapes=dynamic_shapes)
    torch.export.save(model, path)


@contextmanager
def staged(
    model: Source, examples: Examples = None, dynamic_shapes: Any = None
) -> Iterator[tuple[str, Path]]:
    """Gives the model's name for the program, and a folder that lasts as long as that holds."""
    torch = sys.modules.get("torch")
    is_module = torch is not None and isinstance(model, torch.nn.Module)
    if not is_module and (examples is not None or dynamic_shapes is not None):
        raise ArgumentError("`example_inputs` and `dynamic_shapes` are for a PyTorch module")
    with TemporaryDirectory(prefix="hone-") as name:
        folder = Path(name)
        path = folder / "model"
        if isinstance(model, (str, os.PathLike)):
            yield os.fspath(model), folder
            return
        if isinstance(model, bytes):
            path.write_bytes(model)
        elif hasattr(model, "SerializeToString"):
            path.write_bytes(model.SerializeToString())
        elif is_module or (torch is not None and isinstance(model, torch.export.ExportedProgram)):
            path = folder / "model.pt2"
            _save_program(model, examples, dynamic_shapes, path)
        else:
            raise ArgumentError(
                "a model is a path, bytes, an onnx.ModelProto, an ExportedProgram or a PyTorch "
                f"module, not {type(model).__name__}"
            )
        yield str(path), folder
