"""Serving

Four callers share one network, with the suite's records. Each calls again as soon as it has a
result. The start is the time from loading to the first result, in a new process, and its memory
includes Python. Cells are hone/ONNX Runtime/OpenVINO.
"""

from tools.bench.bench import Bench
from tools.bench.contest import measure_starts
from tools.bench.engine import Case, Load
from tools.bench.tables import table

TITLES = {
    "calls_per_second": "Calls a second",
    "p99_ms": "99th percentile",
    "first_result_ms": "Start",
    "peak_memory_mb": "Peak MB",
}


def run(bench: Bench) -> str:
    rows = []
    for name in "resnet50", "mobilenetv2", "minilm", "bert":
        case = Case(bench.model(name), bench.compile(bench.model(name), "served", records="suite"))
        result = bench.compare(case, load=Load(bench.threads, callers=4))
        measure_starts(result, Load(bench.threads), 3)
        figures = [engine.serving_figures() for engine in result.engines.values()]
        cells = {t: "/".join(f"{each[key]:.0f}" for each in figures) for key, t in TITLES.items()}
        rows.append({"Network": name, **cells})
    return table(rows)
