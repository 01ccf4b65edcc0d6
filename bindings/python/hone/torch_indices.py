"""Keeps PyTorch's rule on indices through ONNX, where a negative one always counts from the end."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from .errors import ArgumentError

# Takes a negative index beyond any axis, so that the run fails.
_SHIFT = 1 << 62

# The operators that refuse a negative index, with its place and name among their arguments.
_INDEX_ARGUMENTS = {
    "embedding": (0, "input"),
    "embedding_bag": (0, "input"),
    **dict.fromkeys(
        (
            "gather",
            "index_select",
            "index_add",
            "index_copy",
            "scatter",
            "scatter_add",
            "scatter_reduce",
        ),
        (2, "index"),
    ),
}


def _shifted(index: Any) -> Any:
    index = index.long()
    return torch.where(index < 0, index - _SHIFT, index)


class RefusingNegativeIndices(torch.overrides.TorchFunctionMode):
    """Active while a graph is traced."""

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        args, kwargs = list(args), dict(kwargs or {})
        place, name = _INDEX_ARGUMENTS.get(getattr(function, "__name__", "").rstrip("_"), (0, ""))
        if function is torch.embedding:  # Unlike its namesake in nn.functional.
            place, name = 1, "indices"
        if name in kwargs:
            kwargs[name] = _shifted(kwargs[name])
        elif name and place < len(args):
            args[place] = _shifted(args[place])
        return function(*args, **kwargs)


def with_given_index(error: ArgumentError) -> ArgumentError:
    """Undoes the shift in a run's message."""
    found = re.search(r"(-\d{19})( is out of range: it must be at least )-\d+", str(error))
    if found is None:
        return error
    return ArgumentError(str(error).replace(found[0], f"{int(found[1]) + _SHIFT}{found[2]}0"))
