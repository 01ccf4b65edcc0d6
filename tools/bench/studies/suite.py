"""The suite

Eight networks in float32, at batch 1 and fixed sizes, tuned into one database as in [the nightly
job](benchmarks.md#the-nightly-job). The share of the peak counts the operations in a network's
definition, so algorithms with fewer multiplications can take it past 100%.
"""

from tools.bench.bench import Bench
from tools.bench.contest import HONE, PEERS
from tools.bench.engine import BenchError
from tools.bench.night import FASTER_PEER, HONE_IN_FLOAT, LOWERED_BY_HONE, QUANTIZED_FILES, Night
from tools.bench.nightly.verdict import failures
from tools.bench.suite import NAMES, collect
from tools.bench.tables import Ratio, Row, table

REPORT = """The machine has {n.machine.cpus} CPUs of an {n.machine.processor}
(`{n.settings.target}`), whose peak is {n.peak_gflops:.0f} GFLOP/s and {n.bandwidth_gb_per_s:.0f}
GB/s. hone is at `{n.commit}`, beside {peers}.

{floats}

### Less than float32

All engines run the same files, which ONNX Runtime quantised:

{quantized}

hone lowers these itself, by `hone quantize` or `--precision bf16`. The speed-up is over its own
float32:

{lowered}

Both quantisers calibrate on 36 crops of six of scikit-image's photographs, or 48 sentences of
Python's language reference, and are judged on as many others. An error is the norm of the first
output's difference from float32 over that output's, with pretrained weights.

{errors}"""


def _times(night: Night, names: list[str], engines: list[str], peer: str) -> list[Row]:
    return [
        {"Network": name}
        | {engine: night.networks[name].median_ms(engine) for engine in engines}
        | {"Speed-up": Ratio(night.networks[name].speedup(peer))}
        for name in names
    ]


def _errors(name: str, errors: dict[str, float]) -> Row:
    least, method = min((e, label) for label, e in errors.items() if not label.startswith(HONE))
    ours = {label: f"{error:.2%}" for label, error in errors.items() if label.startswith(HONE)}
    return {"Error": name, **ours, "The peer's best": f"{least:.2%} ({method.partition(' ')[2]})"}


def run(bench: Bench) -> str:
    night = collect(bench, NAMES, bench.folder / "bench.db")
    if faults := failures(night, []):
        raise BenchError("; ".join(faults))
    quantized = [name for name in night.networks if name.endswith(QUANTIZED_FILES)]
    lowered = [name for name in night.networks if name.endswith(LOWERED_BY_HONE)]
    floats = [name for name in night.networks if name not in quantized + lowered]
    rows = zip(floats, _times(night, floats, [HONE, *PEERS], FASTER_PEER), strict=True)
    return REPORT.format(
        n=night,
        peers=" and ".join(map(" ".join, night.settings.peer_versions.items())),
        floats=table([{**row, "Of the peak": f"{night.share_of_peak(n):.0%}"} for n, row in rows]),
        quantized=table(_times(night, quantized, [HONE, *PEERS], FASTER_PEER)),
        lowered=table(_times(night, lowered, [HONE, HONE_IN_FLOAT], HONE_IN_FLOAT)),
        errors=table([_errors(*entry) for entry in night.quantizer_errors.items()]),
    )
