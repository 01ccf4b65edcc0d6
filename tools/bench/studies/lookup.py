"""Finding records

`hone db freeze` loads ResNet-50 and finds its schedules, before and after its database is padded.
At another batch size every kernel misses, and the time is mostly the cost model's search.
"""

import sqlite3
import statistics
from contextlib import closing
from pathlib import Path

from tools.bench.bench import Bench
from tools.bench.probes import cost
from tools.bench.tables import Row, table

RECORDS = 1_000_000
OTHER_WORKLOADS = 10_000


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


def run(bench: Bench) -> str:
    model, database = "zoo:resnet50", bench.database("million", new=True)
    bench.hone("tune", model, "--db", database, "--trials", 100)
    freeze = "db", "freeze", model, "--db", database, "-o", bench.folder / "frozen.schedules"
    cases = {"Seconds, all found": "--strict", "None found": "--input-shapes=input:[2,3,224,224]"}

    def row() -> Row:
        with closing(sqlite3.connect(database)) as sql:
            count = sql.execute("SELECT count(*) FROM records").fetchone()[0]
        return {"Records": count} | {
            title: statistics.median(cost(bench, *freeze, flag)[0] for _ in range(3))
            for title, flag in cases.items()
        }

    rows = [row()]
    _pad(database)
    rows.append(row())
    database.unlink()
    return table(rows)
