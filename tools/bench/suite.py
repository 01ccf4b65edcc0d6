"""Exports and tunes the suite, then runs the engines side by side."""

import importlib.metadata
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from tools.bench.bench import ROOT, Bench
from tools.bench.contest import PEERS, measure
from tools.bench.engine import BenchError, Case, Load
from tools.bench.night import HONE_IN_FLOAT, LOWERED_BY_HONE, Machine, Network, Night, Settings

# As models/export-suite names them. Importing its list would load PyTorch into every engine.
NAMES = [
    "resnet18",
    "resnet50",
    "mobilenetv2",
    "efficientnet_b0",
    "minilm",
    "bert",
    "vit",
    "distilgpt2",
    "resnet50_qdq",
    "mobilenetv2_qdq",
    "minilm_dynamic",
    "resnet50_int8",
    "bert_bf16",
]

# Against float32. quantizers.py judges int8 more finely, on real photographs.
BF16_TOLERANCE = 0.04
INT8_TOLERANCE = 0.15


def _commit() -> str:
    """Empty outside a git checkout."""
    command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--exclude=*"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
    except FileNotFoundError:
        return ""


def _runnable(wanted: list[str]) -> list[str]:
    """Leaves bfloat16 out on a CPU without it."""
    if "avx512_bf16" in Path("/proc/cpuinfo").read_text().split():
        return wanted
    names = [name for name in wanted if not name.endswith("_bf16")]
    if names != wanted:
        print("Leaving out bfloat16, which this CPU lacks", file=sys.stderr)
    if not names:
        raise BenchError("no network is left to run")
    return names


def _tune(bench: Bench, models: list[Path], history: Path, *extra: str) -> Any:
    flags = {
        "--time": bench.time,
        "--threads": bench.threads,
        "--db": bench.database("suite"),
        "--libraries": tempfile.mkdtemp(dir=bench.folder),
        "--history": history,
        "--commit": _commit(),
    }
    words = [f"{flag}={value}" for flag, value in flags.items() if value]
    return bench.hone("bench", *models, *words, *extra)


def _compare(bench: Bench, case: Case, gflop: float, others: dict[str, Path]) -> Network:
    print(f"Comparing {case.model}", file=sys.stderr)
    load = Load(bench.threads)
    engines = measure(case, PEERS, load, bench.rounds, bench.seconds, others).engines
    return Network(
        gflop=gflop,
        rounds_ms={name: engine.rounds_ms for name, engine in engines.items()},
        wrong_outputs={name: e.wrong_outputs for name, e in engines.items() if e.wrong_outputs},
    )


def _compare_lowered(bench: Bench, model: Path, in_float: Any, history: Path) -> Network:
    """The peers run the float model, and so does hone beside them."""
    if model.stem.endswith("_bf16"):
        tuned, tolerance = _tune(bench, [model], history, "--precision=bf16"), BF16_TOLERANCE
    else:
        quantized = bench.folder / f"{model.stem}.relay"
        samples = model.with_suffix(".calibration.npz")
        bench.hone("quantize", model, "--calibration", samples, "-o", quantized)
        tuned, tolerance = _tune(bench, [quantized], history), INT8_TOLERANCE
    case = Case(model, Path(tuned["networks"][0]["library"]), tolerance)
    return _compare(bench, case, in_float["gflop"], {HONE_IN_FLOAT: Path(in_float["library"])})


def _quantizer_errors(bench: Bench) -> dict[str, dict[str, float]]:
    from tools.bench import quantizers  # It loads PyTorch, which each engine's process would too.

    return {name: quantizers.compare(bench, name) for name in quantizers.DATA}


def collect(bench: Bench, names: list[str], history: Path) -> Night:
    """The networks share the database "suite", which starts empty."""
    bench.database("suite", new=True)
    models = {name: bench.model(name) for name in _runnable(names)}
    # What hone lowers is a copy of a float network, which need not be tuned twice.
    sources = {
        name: models.get(name.rpartition("_")[0], model)
        if name.endswith(LOWERED_BY_HONE)
        else model
        for name, model in models.items()
    }
    files = list(dict.fromkeys(sources.values()))
    networks = {}
    tuned = _tune(bench, files, history)
    for name, model in models.items():
        benched = tuned["networks"][files.index(sources[name])]
        if name.endswith(LOWERED_BY_HONE):
            networks[name] = _compare_lowered(bench, model, benched, history)
        else:
            case = Case(model, Path(benched["library"]))
            networks[name] = _compare(bench, case, benched["gflop"], {})
    has_int8 = bench.batch == 1 and any(name.endswith("_int8") for name in names)
    return Night(
        date=tuned["date"],
        commit=tuned["commit"],
        machine=Machine(tuned["processor"], tuned["cpus"]),
        settings=Settings(
            target=tuned["target"],
            threads=bench.threads,
            batch=bench.batch,
            tuning_seconds=tuned["time_limit_seconds"],
            rounds=bench.rounds,
            round_seconds=bench.seconds,
            peer_versions={peer: importlib.metadata.version(peer) for peer in PEERS},
        ),
        peak_gflops=tuned["peak_gflops"],
        bandwidth_gb_per_s=tuned["bandwidth_gb_per_s"],
        networks=networks,
        quantizer_errors=_quantizer_errors(bench) if has_int8 else {},
    )
