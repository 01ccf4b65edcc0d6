"""Compares hone with ONNX Runtime GenAI and llama.cpp, and prints the results as Markdown."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from hone.program import PROGRAM
from tools.bench.bench import Bench, add_round_flags, exit_with
from tools.bench.language import checks, sources, speed
from tools.bench.probes import cost
from tools.bench.tables import Row, table

LENGTHS = 64, 512, 2048


def _compile(bench: Bench, folder: Path) -> tuple[Path, Row]:
    library = bench.folder / f"{folder.name}.so"
    flags = "--db", bench.database("empty"), "--threads", bench.threads, "-o", library
    seconds, _, _ = cost(bench, "compile", folder, *flags)
    return library, {
        "Compiling, s": seconds,
        "File, MB": sum(file.stat().st_size for file in folder.glob("model.onnx*")) / 1e6,
        "Library, MB": library.stat().st_size / 1e6,
    }


def _in_int4(bench: Bench, name: str) -> Path:
    folder = sources.built(bench.models, name, "int4")
    if not (folder / "model.gguf").exists():
        sources.write_gguf(sources.checkpoint(bench.models, name), folder / "model.gguf")
    return folder


def int4(bench: Bench) -> Iterator[str]:
    folder = _in_int4(bench, "smollm2")
    library, costs = _compile(bench, folder)
    yield table([{**costs, **checks.footprint(bench, library)}])
    yield speed.measure(bench, folder, library, LENGTHS)


def tuned(bench: Bench) -> Iterator[str]:
    folder = _in_int4(bench, "smollm2")
    bench.tune(folder, "tuned", "--time", bench.time)
    yield speed.measure(bench, folder, bench.folder / "tuned.so", LENGTHS)


def float32(bench: Bench) -> Iterator[str]:
    folder = sources.built(bench.models, "smollm2", "fp32")
    library, costs = _compile(bench, folder)
    yield table([costs])
    yield speed.measure(bench, folder, library, LENGTHS, prompts=False)


def answers(bench: Bench) -> Iterator[str]:
    folders = [sources.built(bench.models, "smollm2", kind) for kind in ("fp32", "int4")]
    folders.append(bench.models / "smollm2-hone-int4")
    bench.hone("quantize", folders[0], "--weights", "int4", "-o", folders[-1])
    yield table([checks.answers(bench, f, _compile(bench, f)[0], 1024, 200) for f in folders])


def families(bench: Bench) -> Iterator[str]:
    names = [name for name in sources.SEEDED if name != "billion"]
    folders = [sources.built(bench.models, n, kind) for n in names for kind in ("fp32", "int4")]
    yield table([checks.answers(bench, f, _compile(bench, f)[0], 200, 20) for f in folders])


def billion(bench: Bench) -> Iterator[str]:
    folder = _in_int4(bench, "billion")
    library, costs = _compile(bench, folder)
    yield table([costs])
    yield speed.measure(bench, folder, library, LENGTHS)


STUDIES = {each.__name__: each for each in (int4, tuned, float32, answers, families, billion)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench/language/run", description=__doc__)
    parser.add_argument("folder", type=Path, help="for models and libraries; needs 8 GB")
    parser.add_argument("studies", nargs="+", choices=STUDIES)
    parser.add_argument("--time", default="2m", help="of tuning (default: %(default)s)")
    add_round_flags(parser, rounds=5, seconds=0.4)
    flags = parser.parse_intermixed_args()
    folder = flags.folder.resolve()
    (folder / "models").mkdir(parents=True, exist_ok=True)
    settings = flags.time, flags.threads, flags.rounds, flags.seconds
    bench = Bench(folder, folder / "models", PROGRAM, *settings)
    for name in flags.studies:
        print(f"\n## {name}", flush=True)
        for text in STUDIES[name](bench):
            print(f"\n{text}", flush=True)


if __name__ == "__main__":
    exit_with("bench", main)
