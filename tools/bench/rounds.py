"""Interleaved rounds. A machine's speed drifts, so only ratios within a round count."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")
Call = Callable[[], object]


def take_turns(turns: Mapping[str, Callable[[], T]], rounds: int) -> dict[str, list[T]]:
    """Calls each once a round. None always goes first."""
    results: dict[str, list[T]] = {name: [] for name in turns}
    order = list(turns)
    for _ in range(rounds):
        for name in order:
            results[name].append(turns[name]())
        order.append(order.pop(0))
    return results


def ratios(theirs: Sequence[float], ours: Sequence[float]) -> list[float]:
    return [a / b for a, b in zip(theirs, ours, strict=True)]


def ratio(theirs: Sequence[float], ours: Sequence[float]) -> float:
    return statistics.median(ratios(theirs, ours))


def call_times(call: Call, seconds: float) -> list[float]:
    """In ms, of one call or more."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or not times:
        call()
        times.append(1000 * (time.perf_counter() - start))
    return times


def time_in_process(
    calls: Mapping[str, Call], rounds: int, seconds: float
) -> dict[str, list[float]]:
    """Each round's median in ms, for what cannot have a process of its own."""

    def turn(call: Call) -> Callable[[], float]:
        def median() -> float:
            time.sleep(0.3)  # Until the last engine's threads have stopped spinning.
            call()
            return statistics.median(call_times(call, seconds))

        return median

    return take_turns({name: turn(call) for name, call in calls.items()}, rounds)
