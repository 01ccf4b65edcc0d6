"""Interleaved rounds of several engines on one network. Machines drift, so only ratios count."""

import statistics
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from tools.comparison.accuracy import tolerance_used
from tools.comparison.engine import Case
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

    def add_check(self, used: dict[str, float]) -> None:
        for name, share in used.items():
            self.tolerance_used[name] = max(share, self.tolerance_used.get(name, 0))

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


def measure(case: Case, peers: Sequence[str], threads: int, rounds: int, seconds: float) -> Result:
    """Checks hone and the peers against the reference, then times each for `seconds` a round."""
    makers = {HONE: HoneLibrary, REFERENCE: PEERS[REFERENCE]} | {p: PEERS[p] for p in peers}
    result = Result(case, {name: Measurement() for name in makers})
    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(closing(Worker(name, make, case, threads)))
            for name, make in makers.items()
        }
        first = {name: worker.take_turn(0).outputs for name, worker in workers.items()}
        for name, outputs in first.items():
            result.engines[name].add_check(tolerance_used(outputs, first[REFERENCE]))

        order = list(workers)
        for _ in range(rounds):
            for name in order:
                turn = workers[name].take_turn(seconds)
                result.engines[name].rounds_ms.append(turn.median_ms)
                result.engines[name].add_check(tolerance_used(turn.outputs, first[REFERENCE]))
            # No engine always goes first.
            order.append(order.pop(0))
    return result
