"""Leaks

A process calls or loads a small model, after a twentieth as many times to let the allocators
settle.
"""

import os
from functools import partial

from tools.bench.bench import Bench
from tools.bench.probes import checked_caller, holdings
from tools.bench.rounds import Call
from tools.bench.tables import Row, table

MODEL = "def @main(%x: Tensor[({}, 32), float32]) {{ nn.softmax(nn.dense(%x, %x)) }}"


def _row(name: str, action: Call, count: int) -> Row:
    for _ in range(count // 20):
        action()
    before = holdings(os.getpid())
    for _ in range(count):
        action()
    changes = {key: f"{now - before[key]:+}" for key, now in holdings(os.getpid()).items()}
    return {"After": f"{count:,} {name}", **changes}


def run(bench: Bench) -> str:
    rows, model = [], bench.folder / "small.relay"
    for sizes, length in ("fixed", "64"), ("open", "?"):
        model.write_text(MODEL.format(length))
        load = partial(checked_caller, bench.compile(model, f"small-{sizes}"))
        rows.append(_row(f"calls, {sizes} sizes", load(), 1_000_000))
        rows.append(_row(f"loads, {sizes} sizes", load, 1000))
    return table(rows)
