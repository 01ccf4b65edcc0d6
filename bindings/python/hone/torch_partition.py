"""Cuts an ATen graph into as few segments for hone as the operators left to PyTorch allow."""

import operator
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from . import program
from .torch_archive import Program, is_dense_on_cpu, items_of, value_of

_aten = torch.ops.aten

# Takes a segment's inputs, nodes and outputs, and gives the function that computes it.
SegmentMaker = Callable[[list[Any], list[Any], list[Any]], Callable[..., Sequence[Any]]]


def _tensors(*nodes: Any) -> list[Any]:
    values = [item for node in nodes for item in items_of(value_of(node))]
    return [value for value in values if isinstance(value, torch.Tensor)]


def _is_call(node: Any) -> bool:
    return bool(node.op == "call_function")


def _is_in_callers_memory(node: Any) -> bool:
    while node.target is operator.getitem or getattr(node.target, "is_view", False):
        node = node.args[0]
    return not _is_call(node)


def _is_free(node: Any) -> bool:
    """A view or a number costs nothing, so whichever side needs it works it out."""
    if not _is_call(node) or value_of(node) is None:
        return False
    if node.target is operator.getitem:
        return _is_free(node.args[0])
    if node.target is _aten.view_as_real.default:  # A library gives no complex numbers.
        return _is_in_callers_memory(node)
    return not _tensors(node) or bool(getattr(node.target, "is_view", False))


def _is_effect(node: Any) -> bool:
    """Changes to inputs, and assertions, are PyTorch's, and come last."""
    return (
        _is_call(node)
        and node.target is not operator.getitem
        and (
            node.target in (_aten.copy_.default, _aten.set_.source_Tensor) or value_of(node) is None
        )
    )


def is_overwritten(node: Any) -> bool:
    return any(_is_effect(user) and _tensors(user) and user.args[0] is node for user in node.users)


def _draws(node: Any) -> bool:
    if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
        return False
    names = [parameter.name for parameter in node.target._schema.arguments]
    arguments = dict(zip(names, node.args, strict=False)) | node.kwargs
    return "dropout_p" not in names or bool(arguments.get("dropout_p"))


def _own_reason(node: Any) -> str | None:
    if not all(map(is_dense_on_cpu, _tensors(node, *node.all_input_nodes))):
        return "tensors that are sparse, not on the CPU, or of an unknown type"
    if _draws(node):
        return "random numbers; is the module in eval() mode?"
    if any(value_of(source) is None for source in node.all_input_nodes):
        return str(node.target)
    return None


def _refusals(calls: list[Any]) -> tuple[set[str], list[str]]:
    """Asks the importer which of these it lacks, and why."""
    inside = set(calls)
    inputs = dict.fromkeys(s for node in calls for s in node.all_input_nodes if s not in inside)
    with TemporaryDirectory(prefix="hone-") as folder:
        path = Path(folder, "graph.pt2")
        Program([node for node in inputs if _is_port(node)], calls, []).save(path, {})
        report = program.run(["inspect", "--", str(path)])
    return set(report["refused_nodes"]), report["unsupported"]


def _is_port(node: Any) -> bool:
    return not isinstance(value_of(node), (list, tuple))


def left_to_pytorch(graph: Any) -> tuple[set[Any], list[str]]:
    """The nodes that hone cannot compute, and the reasons, which a mere view has none of."""
    calls = [node for node in graph.nodes if _is_call(node) and not _is_effect(node)]
    operators = [node for node in calls if node.target is not operator.getitem]
    reasons = {node: reason for node in operators if (reason := _own_reason(node))}
    # Dynamo does not guard where an input starts in its memory.
    views = {
        n for n in operators if n.target is _aten.as_strided.default and _is_in_callers_memory(n)
    }
    left = set(reasons) | views
    rest = [n for n in calls if (n.args[0] if n.target is operator.getitem else n) not in left]
    names, unsupported = _refusals(rest)
    left |= {node for node in operators if node.name in names}
    said = [*dict.fromkeys(reasons.values()), *unsupported]
    # A library has no complex inputs or outputs.
    ends = [n for n in graph.nodes if not _is_call(n)] + graph.output_node().all_input_nodes
    if left or any(tensor.is_complex() for tensor in _tensors(*ends)):
        complex_nodes = {
            n for n in operators if any(t.is_complex() for t in _tensors(n, *n.all_input_nodes))
        }
        left |= complex_nodes
        said += ["complex numbers"] if complex_nodes else []
    return left, said or sorted({str(node.target) for node in left - views})


def _stages(graph: Any, left: Collection[Any]) -> dict[Any, int]:
    """When each node runs. Even stages are PyTorch's, and odd ones hone's. Free nodes have none."""
    stages: dict[Any, int] = {}
    ready: dict[Any, int] = {}
    latest = 0  # PyTorch's nodes keep their order, as random ones must.
    for node in graph.nodes:
        stage = max((ready[source] for source in node.all_input_nodes), default=0)
        source = node.args[0] if node.target is operator.getitem else node
        if node in left:
            stage = latest = max(latest, stage + stage % 2)
        elif _is_effect(node) or node.op == "output":
            stage = 2 * len(graph.nodes)
        elif _is_call(node) and not _is_free(node) and source is node:
            stage |= 1
        ready[node] = stage
        if node in left or (source is not node and source in stages) or not _is_free(node):
            stages[node] = stage
    return stages


def _reach(
    node: Any, stages: Collection[Any], free: dict[Any, None], read: dict[Any, None]
) -> None:
    """Collects the free nodes behind this one, and the others that they and it read."""
    pending = [node]
    while pending:
        for source in pending.pop().all_input_nodes:
            if source in stages:
                read[source] = None
            elif source not in free:
                free[source] = None
                pending.append(source)


def partition(module: Any, left: Collection[Any], make_segment: SegmentMaker) -> Any:
    """A module that computes the same, with a call in place of each segment."""
    stages = _stages(module.graph, left)
    members: dict[int, list[Any]] = {}
    for node, stage in stages.items():
        members.setdefault(stage, []).append(node)
    free: dict[int, dict[Any, None]] = {stage: {} for stage in members}
    read: dict[int, dict[Any, None]] = {stage: {} for stage in members}
    for node, stage in stages.items():
        _reach(node, stages, free[stage], read[stage])
    exported = {node for stage in members for node in read[stage] if stages[node] != stage}

    graph = torch.fx.Graph()
    copies: dict[Any, Any] = {}
    for stage, own in sorted(members.items()):
        nodes = sorted([*own, *free[stage]])
        if stage % 2 == 0:
            for node in nodes:
                if node not in copies:
                    copies[node] = graph.node_copy(node, copies.__getitem__)
        elif outputs := [node for node in own if node in exported]:
            inputs = sorted(node for node in read[stage] if stages[node] != stage)
            segment = make_segment(inputs, nodes, outputs)
            results = graph.call_function(segment, tuple(copies[node] for node in inputs))
            for place, node in enumerate(outputs):
                copies[node] = graph.call_function(operator.getitem, (results, place))
    return torch.fx.GraphModule(module, graph)


def extracted(inputs: list[Any], nodes: list[Any], outputs: list[Any]) -> Any:
    """A segment as a module for PyTorch."""
    graph = torch.fx.Graph()
    copies = {node: graph.placeholder(node.name) for node in inputs}
    for node in nodes:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output([copies[node] for node in outputs])
    return torch.fx.GraphModule({}, graph)
