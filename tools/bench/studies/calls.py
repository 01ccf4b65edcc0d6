"""Front ends

The cost of a call, for a model with three inputs, two outputs and next to no work.
"""

import statistics
from functools import partial

import numpy as np
import torch

import hone
from tools.bench.bench import Bench
from tools.bench.rounds import time_in_process
from tools.bench.tables import table

TINY = b"""#[version = "0.0.5"]
def @main(%a: Tensor[(1, 8), float32], %b: Tensor[(1, 8), float32], %c: Tensor[(1, 8), float32]) {
  (%a + %b, %b * %c)
}"""


def run(bench: Bench) -> str:
    library = bench.folder / "tiny.so"
    model = hone.compile(TINY, library, threads=1)
    array, tensor = np.ones((1, 8), np.float32), torch.ones(1, 8)
    calls = {
        "NumPy": partial(model, array, array, array),
        "NumPy by name": partial(model, a=array, b=array, c=array),
        "PyTorch": partial(model, tensor, tensor, tensor),
    }
    times = {"C": [bench.hone("run", library, "--repeat", 100_000)["median_ms"]]}
    times |= time_in_process(calls, bench.rounds, bench.seconds)
    return table([{"From": "µs"} | {name: 1e3 * statistics.median(t) for name, t in times.items()}])
