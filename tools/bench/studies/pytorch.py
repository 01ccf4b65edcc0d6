"""The PyTorch backend

All run in one process, untuned, and are checked against eager mode. A frozen engine takes the
weights as constants. By default hone fingerprints them on each call, which reads them twice. Each
speed-up is over Inductor with the same freezing.
"""

import statistics
from functools import partial
from typing import Any

import numpy as np
import torch

from models.suite import NETWORKS
from tools.bench.accuracy import tolerance_used
from tools.bench.bench import Bench
from tools.bench.engine import BenchError
from tools.bench.rounds import ratio, time_in_process
from tools.bench.tables import Row, table


def _row(bench: Bench, name: str) -> Row:
    options = {"db": bench.database("empty"), "cache": bench.folder / "cache", "fallback": False}
    network, frozen = NETWORKS[name](1), {"freezing": True}
    inputs = list(network.inputs.values())
    peers = {
        "eager": network.module,
        "Inductor": torch.compile(network.module),
        "frozen Inductor": torch.compile(network.module, options=frozen),
    }
    engines = {
        "hone": torch.compile(network.module, backend="hone", options=options),
        "frozen hone": torch.compile(network.module, backend="hone", options=options | frozen),
    } | peers
    # Dynamo must know of the freezing too, or it makes the weights inputs.
    with torch._inductor.config.patch(freezing=True):
        engines["frozen Inductor"](*inputs)

    def outputs(engine: Any) -> dict[str, Any]:
        return {str(i): np.asarray(tensor) for i, tensor in enumerate(engine(*inputs))}

    for label, engine in engines.items():
        if max(tolerance_used(outputs(engine), outputs(network.module)).values()) > 1:
            raise BenchError(f"{name}: the outputs of {label} differ")
    calls = {label: partial(engine, *inputs) for label, engine in engines.items()}
    times = time_in_process(calls, bench.rounds, bench.seconds)
    torch.compiler.reset()
    medians = {label: statistics.median(each) for label, each in times.items()}
    return {
        "Network": name,
        **medians,
        "Speed-up": ratio(times["Inductor"], times["hone"]),
        "Frozen speed-up": ratio(times["frozen Inductor"], times["frozen hone"]),
    }


def run(bench: Bench) -> str:
    torch.set_num_threads(bench.threads)
    with torch.no_grad():
        return table([_row(bench, name) for name in NETWORKS])
