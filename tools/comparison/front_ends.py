"""Times hone's front ends beside what they should match or beat, in interleaved rounds."""

import argparse
import math
import os
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import hone
import hone.ort
from hone import program
from tools.comparison.engine import Case, load_inputs

Timer = Callable[[], float]

# Shaped like an encoder's interface, with next to no work.
TINY = b"""#[version = "0.0.5"]
def @main(%a: Tensor[(1, 8), float32], %b: Tensor[(1, 8), float32], %c: Tensor[(1, 8), float32]) {
  (%a + %b, %b * %c)
}"""


def timer(call: Callable[[], object], seconds: float = 0.5) -> Timer:
    def median_seconds() -> float:
        time.sleep(0.3)  # Until the last engine's threads have stopped spinning.
        times: list[float] = []
        end = time.perf_counter() + seconds
        while (start := time.perf_counter()) < end or len(times) < 3:
            call()
            times.append(time.perf_counter() - start)
        return statistics.median(times)

    return median_seconds


def take_turns(timers: dict[str, Timer], rounds: int) -> dict[str, list[float]]:
    """The first round only warms up. Every other one goes backwards."""
    orders = [list(timers)[:: (-1) ** number] for number in range(rounds + 1)]
    results = [{name: timers[name]() for name in order} for order in orders]
    return {name: [result[name] for result in results[1:]] for name in timers}


def describe(case: str, times: dict[str, list[float]]) -> str:
    """Each time in ms, and after the first, its ratio to the first."""
    (name, first), *others = times.items()
    text = f"{case}: {name} {1e3 * statistics.median(first):.4g} ms"
    for name, own in others:
        ratio = statistics.median(a / b for a, b in zip(own, first, strict=True))
        text += f"; {name} {1e3 * statistics.median(own):.4g} ms, {ratio:.3f} times that"
    return text


def check(actual: Any, expected: Any) -> None:
    for ours, theirs in zip(map(np.asarray, actual), map(np.asarray, expected), strict=True):
        allowed = 1e-4 * np.linalg.norm(theirs) + 1e-6 * math.sqrt(theirs.size)
        if not np.linalg.norm(ours - theirs) <= allowed:
            raise SystemExit("an output is wrong")


def calls(arguments: argparse.Namespace, folder: Path) -> Iterator[str]:
    import torch

    library = folder / "tiny.so"
    model = hone.compile(TINY, library, threads=1)
    array, tensor = np.ones((1, 8), np.float32), torch.ones(1, 8)
    timers = {
        "C": lambda: program.run(["run", str(library), "--repeat", "100000"])["median_ms"] / 1e3,
        "NumPy": timer(partial(model, array, array, array)),
        "NumPy by name": timer(partial(model, a=array, b=array, c=array)),
        "PyTorch": timer(partial(model, tensor, tensor, tensor)),
    }
    for name, times in take_turns(timers, arguments.rounds).items():
        yield f"{name}: {1e6 * statistics.median(times):.2f} µs"


def provider(arguments: argparse.Namespace, folder: Path) -> Iterator[str]:
    options = {"db": arguments.db, "threads": arguments.threads}
    for path in map(Path, arguments.cases):
        inputs = load_inputs(Case(path, path))
        if arguments.time:
            hone.tune(path, time=arguments.time, missing=True, progress=False, **options)
        model = hone.compile(path, **options)
        session = hone.ort.session(path, cache=folder, **options)
        check(session.run(None, inputs), model.run(inputs).values())
        timers = {
            "hone": timer(partial(model.run, inputs)),
            "provider": timer(partial(session.run, None, inputs)),
        }
        yield describe(path.stem, take_turns(timers, arguments.rounds))


def pytorch(arguments: argparse.Namespace, folder: Path) -> Iterator[str]:
    import torch

    from models.suite import NETWORKS

    torch.set_num_threads(arguments.threads)
    options = {"db": arguments.db, "tune": arguments.time, "cache": folder, "fallback": False}
    frozen = options | {"freezing": True}
    for name in arguments.cases:
        network = NETWORKS[name](1)
        inputs = list(network.inputs.values())
        engines = {
            "hone": torch.compile(network.module, backend="hone", options=options),
            "frozen hone": torch.compile(network.module, backend="hone", options=frozen),
            "eager": network.module,
            "Inductor": torch.compile(network.module),
            "frozen Inductor": torch.compile(network.module, options={"freezing": True}),
        }
        with torch.no_grad():
            # Dynamo must know of the freezing too, or it makes the weights inputs.
            with torch._inductor.config.patch(freezing=True):
                engines["frozen Inductor"](*inputs)
            for engine in engines.values():
                check(engine(*inputs), network.module(*inputs))
            timers = {label: timer(partial(engine, *inputs)) for label, engine in engines.items()}
            yield describe(name, take_turns(timers, arguments.rounds))
        torch.compiler.reset()


def main() -> None:
    parts = {"calls": calls, "provider": provider, "pytorch": pytorch}
    parser = argparse.ArgumentParser(prog="tools/compare-front-ends", description=__doc__)
    add = parser.add_argument
    add("part", choices=parts)
    add("cases", nargs="*", help="provider: ONNX files beside their inputs; pytorch: suite names")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)), help="default: every CPU")
    add("--rounds", type=int, default=7, help="default: %(default)s")
    add("--time", help="first tune what lacks records, for this long")
    add("--db", type=Path, help="default: a new one")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        if arguments.db is None:
            arguments.db = Path(folder, "new.db")
            arguments.db.touch()
        for line in parts[arguments.part](arguments, Path(folder)):
            print(line, flush=True)


if __name__ == "__main__":
    main()
