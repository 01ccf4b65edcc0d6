"""Under stress

Python calls ResNet-18, and checks every result. Each ratio is the median of interleaved pairs.
"""

import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tools.bench.bench import Bench
from tools.bench.engine import BenchError
from tools.bench.probes import checked_caller
from tools.bench.rounds import Call, call_times, ratio, take_turns
from tools.bench.tables import table


def _in_a_child(measure: Callable[[], float]) -> float:
    context = multiprocessing.get_context("fork")
    rate = context.Value("d")
    child = context.Process(target=lambda: setattr(rate, "value", measure()))
    child.start()
    child.join()
    if child.exitcode != 0:
        raise BenchError(f"the child ended with status {child.exitcode}")
    return float(rate.value)


@contextmanager
def _busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def run(bench: Bench) -> str:
    library, cores = bench.compile("zoo:resnet18", "stressed"), os.sched_getaffinity(0)
    shared = checked_caller(library)

    def rate(call: Call = shared) -> float:
        times = call_times(call, bench.seconds)
        return len(times) / sum(times)

    def from_eight_threads() -> float:
        with ThreadPoolExecutor(8) as pool:
            return sum(pool.map(rate, [shared] * 8))

    def on_one_core(threads: int | None) -> float:
        os.sched_setaffinity(0, {min(cores)})
        return rate(checked_caller(library, threads))

    conditions: dict[str, Callable[[], float]] = {
        "Eight callers": from_eight_threads,
        "After fork": lambda: _in_a_child(rate),
        "On one core": lambda: _in_a_child(lambda: on_one_core(None)),
        f"On one core, with {len(cores)} threads forced": lambda: _in_a_child(
            lambda: on_one_core(len(cores))
        ),
        "Beside a busy process": _busy_process()(rate),
    }
    rates = take_turns({"alone": rate, **conditions}, bench.rounds)
    title = "Calls a second, over one caller's alone"
    return table([{"Condition": c, title: ratio(rates[c], rates["alone"])} for c in conditions])
