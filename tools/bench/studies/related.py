"""Related records

The held-out networks on one thread, with the records that `untuned` left for all threads, and with
none.
"""

from tools.bench.bench import Bench
from tools.bench.engine import Case, Load
from tools.bench.tables import Ratio, table


def run(bench: Bench) -> str:
    rows = []
    for model in bench.held_out_models():
        reused = bench.compile(model, "related", "--threads", 1, records=model.stem)
        fresh = {"no records": bench.compile(model, "untuned", "--threads", 1)}
        result = bench.compare(Case(model, reused), fresh, peers=[], load=Load(1))
        gain = Ratio(result.speedup("no records"))
        rows.append({"Network": model.stem, **result.medians_ms, "Gain": gain})
    return table(rows)
