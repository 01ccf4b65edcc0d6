"""Further families and exporters

These are from `models/further_networks.py`, and are measured as the published ones are.
"""

from tools.bench.bench import Bench
from tools.bench.studies import published


def run(bench: Bench) -> str:
    from models.further_networks import FURTHER_NETWORKS  # It loads PyTorch.

    return published.measure(bench, FURTHER_NETWORKS)
