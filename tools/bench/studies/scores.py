"""The ranker

Its scores on the [held-out surveys](cost-model.md#the-pretrained-ranker), which are stored. Top-k
is the best schedule's time over that of the best among a ranking's first k.
"""

from tools.bench.bench import Bench
from tools.bench.probes import rank


def run(bench: Bench) -> str:
    return rank(bench, "score")
