"""The ONNX Runtime provider

It runs beside `hone.compile`, in one process and with the suite's records.
"""

import statistics
from functools import partial
from typing import Any

import hone
import hone.ort
from tools.bench.accuracy import tolerance_used
from tools.bench.bench import Bench
from tools.bench.engine import BenchError, Case, load_inputs
from tools.bench.rounds import ratio, time_in_process
from tools.bench.tables import table


def run(bench: Bench) -> str:
    rows = []
    options: Any = {"db": bench.database("suite"), "threads": bench.threads}
    for path in map(bench.model, ["resnet18", "minilm"]):
        inputs, model = load_inputs(Case(path, path)), hone.compile(path, **options)
        session = hone.ort.session(path, cache=bench.folder / "cache", **options)
        expected = model.run(inputs)
        actual = dict(zip(expected, session.run(list(expected), inputs), strict=True))
        if max(tolerance_used(actual, expected).values()) > 1:
            raise BenchError(f"{path}: the provider's outputs differ")
        calls = {"hone": partial(model.run, inputs), "Provider": partial(session.run, None, inputs)}
        times = time_in_process(calls, bench.rounds, bench.seconds)
        medians = {name: statistics.median(each) for name, each in times.items()}
        rows.append(
            {"Network": path.stem, **medians, "Ratio": ratio(times["Provider"], times["hone"])}
        )
    return table(rows)
