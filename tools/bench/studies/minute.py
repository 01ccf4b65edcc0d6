"""How soon tuning pays

ResNet-50 with no tuning, with `--time` under three seeds, and with twenty times as long.
"""

from tools.bench.bench import Bench
from tools.bench.contest import HONE
from tools.bench.engine import Case
from tools.bench.tables import table


def run(bench: Bench) -> str:
    model = bench.model("resnet50")
    runs = {
        f"seed{n}": bench.tune(model, f"seed{n}", "--time", bench.time, "--seed", n)
        for n in (1, 2, 3)
    }
    libraries = {name: bench.folder / f"{name}.so" for name in runs}
    libraries["none"] = bench.compile(model, "untuned")
    longest = f"{20 * max(report['seconds'] for report in runs.values()):.0f}s"
    runs[HONE] = bench.tune(model, "longest", "--time", longest, "--no-early-stop")
    result = bench.compare(Case(model, bench.folder / "longest.so"), libraries, peers=[])
    return table(
        [
            {
                "Tuning": "longest" if name == HONE else name,
                **{key.title(): runs.get(name, {}).get(key, 0) for key in ("seconds", "trials")},
                "Latency over the longest's": f"{result.speedup(name):.3f}",
            }
            for name in [*libraries, HONE]
        ]
    )
