"""Interleaved timing of calls."""

import statistics
import time
from collections.abc import Callable

import torch

from tools.gpu_checker.engines import Call

ROUNDS = 7
ROUND_SECONDS = 0.2
PROFILED_CALLS = 50

Timer = Callable[[Call], float]


def latency(call: Call) -> float:
    """The median seconds until a call's outputs are complete."""
    times: list[float] = []
    while sum(times) < ROUND_SECONDS:
        start = time.perf_counter()
        call()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def kernel_time(call: Call) -> float:
    """The mean seconds that a call's kernels take on CUDA, without the cost of launching them."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(PROFILED_CALLS):
            call()
            torch.cuda.synchronize()
    microseconds = sum(event.self_device_time_total for event in profile.key_averages())
    return float(microseconds) / 1e6 / PROFILED_CALLS


def take_turns(calls: dict[str, Call], timer: Timer) -> dict[str, list[float]]:
    """The first round only warms up. Every other one goes backwards."""
    orders = [list(calls)[:: (-1) ** number] for number in range(ROUNDS + 1)]
    rounds = [{name: timer(calls[name]) for name in order} for order in orders]
    return {name: [times[name] for times in rounds[1:]] for name in calls}
