"""How fast networks run after no tuning, a little and much."""

import statistics
from pathlib import Path

from tools.comparison.measure import HONE, REFERENCE
from tools.tuning_benchmark.bench import Bench, Finished, table


def _tune(bench: Bench, model: Path, name: str, *flags: str) -> tuple[Path, Finished]:
    library = bench.folder / f"{name}.so"
    database = bench.new_database(name)
    finished = bench.hone("tune", model, "--db", database, "-o", library, *flags)
    if not finished.report["uses_tuned"]:
        print(f"{name}: the verdict kept the untuned schedules", flush=True)
    return library, finished


def _compile(bench: Bench, model: Path, name: str, database: Path, threads: int) -> Path:
    library = bench.folder / f"{name}.so"
    bench.hone("compile", model, "--db", database, "--threads", threads, "-o", library)
    return library


def _with_means(rows: list[tuple[str, list[float], list[float]]]) -> list[list[object]]:
    """Each row has a name, times and ratios."""
    cells: list[list[object]] = [
        [name, *(f"{time:.3g}" for time in times), *(f"{ratio:.3f}" for ratio in ratios)]
        for name, times, ratios in rows
    ]
    columns = zip(*(ratios for _, _, ratios in rows), strict=True)
    means = [f"{statistics.geometric_mean(column):.3f}" for column in columns]
    return [*cells, ["Geometric mean", *[""] * len(rows[0][1]), *means]]


def untuned(bench: Bench) -> str:
    """Leaves each held-out network's records in the folder, for the parts that follow."""
    rows = []
    for model in bench.held_out_models():
        tuned, _ = _tune(bench, model, model.stem, "--time", "3m", "--no-early-stop")
        library = _compile(bench, model, "untuned", bench.new_database("empty"), bench.threads)
        result = bench.compare(model, library, {"tuned": tuned}, bench.threads)
        engines = [result.engines[name] for name in (HONE, "tuned", REFERENCE)]
        times = [statistics.median(engine.rounds_ms) for engine in engines]
        rows.append((model.stem, times, [1 / result.speedup("tuned"), result.speedup(REFERENCE)]))
    header = ["Network", "Untuned", "Tuned", "ONNX Runtime", "Over tuned", "Speed-up on it"]
    return table(header, _with_means(rows))


def related(bench: Bench) -> str:
    """Compiles for one thread from the records of all threads."""
    rows = []
    for model in bench.held_out_models():
        reused = _compile(bench, model, "related", bench.folder / f"{model.stem}.db", threads=1)
        fresh = _compile(bench, model, "untuned", bench.new_database("empty"), threads=1)
        result = bench.compare(model, reused, {"untuned": fresh}, threads=1)
        times = [statistics.median(result.engines[name].rounds_ms) for name in (HONE, "untuned")]
        rows.append((model.stem, times, [result.speedup("untuned")]))
    return table(["Network", "Related records", "No records", "Speed-up"], _with_means(rows))


def minute(bench: Bench) -> str:
    model = bench.suite_model("resnet50")
    choices = [f"--time 1m --seed {seed}" for seed in (1, 2, 3)] + ["--time 20m --no-early-stop"]
    runs = {
        flags: _tune(bench, model, f"run{i}", *flags.split()) for i, flags in enumerate(choices)
    }
    libraries = {name: library for name, (library, _) in runs.items()}
    longest = libraries.popitem()[1]
    libraries["none"] = _compile(
        bench, model, "untuned", bench.new_database("empty"), bench.threads
    )
    result = bench.compare(model, longest, libraries, bench.threads)
    rows: list[list[object]] = [["none", "", "", "", f"{result.speedup('none'):.3f}"]]
    for name, (_, finished) in runs.items():
        trials = finished.report["trials"]
        ratio = result.speedup(name) if name in libraries else 1
        rate = f"{trials / finished.seconds:.1f}"
        rows.append([f"`{name}`", f"{finished.seconds:.0f}", trials, rate, f"{ratio:.3f}"])
    header = ["Tuning", "Seconds", "Trials", "Trials a second", "Latency over the longest's"]
    speedup = result.speedup(REFERENCE)
    return table(header, rows) + f"\n\nThe longest is {speedup:.2f} times as fast as ONNX Runtime."
