"""Single operators

Transformers' products, as rows x depth x columns, and convolutions, as size, inputs, outputs,
window, stride and groups. Each is tuned alone. Its weights stay in whatever cache they fit, and a
convolution includes its changes of layout.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import onnx

from tools.bench.bench import Bench
from tools.bench.contest import HONE
from tools.bench.engine import Case
from tools.bench.probes import noise, save_model
from tools.bench.tables import Ratio, table

# Tokens and width of MiniLM, BERT-base, ViT-B/16 and DistilGPT-2.
LAYERS = [(128, 384), (128, 768), (197, 768), (64, 768)]
# In widths: Q, K and V together, attention's output, and the two feed-forward products.
PRODUCTS = [(m, a * n, b * n) for m, n in LAYERS for a, b in [(1, 3), (1, 1), (1, 4), (4, 1)]]
CONVOLUTIONS = [
    *((56 >> i, 64 << i, 64 << i, 3, 1, 1) for i in range(4)),
    (224, 3, 64, 7, 2, 1),
    (56, 64, 128, 3, 2, 1),
    (14, 1024, 256, 1, 1, 1),
    (56, 128, 128, 3, 1, 32),
    (56, 144, 144, 3, 1, 144),
    (28, 240, 240, 5, 2, 240),
]


def _models(path: Path) -> Iterator[tuple[str, Path]]:
    node = partial(onnx.helper.make_node, inputs=["v0", "w"], outputs=["y"])
    for m, k, n in PRODUCTS:
        yield f"{m}x{k}x{n}", save_model(path, [node("MatMul")], [m, k], w=noise(k, n))
    for layer in CONVOLUTIONS:
        size, inputs, outputs, window, stride, groups = layer
        conv = node("Conv", strides=[stride] * 2, pads=[window // 2] * 4, group=groups)
        weights = noise(outputs, inputs // groups, window, window)
        yield str(layer), save_model(path, [conv], [1, inputs, size, size], w=weights)


def run(bench: Bench) -> str:
    rows = []
    for name, model in _models(bench.folder / "kernel.onnx"):
        bench.tune(model, "kernel", "--time", bench.time)
        result = bench.compare(Case(model, bench.folder / "kernel.so"))
        rate = bench.hone("inspect", model)["flops"] / result.medians_ms[HONE] / 1e6
        ratio = Ratio(result.speedup())
        rows.append({"Case": name, **result.medians_ms, "GFLOP/s": rate, "Speed-up": ratio})
    return table(rows)
