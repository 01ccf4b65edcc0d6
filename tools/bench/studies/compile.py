"""Compiling

`hone compile` with an empty database, as the median of three runs.
"""

from tools.bench.bench import Bench
from tools.bench.probes import cost
from tools.bench.tables import table


def run(bench: Bench) -> str:
    rows = []
    flags = "--db", bench.database("empty"), "-o", bench.folder / "untuned.so"
    for model in map(bench.model, ["resnet50", "bert"]):
        seconds, _, peak = sorted(cost(bench, "compile", model, *flags) for _ in range(3))[1]
        share = 1e6 * peak / model.stat().st_size
        rows.append(
            {"Network": model.stem, "Seconds": seconds, "Peak MB": peak, "Over its file": share}
        )
    return table(rows)
