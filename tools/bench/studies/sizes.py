"""Sizes that vary

One library of MiniLM-L6 as Xenova publishes it, with [open sizes](sizes.md), beside builds with
`--input-shapes`. Nothing is tuned, and OpenVINO is told the sizes.
"""

import numpy as np

from tools.bench.bench import ROOT, Bench
from tools.bench.bench import run as run_program
from tools.bench.engine import Case, load_inputs
from tools.bench.tables import Ratio, table


def run(bench: Bench) -> str:
    run_program(ROOT / "models/export-suite", bench.folder, "--exporter=published")
    model = bench.folder / "minilm.onnx"
    case = Case(model, bench.compile(model, "open"))
    inputs, rows = load_inputs(case), []
    for tokens in 16, 128, 384:
        resized = {name: np.resize(array, (1, tokens)) for name, array in inputs.items()}
        np.savez(case.inputs, allow_pickle=False, **resized)
        shapes = " ".join(f"{name}:[1,{tokens}]" for name in inputs)
        result = bench.compare(
            case, {"fixed": bench.compile(model, "fixed", "--input-shapes", shapes)}
        )
        ratios = {
            "Over fixed": Ratio(1 / result.speedup("fixed")),
            "Speed-up": Ratio(result.speedup()),
        }
        rows.append({"Tokens": tokens, **result.medians_ms, **ratios})
    return table(rows)
