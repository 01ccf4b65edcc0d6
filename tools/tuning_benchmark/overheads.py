"""What compiling costs, with no records and among very many."""

import sqlite3
import statistics
from contextlib import closing
from pathlib import Path

from tools.tuning_benchmark.bench import Bench, table

REPEATS = 3
RECORDS = 1_000_000
OTHER_WORKLOADS = 10_000


def compiling(bench: Bench) -> str:
    rows: list[list[object]] = []
    for name in ("resnet50", "bert"):
        model = bench.suite_model(name)
        flags = ("--db", bench.new_database("empty"), "-o", bench.folder / "untuned.so")
        runs = [bench.hone("compile", model, *flags) for _ in range(REPEATS)]
        peak, weights = max(run.peak_bytes for run in runs), model.stat().st_size
        seconds = statistics.median(run.seconds for run in runs)
        rows.append([name, f"{seconds:.1f}", round(peak / 1e6), f"{peak / weights:.2f}"])
    return table(["Network", "Seconds", "Peak memory, MB", "Over the weights"], rows)


def _pad(database: Path) -> None:
    """Copies a tuned network's trials, in turn under its own keys and under many others."""
    with closing(sqlite3.connect(database)) as sql, sql:
        definitions = dict(sql.execute("SELECT key, definition FROM workloads"))
        columns = (
            "workload, platform, trace, outcome, detail, seconds, incumbent_seconds, relative_time"
        )
        insert = f"INSERT INTO records ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        records = sql.execute(f"SELECT {columns} FROM records").fetchall()
        for number in range(RECORDS - len(records)):
            own, platform, *rest = records[number % len(records)]
            key = own if number % 10 == 0 else f"{number % OTHER_WORKLOADS:064x}"
            row = sql.execute(insert, (key, platform, *rest)).lastrowid
            if key != own and number < OTHER_WORKLOADS:
                sql.execute("INSERT INTO workloads VALUES (?, ?)", (key, definitions[own]))
                sql.execute("INSERT INTO selections VALUES (?, ?, ?, ?)", (key, platform, row, row))


def lookup(bench: Bench) -> str:
    """Times `db freeze`, which loads the model, finds its schedules and does little else.

    At another batch size every kernel misses, and the time is mostly the cost model's search.
    """
    model = "zoo:resnet50"
    database = bench.new_database("million")
    bench.hone("tune", model, "--db", database, "--trials", 100)
    rows: list[list[object]] = []
    for padded in (False, True):
        if padded:
            _pad(database)
        flags = ("--db", database, "-o", bench.folder / "frozen.schedules")
        seconds = [
            statistics.median(
                bench.hone("db", "freeze", model, *flags, case).seconds for _ in range(REPEATS)
            )
            for case in ("--strict", "--input-shapes=input:[2,3,224,224]")
        ]
        with closing(sqlite3.connect(database)) as sql:
            tables = ("records", "workloads")
            counts = [sql.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in tables]
        rows.append([*counts, *(f"{time:.2f}" for time in seconds)])
    bench.new_database("million")
    return table(["Records", "Workloads", "Seconds, all found", "Seconds, none found"], rows)
