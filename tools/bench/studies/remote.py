"""Remote measurement

Trials a second on ResNet-18, locally and through an agent on loopback, in three pairs.
"""

import statistics
from functools import partial

from tools.bench.bench import Bench
from tools.bench.engine import BenchError
from tools.bench.probes import agent
from tools.bench.rounds import ratio, take_turns
from tools.bench.tables import table


def run(bench: Bench) -> str:
    def rate(*flags: str) -> float:
        budget = "--db", bench.database("rate", new=True), "--time", bench.time, "--no-early-stop"
        report = bench.hone("tune", "zoo:resnet18", *budget, *flags)
        if report["trials"] == 0:
            raise BenchError("no trial was made; give a longer --time")
        return float(report["trials"] / report["seconds"])

    with agent(bench) as (url, _):
        rates = take_turns({"Local": partial(rate), "Remote": partial(rate, "--device", url)}, 3)
    medians = {name: statistics.median(each) for name, each in rates.items()}
    return table([medians | {"Ratio": ratio(rates["Remote"], rates["Local"])}])
