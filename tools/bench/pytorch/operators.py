"""PyTorch's operator database (OpInfo) as programs: one for each entry, with several samples."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from tools.bench.pytorch.archives import save_case

_SAMPLES = 8
_TYPES = (torch.float32, torch.int64, torch.bool)


def _is_dense_and_real(value: Any) -> bool:
    return (
        isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_complex()
    )


class _Samples(torch.nn.Module):
    """Applies the operator to each sample, whose real tensors are the inputs."""

    def __init__(self, operator: Any, samples: list[Any]) -> None:
        super().__init__()
        self._operator = operator
        self._leaves, self._tree = pytree.tree_flatten(
            [((sample.input, *sample.args), sample.kwargs) for sample in samples]
        )
        self.inputs = {
            f"x{place}": leaf.detach().clone(memory_format=torch.contiguous_format)
            for place, leaf in enumerate(self._leaves)
            if _is_dense_and_real(leaf)
        }

    def forward(self, **inputs: Any) -> list[Any]:
        leaves = [inputs.get(f"x{place}", leaf) for place, leaf in enumerate(self._leaves)]
        calls = pytree.tree_unflatten(leaves, self._tree)
        results = pytree.tree_leaves([self._operator(*first, **named) for first, named in calls])
        tensors = [result for result in results if isinstance(result, torch.Tensor)]
        return [torch.view_as_real(t.resolve_conj()) if t.is_complex() else t for t in tensors]

    def copies(self) -> dict[str, Any]:
        return {name: tensor.clone() for name, tensor in self.inputs.items()}


def _export(entry: Any, stem: Path, decomposed: bool) -> None:
    dtype = next(t for t in _TYPES if t in entry.supported_dtypes("cpu"))
    torch.manual_seed(0)
    samples = list(entry.sample_inputs("cpu", dtype))
    module = _Samples(entry.op, samples[:: -(-len(samples) // _SAMPLES)])
    generator = torch.get_rng_state()
    outputs = module(**module.copies())
    program = torch.export.export(module, (), module.copies())
    draws = not torch.equal(generator, torch.get_rng_state()) or any(
        torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
        and "attention" not in str(node.target)
        for node in program.graph.nodes
    )
    program.module()(**module.copies())  # Some fail their own assertions.
    if outputs and not draws and not entry.has_nondeterministic_output:
        program = program.run_decompositions() if decomposed else program
        save_case(program, module.inputs, outputs, stem)


def export_operators(folder: Path, decomposed: bool) -> Iterator[Path]:
    """Yields each entry's stem. It has no files if PyTorch cannot export it, or it is random."""
    from torch.testing._internal.common_methods_invocations import op_db

    for entry in op_db:
        stem = folder / entry.formatted_name
        with suppress(Exception), torch.no_grad():  # PyTorch fails in many ways.
            _export(entry, stem, decomposed)
        yield stem
