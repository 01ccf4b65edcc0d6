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
from tools.nightly_job.night import Machine, Network, Night, NightlyError, Settings

ROOT = Path(__file__).resolve().parents[2]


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


def _export(options: Options) -> list[Path]:
    folder = options.models.absolute()
    models = {name: folder / f"{name}.onnx" for name in options.networks}
    missing = [
        name
        for name, model in models.items()
        if not (model.is_file() and model.with_suffix(".npz").is_file())
    ]
    if missing:
        print(f"Exporting {', '.join(missing)}", file=sys.stderr)
        _run(ROOT / "models/export-suite", folder, *missing, "--batch", options.batch)
    return list(models.values())


def _bench(options: Options, models: list[Path], scratch: Path) -> Any:
    flags = {
        "--time": options.time,
        "--threads": options.threads,
        # Records of earlier nights would add to tonight's tuning time.
        "--db": scratch / "records.db",
        "--libraries": scratch,
        "--history": options.folder / "bench.db",
        "--commit": _commit(),
    }
    words = [f"{flag}={value}" for flag, value in flags.items() if value]
    return json.loads(_run(options.hone, "bench", *models, *words, "--json"))


def _compare(options: Options, benched: dict[str, Any]) -> Network:
    case = Case(Path(benched["model"]), Path(benched["library"]))
    print(f"Comparing {case.model}", file=sys.stderr)
    load = Load(options.threads)
    engines = measure(case, list(PEERS), load, options.rounds, options.seconds).engines
    return Network(
        gflop=benched["gflop"],
        rounds_ms={name: engine.rounds_ms for name, engine in engines.items()},
        wrong_outputs={name: e.wrong_outputs for name, e in engines.items() if e.wrong_outputs},
    )


def collect(options: Options) -> Night:
    models = _export(options)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=options.folder) as scratch:
        bench = _bench(options, models, Path(scratch))
        networks = {
            name: _compare(options, benched)
            for name, benched in zip(options.networks, bench["networks"], strict=True)
        }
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
    )
