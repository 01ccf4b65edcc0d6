"""The ranker and the search on the held-out surveys."""

from tools.tuning_benchmark.bench import ROOT, Bench, run

DATA = ROOT / "models/ranker"


def _ranker(bench: Bench, command: str, *flags: object) -> str:
    surveys = bench.folder / "held_out.jsonl"
    run("zstd", "-qdf", DATA / "held_out.jsonl.zst", "-o", surveys)
    program = bench.programs / "ranker/ranker"
    return run(program, command, surveys, "--trees", DATA / "trees.ubj", *flags).out.strip()


def scores(bench: Bench) -> str:
    return _ranker(bench, "score")


def trials(bench: Bench) -> str:
    """Needs the processor on which the surveys were measured."""
    tuned = [bench.folder / f"{model.stem}.db" for model in bench.held_out_models()]
    database = bench.new_database("held-out")
    bench.hone("db", "merge", "--db", database, *tuned)
    return _ranker(bench, "trials", "--db", database, "--seeds", 3)
