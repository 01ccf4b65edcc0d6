"""What one run of the suite measured."""

import statistics
from dataclasses import dataclass, field

from tools.bench.contest import HONE
from tools.bench.rounds import ratios

# Stands for whichever peer was faster on a network that night.
FASTER_PEER = "faster peer"
# One more peer, where hone itself lowers a float model's precision.
HONE_IN_FLOAT = "hone in float32"

# A network whose name ends in one of these is not run in float32.
QUANTIZED_FILES = ("_qdq", "_dynamic")
LOWERED_BY_HONE = ("_int8", "_bf16")


@dataclass(frozen=True)
class Machine:
    """Has no host name, so that identical runners share their history."""

    processor: str
    cpus: int


@dataclass(frozen=True)
class Settings:
    target: str
    threads: int
    batch: int
    tuning_seconds: float
    rounds: int
    round_seconds: float
    peer_versions: dict[str, str]


@dataclass(frozen=True)
class Network:
    gflop: float
    rounds_ms: dict[str, list[float]]  # By engine.
    wrong_outputs: dict[str, list[str]]  # Of the engines that have any.

    @property
    def peers(self) -> list[str]:
        return [engine for engine in self.rounds_ms if engine != HONE]

    def median_ms(self, engine: str) -> float:
        return statistics.median(self.rounds_ms[engine])

    def speedups(self, peer: str) -> list[float]:
        """The peer's time over hone's, round by round."""
        if peer == FASTER_PEER:
            peer = min(self.peers, key=self.speedup)
        return ratios(self.rounds_ms[peer], self.rounds_ms[HONE])

    def speedup(self, peer: str) -> float:
        return statistics.median(self.speedups(peer))


@dataclass(frozen=True)
class Night:
    date: str  # ISO 8601, in UTC.
    commit: str
    machine: Machine
    settings: Settings
    peak_gflops: float
    bandwidth_gb_per_s: float
    networks: dict[str, Network]
    # By network, then by quantiser.
    quantizer_errors: dict[str, dict[str, float]] = field(default_factory=dict)

    @property
    def peers(self) -> list[str]:
        return list(self.settings.peer_versions)

    def is_comparable(self, other: "Night") -> bool:
        return self.machine == other.machine and self.settings == other.settings

    def mean_speedup(self, peer: str) -> float:
        """Of the float32 networks, if there are any."""
        reduced = QUANTIZED_FILES + LOWERED_BY_HONE
        names = [name for name in self.networks if not name.endswith(reduced)] or self.networks
        return statistics.geometric_mean(self.networks[name].speedup(peer) for name in names)

    def quantized_speedup(self) -> float | None:
        """The mean over the faster peer on files that ONNX Runtime quantised."""
        networks = [n for name, n in self.networks.items() if name.endswith(QUANTIZED_FILES)]
        return (
            statistics.geometric_mean(n.speedup(FASTER_PEER) for n in networks)
            if networks
            else None
        )

    def share_of_peak(self, name: str) -> float:
        network = self.networks[name]
        return network.gflop / (network.median_ms(HONE) / 1000) / self.peak_gflops
