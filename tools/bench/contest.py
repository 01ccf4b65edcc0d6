"""Checks and times several engines on one network, each in a process of its own."""

import math
import pkgutil
import statistics
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from tools.bench import rounds
from tools.bench.accuracy import quantized_tolerances, tolerance_used
from tools.bench.engine import Arrays, BenchError, Case, Load
from tools.bench.worker import Worker

HONE = "hone"
REFERENCE = "onnxruntime"
_ENGINES = pkgutil.iter_modules([str(Path(__file__).with_name("engines"))])
PEERS = [module.name for module in _ENGINES if module.name != HONE]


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

    @property
    def faults(self) -> list[str]:
        return [
            f"{self.case.model}: {engine}'s output {output} differs from {REFERENCE}'s"
            for engine, measurement in self.engines.items()
            for output in measurement.wrong_outputs
        ]

    @property
    def medians_ms(self) -> dict[str, float]:
        return {name: statistics.median(e.rounds_ms) for name, e in self.engines.items()}

    def speedups(self, peer: str) -> list[float]:
        """The peer's time over hone's, round by round."""
        return rounds.ratios(self.engines[peer].rounds_ms, self.engines[HONE].rounds_ms)

    def speedup(self, peer: str | None = None) -> float:
        """By default, over the fastest peer."""
        names = [peer] if peer else [name for name in PEERS if name in self.engines]
        return min(statistics.median(self.speedups(name)) for name in names)


def _start(name: str, case: Case, load: Load) -> "closing[Worker]":
    module = f"tools.bench.engines.{name if name in PEERS else HONE}"
    return closing(Worker(name, module, case, load))


def peers_that_run(case: Case) -> list[str]:
    """The reference must, and each other may refuse the model."""

    def runs(name: str) -> bool:
        with _start(name, case, Load(1)) as worker:
            try:
                worker.take_turn(0)
            except BenchError as error:
                print(f"Leaving out {str(error).splitlines()[0]}", file=sys.stderr)
                return False
        return True

    return [name for name in PEERS if name == REFERENCE or runs(name)]


def measure(
    case: Case,
    peers: Sequence[str],
    load: Load,
    round_count: int,
    seconds: float,
    other_libraries: Mapping[str, Path] | None = None,
) -> Result:
    """Checks hone and the peers against the reference, then times each for `seconds` a round.

    Other libraries of the same model count as peers, under their names.
    """
    cases = {
        name: Case(case.model, path, variant=case.variant)
        for name, path in (other_libraries or {}).items()
    }
    result = Result(case, {name: Measurement() for name in [HONE, REFERENCE, *peers, *cases]})
    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(_start(name, cases.get(name, case), load))
            for name in result.engines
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

        def take_turn(name: str) -> None:
            turn, measurement = workers[name].take_turn(seconds), result.engines[name]
            measurement.check(turn.outputs, expected, allowed.get(name))
            measurement.rounds_ms.append(statistics.median(turn.calls_ms))
            if load.callers > 1:
                measurement.calls_ms += turn.calls_ms
                measurement.calls_per_second.append(turn.calls_per_second)

        rounds.take_turns({name: partial(take_turn, name) for name in workers}, round_count)
    return result


def measure_starts(result: Result, load: Load, starts: int) -> None:
    """Loads the network and runs it a few times, in a new process for each start."""

    def start(name: str) -> None:
        with _start(name, result.case, load) as worker:
            turn = worker.take_turn(0)
        result.engines[name].first_result_ms.append(turn.first_result_ms)
        result.engines[name].peak_memory_mb.append(turn.peak_memory_mb)

    rounds.take_turns({name: partial(start, name) for name in result.engines}, starts)
