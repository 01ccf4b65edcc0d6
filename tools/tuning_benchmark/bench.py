"""What the parts of the benchmark share: the programs, the models and a folder for results."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.comparison.engine import Case, ComparisonError, Load
from tools.comparison.measure import Result, measure

ROOT = Path(__file__).resolve().parents[2]
ROUNDS = 21
ROUND_SECONDS = 0.3


@dataclass(frozen=True)
class Finished:
    out: str
    seconds: float
    peak_bytes: int

    @property
    def report(self) -> Any:
        return json.loads(self.out)


def run(*command: object) -> Finished:
    """The program reports its own progress and errors."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        out = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise ComparisonError(f"{command[0]} ended with status {process.returncode}")
    return Finished(out, time.perf_counter() - start, 1024 * usage.ru_maxrss)


def table(header: list[str], rows: list[list[object]]) -> str:
    lines: list[Sequence[object]] = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


@dataclass(frozen=True)
class Bench:
    folder: Path
    programs: Path
    threads: int

    def hone(self, *arguments: object) -> Finished:
        return run(self.programs / "cli/hone", *arguments, "--json")

    def suite_model(self, name: str) -> Path:
        path = self.folder / "suite" / f"{name}.onnx"
        if not path.exists():
            run(ROOT / "models/export-suite", path.parent, name)
        return path

    def held_out_models(self) -> list[Path]:
        run(sys.executable, "-m", "models.ranker.networks", "held-out", self.folder / "held-out")
        return sorted((self.folder / "held-out").glob("*.onnx"))

    def new_database(self, name: str) -> Path:
        """An empty file, which is an empty database."""
        path = self.folder / f"{name}.db"
        for old in self.folder.glob(f"{name}.db*"):
            old.unlink()
        path.touch()
        return path

    def compare(self, model: Path, library: Path, others: dict[str, Path], threads: int) -> Result:
        """Times `library` in turns with the others and ONNX Runtime, and checks all outputs."""
        result = measure(Case(model, library), [], Load(threads), ROUNDS, ROUND_SECONDS, others)
        for name, engine in result.engines.items():
            if engine.wrong_outputs:
                raise ComparisonError(f"{model}: the outputs of {name} are wrong")
        return result
