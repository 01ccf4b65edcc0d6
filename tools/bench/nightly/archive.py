"""Nights as JSON files, one each."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tools.bench.engine import BenchError
from tools.bench.night import FASTER_PEER, Machine, Network, Night, Settings
from tools.bench.nightly import verdict

FORMAT_VERSION = 1


def write_whole(path: Path, text: str) -> None:
    draft = path.with_name(path.name + ".new")
    draft.write_text(text, "utf-8")
    draft.replace(path)


def to_json(night: Night, earlier: Sequence[Night]) -> str:
    """The measurements, and for other programs to read, what follows from them."""
    peers = [*night.peers, FASTER_PEER]
    document = {"version": FORMAT_VERSION} | asdict(night)
    for name, network in night.networks.items():
        change = verdict.change(name, night, earlier)
        document["networks"][name] |= {
            "median_ms": {engine: network.median_ms(engine) for engine in network.rounds_ms},
            "speedup": {peer: network.speedup(peer) for peer in peers},
            "share_of_peak": night.share_of_peak(name),
            "change": change and asdict(change),
        }
    document["geometric_mean_speedup"] = {peer: night.mean_speedup(peer) for peer in peers}
    document["quantized_speedup"] = night.quantized_speedup()
    document["failures"] = verdict.failures(night, earlier)
    return json.dumps(document, indent=2) + "\n"


def _from_json(document: dict[str, Any]) -> Night:
    if document["version"] != FORMAT_VERSION:
        raise ValueError(f"its version is {document['version']}, not {FORMAT_VERSION}")
    night = Night(
        date=str(document["date"]),
        commit=str(document["commit"]),
        machine=Machine(**document["machine"]),
        settings=Settings(**document["settings"]),
        peak_gflops=float(document["peak_gflops"]),
        bandwidth_gb_per_s=float(document["bandwidth_gb_per_s"]),
        networks={
            name: Network(entry["gflop"], entry["rounds_ms"], entry["wrong_outputs"])
            for name, entry in document["networks"].items()
        },
        quantizer_errors=dict(document.get("quantizer_errors", {})),
    )
    # Damaged times are found now, and not after an hour of tuning.
    for network in night.networks.values():
        if not all(ratio > 0 for peer in night.peers for ratio in network.speedups(peer)):
            raise ValueError("a time is not positive")
    return night


def read_nights(folder: Path) -> list[Night]:
    """Starts with the oldest."""
    nights = []
    for path in folder.glob("*.json"):
        try:
            nights.append(_from_json(json.loads(path.read_bytes())))
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            message = f"{path}: not a night that this job can read ({error!r}); move it away"
            raise BenchError(message) from error
    return sorted(nights, key=lambda night: night.date)
