"""Interleaved rounds of several engines on one network. Machines drift, so only ratios count."""

import math
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tools.comparison.accuracy import quantized_tolerances, tolerance_used
from tools.comparison.engine import Arrays, Case, Load
from tools.comparison.hone_library import HoneLibrary
from tools.comparison.peers import OnnxRuntime, OpenVino
from tools.comparison.worker import MakeEngine, Worker

HONE = "hone"
REFERENCE = "onnxruntime"
PEERS: dict[str, MakeEngine] = {REFERENCE: OnnxRuntime, "openvino": OpenVino}


@dataclass
class Measurement:
    """One engine on one network."""

    rounds_ms: list[float] = field(default_factory=list)
    # For each output, the worst of all rounds.
    tolerance_used: dict[str, float] = field(default_factory=dict)

    # With several callers: every call, and each round's rate.
    calls_ms: list[float] = field(default_factory=list)
    calls_per_second: list[float] = field(default_factory=list)
    # For each start in a new process.
    first_result_ms: list[float] = field(default_factory=list)
    peak_memory_mb: list[float] = field(default_factory=list)

    def check(
        self,
        callers_outputs: list[Arrays],
        expected: Arrays,
        relative: Mapping[str, float] | None = None,
    ) -> None:
        for outputs in callers_outputs:
            for name, share in tolerance_used(outputs, expected, relative).items():
                self.tolerance_used[name] = max(share, self.tolerance_used.get(name, 0))

    def serving_figures(self) -> dict[str, float]:
        """Those that were measured."""
        samples = {
            "calls_per_second": self.calls_per_second,
            "first_result_ms": self.first_result_ms,
            "peak_memory_mb": self.peak_memory_mb,
        }
        figures = {name: statistics.median(values) for name, values in samples.items() if values}
        if self.calls_ms:
            figures["p99_ms"] = sorted(self.calls_ms)[math.ceil(0.99 * len(self.calls_ms)) - 1]
        return figures

    @property
    def wrong_outputs(self) -> list[str]:
        return [name for name, share in self.tolerance_used.items() if share > 1]


@dataclass(frozen=True)
class Result:
    case: Case
    engines: dict[str, Measurement]

    def speedups(self, peer: str) -> list[float]:
        """The peer's time over hone's, round by round."""
        pairs = zip(self.engines[peer].rounds_ms, self.engines[HONE].rounds_ms, strict=True)
        return [theirs / ours for theirs, ours in pairs]

    def speedup(self, peer: str) -> float:
        return statistics.median(self.speedups(peer))


def _makers(peers: Sequence[str]) -> dict[str, MakeEngine]:
    return {HONE: HoneLibrary, REFERENCE: PEERS[REFERENCE]} | {peer: PEERS[peer] for peer in peers}


def _in_turn(names: Iterable[str], rounds: int) -> Iterator[str]:
    """Each name once a round. None always goes first."""
    order = list(names)
    for _ in range(rounds):
        yield from order
        order.append(order.pop(0))


def measure(
    case: Case,
    peers: Sequence[str],
    load: Load,
    rounds: int,
    seconds: float,
    other_libraries: Mapping[str, Path] | None = None,
) -> Result:
    """Checks hone and the peers against the reference, then times each for `seconds` a round.

    Other libraries of the same model count as peers, under their names.
    """
    cases = {name: Case(case.model, path) for name, path in (other_libraries or {}).items()}
    makers = _makers(peers) | dict.fromkeys(cases, HoneLibrary)
    result = Result(case, {name: Measurement() for name in makers})
    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(closing(Worker(name, make, cases.get(name, case), load)))
            for name, make in makers.items()
        }
        first = {name: worker.take_turn(0).outputs for name, worker in workers.items()}
        expected = first[REFERENCE][0]
        allowed: dict[str, dict[str, float]] = {}
        if case.exact_outputs.is_file():
            with np.load(case.exact_outputs) as archive:
                expected = dict(archive)
            allowed = dict.fromkeys(workers, quantized_tolerances(first[REFERENCE][0], expected))
        if case.tolerance is not None:
            allowed[HONE] = dict.fromkeys(expected, case.tolerance)
        for name, outputs in first.items():
            result.engines[name].check(outputs, expected, allowed.get(name))
        for name in _in_turn(workers, rounds):
            turn = workers[name].take_turn(seconds)
            measurement = result.engines[name]
            measurement.check(turn.outputs, expected, allowed.get(name))
            measurement.rounds_ms.append(statistics.median(turn.calls_ms))
            if load.callers > 1:
                measurement.calls_ms += turn.calls_ms
                measurement.calls_per_second.append(turn.calls_per_second)
    return result


def measure_starts(result: Result, load: Load, starts: int) -> None:
    """Loads the network and runs it a few times, in a new process for each start."""
    makers = _makers([name for name in result.engines if name != HONE])
    for name in _in_turn(makers, starts):
        with closing(Worker(name, makers[name], result.case, load)) as worker:
            turn = worker.take_turn(0)
        result.engines[name].first_result_ms.append(turn.first_result_ms)
        result.engines[name].peak_memory_mb.append(turn.peak_memory_mb)
