"""The provider on models as people get them

One process runs each published model in ONNX Runtime, with the provider and without it, untuned.
"""

import statistics
from functools import partial

import onnxruntime

import hone.ort
from tools.bench.accuracy import tolerance_used
from tools.bench.bench import Bench
from tools.bench.engine import BenchError, Case, load_inputs
from tools.bench.rounds import ratio, time_in_process
from tools.bench.studies import published
from tools.bench.tables import Ratio, Row, table


def _measure(bench: Bench, name: str) -> Row:
    def settings() -> onnxruntime.SessionOptions:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = bench.threads, 3
        return options

    path = bench.model(name)
    case = Case(path, path)
    sessions = {
        "Without": onnxruntime.InferenceSession(path, settings()),
        "With": hone.ort.session(
            path, settings(), db=bench.database("empty"), cache=bench.folder / "cache"
        ),
    }
    calls = {key: partial(each.run, None, load_inputs(case)) for key, each in sessions.items()}
    names = [output.name for output in sessions["Without"].get_outputs()]
    expected, actual = (dict(zip(names, call(), strict=True)) for call in calls.values())
    if not case.exact_outputs.exists() and max(tolerance_used(actual, expected).values()) > 1:
        raise BenchError(f"{path}: the provider's outputs differ")
    times = time_in_process(calls, bench.rounds, bench.seconds)
    medians = {key: statistics.median(each) for key, each in times.items()}
    return {"Network": name, **medians, "Speed-up": Ratio(ratio(times["Without"], times["With"]))}


def run(bench: Bench) -> str:
    return table([_measure(bench, name) for name in published.names()])
