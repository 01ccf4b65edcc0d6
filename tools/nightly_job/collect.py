"""Takes a night's measurements: exports, tunes, then runs the engines side by side."""

import importlib.metadata
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.comparison.engine import Case, Load
from tools.comparison.measure import PEERS, measure
from tools.nightly_job.night import (
    HONE_IN_FLOAT,
    LOWERED_BY_HONE,
    Machine,
    Network,
    Night,
    NightlyError,
    Settings,
)

ROOT = Path(__file__).resolve().parents[2]

# Against float32. tools/compare-quantizers judges int8 more finely, on real photographs.
BF16_TOLERANCE = 0.04
INT8_TOLERANCE = 0.15


@dataclass(frozen=True)
class Options:
    networks: list[str]
    folder: Path
    models: Path
    hone: Path
    time: str
    threads: int
    batch: int
    rounds: int
    seconds: float


def _run(program: Path, *arguments: object) -> str:
    """The program reports its own progress and errors."""
    command = [str(program.absolute()), *map(str, arguments)]
    finished = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if finished.returncode != 0:
        raise NightlyError(f"{program} ended with status {finished.returncode}")
    return finished.stdout


def _commit() -> str:
    """Empty outside a git checkout."""
    command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--exclude=*"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
    except FileNotFoundError:
        return ""


def _export(options: Options, names: list[str]) -> dict[str, Path]:
    folder = options.models.absolute()
    models = {name: folder / f"{name}.onnx" for name in names}
    missing = [
        name
        for name, model in models.items()
        if not (model.is_file() and model.with_suffix(".npz").is_file())
    ]
    if missing:
        print(f"Exporting {', '.join(missing)}", file=sys.stderr)
        _run(ROOT / "models/export-suite", folder, *missing, "--batch", options.batch)
    return models


def _runnable(options: Options) -> list[str]:
    """Leaves bfloat16 out on a CPU without it."""
    if "avx512_bf16" in Path("/proc/cpuinfo").read_text().split():
        return options.networks
    names = [name for name in options.networks if not name.endswith("_bf16")]
    if names != options.networks:
        print("Leaving out bfloat16, which this CPU lacks", file=sys.stderr)
    if not names:
        raise NightlyError("no network is left to run")
    return names


def _bench(options: Options, models: list[Path], scratch: Path, *extra: str) -> Any:
    flags = {
        "--time": options.time,
        "--threads": options.threads,
        # Records of earlier nights would add to tonight's tuning time.
        "--db": scratch / "records.db",
        "--libraries": tempfile.mkdtemp(dir=scratch),
        "--history": options.folder / "bench.db",
        "--commit": _commit(),
    }
    words = [f"{flag}={value}" for flag, value in flags.items() if value]
    return json.loads(_run(options.hone, "bench", *models, *words, *extra, "--json"))


def _compare(options: Options, case: Case, gflop: float, others: dict[str, Path]) -> Network:
    print(f"Comparing {case.model}", file=sys.stderr)
    load = Load(options.threads)
    engines = measure(case, list(PEERS), load, options.rounds, options.seconds, others).engines
    return Network(
        gflop=gflop,
        rounds_ms={name: engine.rounds_ms for name, engine in engines.items()},
        wrong_outputs={name: e.wrong_outputs for name, e in engines.items() if e.wrong_outputs},
    )


def _compare_lowered(options: Options, model: Path, in_float: Any, scratch: Path) -> Network:
    """The peers run the float model, and so does hone beside them."""
    if model.stem.endswith("_bf16"):
        bench, tolerance = _bench(options, [model], scratch, "--precision=bf16"), BF16_TOLERANCE
    else:
        quantized = scratch / f"{model.stem}.relay"
        samples = model.with_suffix(".calibration.npz")
        _run(options.hone, "quantize", model, "--calibration", samples, "-o", quantized)
        bench, tolerance = _bench(options, [quantized], scratch), INT8_TOLERANCE
    case = Case(model, Path(bench["networks"][0]["library"]), tolerance)
    return _compare(options, case, in_float["gflop"], {HONE_IN_FLOAT: Path(in_float["library"])})


def _quantizer_errors(options: Options) -> Any:
    if options.batch != 1 or not any(name.endswith("_int8") for name in options.networks):
        return {}
    command = [options.models, "--hone", options.hone.absolute(), "--json"]
    return json.loads(_run(ROOT / "tools/compare-quantizers", *command))


def collect(options: Options) -> Night:
    models = _export(options, _runnable(options))
    # What hone lowers is a copy of a float network, which need not be tuned twice.
    sources = {
        name: models.get(name.rpartition("_")[0], model)
        if name.endswith(LOWERED_BY_HONE)
        else model
        for name, model in models.items()
    }
    files = list(dict.fromkeys(sources.values()))
    networks = {}
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=options.folder) as scratch:
        bench = _bench(options, files, Path(scratch))
        for name, model in models.items():
            benched = bench["networks"][files.index(sources[name])]
            if name.endswith(LOWERED_BY_HONE):
                networks[name] = _compare_lowered(options, model, benched, Path(scratch))
            else:
                networks[name] = _compare(
                    options, Case(model, Path(benched["library"])), benched["gflop"], {}
                )
    return Night(
        date=bench["date"],
        commit=bench["commit"],
        machine=Machine(bench["processor"], bench["cpus"]),
        settings=Settings(
            target=bench["target"],
            threads=options.threads,
            batch=options.batch,
            tuning_seconds=bench["time_limit_seconds"],
            rounds=options.rounds,
            round_seconds=options.seconds,
            peer_versions={peer: importlib.metadata.version(peer) for peer in PEERS},
        ),
        peak_gflops=bench["peak_gflops"],
        bandwidth_gb_per_s=bench["bandwidth_gb_per_s"],
        networks=networks,
        quantizer_errors=_quantizer_errors(options),
    )
