"""Without tuning

These have an empty database, and the pretrained ranker has seen none of them.
"""

from tools.bench.bench import Bench
from tools.bench.engine import Case
from tools.bench.tables import Ratio, table


def run(bench: Bench) -> str:
    rows = []
    for model in bench.held_out_models():
        bench.tune(model, model.stem, "--time", bench.time)
        tuned = {"tuned": bench.folder / f"{model.stem}.so"}
        result = bench.compare(Case(model, bench.compile(model, "untuned")), tuned)
        ratios = {
            "Over tuned": Ratio(1 / result.speedup("tuned")),
            "Speed-up": Ratio(result.speedup()),
        }
        rows.append({"Network": model.stem, **result.medians_ms, **ratios})
    return table(rows)
