"""A compiled model in a server's conditions."""

import contextlib
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import hone
from hone.program import PROGRAM

ROUNDS = 7
SECONDS = 0.5
Call = Callable[[], object]


def _compile(model: str) -> None:
    subprocess.run([PROGRAM, "compile", model, "-o", "model.so"], capture_output=True, check=True)


def _caller(threads: int | None = None) -> Call:
    """Loads model.so, and gives a call that checks its result against the first."""
    model = hone.load("model.so", threads=threads)
    random = np.random.default_rng(0)
    shapes = [
        [size if isinstance(size, int) else 8 for size in info.shape] for info in model.inputs
    ]
    inputs = [random.random(shape, np.float32) for shape in shapes]
    expected = model(*inputs)

    def call() -> None:
        if not np.array_equal(model(*inputs), expected):
            raise RuntimeError("a call gave another result")

    return call


def _rate(call: Call) -> float:
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < SECONDS:
        call()
        calls += 1
    return calls / elapsed


def _from_eight_threads(call: Call) -> float:
    with ThreadPoolExecutor(8) as pool:
        return sum(pool.map(_rate, [call] * 8))


def _in_a_child(measure: Callable[[], float]) -> float:
    context = multiprocessing.get_context("fork")
    rate = context.Value("d")
    child = context.Process(target=lambda: setattr(rate, "value", measure()))
    child.start()
    child.join()
    if child.exitcode != 0:
        raise RuntimeError(f"the child ended with status {child.exitcode}")
    return float(rate.value)


def _on_one_core(threads: int | None) -> float:
    def measure() -> float:
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        return _rate(_caller(threads))

    return _in_a_child(measure)


@contextlib.contextmanager
def _busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def under_load() -> str:
    _compile("zoo:resnet18")
    call, cores = _caller(), len(os.sched_getaffinity(0))
    conditions: dict[str, Callable[[], float]] = {
        "Eight callers": lambda: _from_eight_threads(call),
        "After fork": lambda: _in_a_child(lambda: _rate(call)),
        "On one core": lambda: _on_one_core(None),
        f"On one core, with {cores} threads forced": lambda: _on_one_core(cores),
        "Beside a busy process": _busy_process()(lambda: _rate(call)),
    }
    rows = ["| Condition | Calls a second, against one caller alone |", "|---|--:|"]
    for name, measure in conditions.items():
        ratio = statistics.median(measure() / _rate(call) for _ in range(ROUNDS))
        rows.append(f"| {name} | {ratio:.2f} |")
    return "\n".join(rows)


def _holdings() -> list[int]:
    process = Path("/proc/self")
    pages = int((process / "statm").read_text().split()[1])
    mappings = len((process / "maps").read_text().splitlines())
    counts = [len(list((process / name).iterdir())) for name in ("task", "fd")]
    return [pages * os.sysconf("SC_PAGE_SIZE") // 1024, mappings, *counts]


def _growth_row(name: str, action: Call, count: int) -> str:
    for _ in range(count // 20):  # Allocators settle.
        action()
    before = _holdings()
    for _ in range(count):
        action()
    changes = " | ".join(f"{b - a:+}" for a, b in zip(before, _holdings(), strict=True))
    return f"| {count:,} {name} | {changes} |"


def growth() -> str:
    rows = ["| After | Resident kB | Mappings | Threads | Files |", "|---|--:|--:|--:|--:|"]
    for sizes, rows_of_x in (("fixed", "64"), ("open", "?")):
        Path("model.relay").write_text(
            f"def @main(%x: Tensor[({rows_of_x}, 32), float32]) {{ nn.softmax(nn.dense(%x, %x)) }}"
        )
        _compile("model.relay")
        rows.append(_growth_row(f"calls, {sizes} sizes", _caller(), 1_000_000))
        rows.append(_growth_row(f"loads, {sizes} sizes", _caller, 1000))
    return "\n".join(rows)
