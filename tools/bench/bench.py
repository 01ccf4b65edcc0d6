"""What every measurement shares: the settings, the hone program, and folders for its files."""

import argparse
import json
import math
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from tools.bench import contest
from tools.bench.engine import BenchError, Case, Load

ROOT = Path(__file__).resolve().parents[2]


def run(*command: object) -> str:
    """Gives the program's output. It reports its own progress and errors."""
    words = list(map(str, command))
    finished = subprocess.run(words, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if finished.returncode != 0:
        raise BenchError(f"{command[0]} ended with status {finished.returncode}")
    return finished.stdout


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < kind(text) < math.inf:
            raise argparse.ArgumentTypeError("must be positive")
        return kind(text)

    return number


def add_round_flags(parser: argparse.ArgumentParser, rounds: int, seconds: float) -> None:
    add, cpus = parser.add_argument, len(os.sched_getaffinity(0))
    add("--threads", type=positive(int), default=cpus, help="default: every CPU")
    add("--rounds", type=positive(int), default=rounds, help="default: %(default)s")
    add("--seconds", type=positive(float), default=seconds, help="of a turn (default: %(default)s)")


def exit_with(name: str, main: Callable[[], int | None]) -> NoReturn:
    try:
        sys.exit(main())
    except (BenchError, OSError) as error:
        sys.exit(f"{name}: {error}")
    except KeyboardInterrupt:
        sys.exit(f"{name}: interrupted")


@dataclass(frozen=True)
class Bench:
    folder: Path
    models: Path
    program: Path
    time: str  # Of tuning, for each network.
    threads: int
    rounds: int
    seconds: float
    batch: int = 1

    def hone(self, *arguments: object) -> Any:
        return json.loads(run(self.program, *arguments, "--json"))

    def model(self, name: str) -> Path:
        """One that models/export-suite knows, or that is there already."""
        path = self.models / f"{name}.onnx"
        if not (path.is_file() and path.with_suffix(".npz").is_file()):
            print(f"Exporting {name}", file=sys.stderr)
            run(ROOT / "models/export-suite", self.models, name, "--batch", self.batch)
        return path

    def held_out_models(self) -> list[Path]:
        """Those that the pretrained ranker has not seen."""
        if not (folder := self.models / "held-out").exists():
            run(sys.executable, "-m", "models.ranker.networks", "held-out", f"{folder}.new")
            Path(f"{folder}.new").rename(folder)
        return sorted(folder.glob("*.onnx"))

    def database(self, name: str, new: bool = False) -> Path:
        """An empty file is an empty database."""
        path = self.folder / f"{name}.db"
        if new:
            path.unlink(missing_ok=True)
        path.touch()
        return path

    def compile(self, model: object, name: str, *flags: object, records: str = "empty") -> Path:
        library = self.folder / f"{name}.so"
        threads = [] if "--threads" in flags else ["--threads", self.threads]
        self.hone("compile", model, "--db", self.database(records), *threads, *flags, "-o", library)
        return library

    def tune(self, model: Path, name: str, *flags: object) -> Any:
        """From no records. Leaves NAME.db and NAME.so."""
        files = ["--db", self.database(name, new=True), "-o", self.folder / f"{name}.so"]
        return self.hone("tune", model, "--threads", self.threads, *files, *flags)

    def compare(
        self,
        case: Case,
        others: Mapping[str, Path] | None = None,
        peers: Sequence[str] = contest.PEERS,
        load: Load | None = None,
    ) -> contest.Result:
        """Fails on a wrong output."""
        load = load or Load(self.threads)
        result = contest.measure(case, peers, load, self.rounds, self.seconds, others)
        if result.faults:
            raise BenchError("; ".join(result.faults))
        return result
