"""An agent under load

What one agent holds while eight clients tune and verify on it, for 1,500 times `--seconds`. Any
client's error ends it.
"""

import time
from concurrent.futures import ThreadPoolExecutor

from tools.bench.bench import Bench
from tools.bench.engine import BenchError
from tools.bench.probes import agent, holdings
from tools.bench.tables import table

CLIENTS = 8


def _use(bench: Bench, url: str, client: int, deadline: float) -> int:
    """Tunes and verifies until the deadline, in ever new shapes. Gives the number of trials."""
    trials = 0
    for size in range(16 + client, 1000, CLIENTS):
        if time.monotonic() > deadline:
            break
        database = bench.database(f"client{client}", new=True)
        flags = ("--db", database, "--device", url, "--input-shapes", f"input:[1,3,{size},16]")
        report = bench.hone("tune", "zoo:tiny-cnn", "--trials", 40, *flags)
        if report["failures"]:
            raise BenchError(f"trials failed: {report['failures']}")
        trials += report["trials"]
        bench.hone("verify", "zoo:tiny-cnn", *flags)
    return trials


def run(bench: Bench) -> str:
    rows, interval = [], 150 * bench.seconds
    deadline = time.monotonic() + 10 * interval
    with agent(bench) as (url, process), ThreadPoolExecutor(CLIENTS) as threads:
        clients = [threads.submit(_use, bench, url, client, deadline) for client in range(CLIENTS)]
        for step in range(1, 11):
            time.sleep(interval)
            rows.append({"Seconds": step * interval, **holdings(process)})
        trials = [client.result() for client in clients]
    return table(rows) + f"\n\nNo errors. Each client's trials: {trials}"
