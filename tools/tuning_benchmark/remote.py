"""An agent on loopback: what it costs in trials, and whether it lasts."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tools.comparison.engine import ComparisonError
from tools.tuning_benchmark.bench import Bench, table

PAIRS = 3
CLIENTS = 8
SOAK_MINUTES = 10


@contextmanager
def _agent(bench: Bench) -> Iterator[tuple[str, int]]:
    """Gives its address and its process. A small cache makes uploads evict one another."""
    command = [bench.programs / "cli/hone", "serve", "--listen=127.0.0.1:0", "--cache-size=400MB"]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as agent:
        try:
            words = agent.stdout.readline().split() if agent.stdout else []
            if not words:
                raise ComparisonError("the agent did not start")
            yield words[-1], agent.pid
        finally:
            agent.terminate()


def rate(bench: Bench) -> str:
    rows: list[list[object]] = []
    ratios = []
    with _agent(bench) as (url, _):
        for pair in range(PAIRS):
            rates = {}
            sides = {"local": [], "remote": ["--device", url]}
            for side in sorted(sides, reverse=pair % 2 == 1):
                flags = ("--db", bench.new_database("rate"), "--time", "20s", "--no-early-stop")
                report = bench.hone("tune", "zoo:resnet18", *flags, *sides[side]).report
                rates[side] = report["trials"] / report["seconds"]
            ratios.append(rates["remote"] / rates["local"])
            rows.append(
                [pair + 1, f"{rates['local']:.1f}", f"{rates['remote']:.1f}", f"{ratios[-1]:.2f}"]
            )
    rows.append(["Median", "", "", f"{statistics.median(ratios):.2f}"])
    return table(["Pair", "Local trials a second", "Remote", "Ratio"], rows)


def _use(bench: Bench, url: str, client: int, deadline: float) -> int:
    """Tunes and verifies until the deadline, in ever new shapes. Gives the number of trials."""
    trials = 0
    for size in range(16 + client, 1000, CLIENTS):
        if time.monotonic() > deadline:
            break
        database = bench.new_database(f"client{client}")
        flags = ("--db", database, "--device", url, "--input-shapes", f"input:[1,3,{size},16]")
        report = bench.hone("tune", "zoo:tiny-cnn", "--trials", 40, *flags).report
        if report["failures"]:
            raise ComparisonError(f"trials failed: {report['failures']}")
        trials += report["trials"]
        bench.hone("verify", "zoo:tiny-cnn", *flags)
    return trials


def soak(bench: Bench) -> str:
    """Any client's error ends it."""
    rows: list[list[object]] = []
    deadline = time.monotonic() + 60 * SOAK_MINUTES
    with _agent(bench) as (url, process), ThreadPoolExecutor(CLIENTS) as threads:
        clients = [threads.submit(_use, bench, url, client, deadline) for client in range(CLIENTS)]
        for minute in range(1, SOAK_MINUTES + 1):
            time.sleep(60)
            lines = Path(f"/proc/{process}/status").read_text().splitlines()
            status = {name: value.split() for name, _, value in (x.partition(":") for x in lines)}
            files = len(list(Path(f"/proc/{process}/fd").iterdir()))
            rows.append(
                [minute, f"{int(status['VmRSS'][0]) / 1e3:.1f}", status["Threads"][0], files]
            )
        trials = [client.result() for client in clients]
    header = ["Minute", "Agent's memory, MB", "Threads", "Open files"]
    return table(header, rows) + f"\n\nNo errors. Each client's trials: {trials}"
