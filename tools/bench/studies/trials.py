"""The search

The trials to come within 5% of the best known schedule. This needs the records of `untuned`, and
the held-out surveys' kind of CPU.
"""

from tools.bench.bench import Bench
from tools.bench.probes import rank


def run(bench: Bench) -> str:
    database = bench.database("held-out", new=True)
    tuned = [bench.database(model.stem) for model in bench.held_out_models()]
    bench.hone("db", "merge", "--db", database, *tuned)
    return rank(bench, "trials", "--db", database, "--seeds", 3)
