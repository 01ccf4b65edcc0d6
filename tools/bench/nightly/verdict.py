"""Decides whether a night failed. Machines drift, so speed is judged only by ratios to the peers.

Ratios are compared as logarithms, where a difference is a relative change.
"""

import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from tools.bench.contest import HONE
from tools.bench.night import Network, Night

BASELINE_NIGHTS = 10
DEVIATIONS = 3
MIN_NOISE = 0.03
# Each night's tuning ends differently, and fewer nights than this cannot show by how much.
SETTLED_NIGHTS = 3
MIN_UNSETTLED_NOISE = 0.10

# Both hold for a normal distribution.
DEVIATION_PER_MEDIAN_DEVIATION = 1.4826
MEDIAN_ERROR_PER_MEAN_ERROR = math.sqrt(math.pi / 2)


@dataclass(frozen=True)
class Change:
    """Of a network's time relative to a peer's. 0.1 is 10% longer than on the baseline nights."""

    peer: str
    nights: int
    time: float
    noise: float

    @property
    def is_slowdown(self) -> bool:
        return self.time > self.noise


def _deviation(ratios: Sequence[float]) -> float:
    """A standard deviation that one disturbed round or night does not widen."""
    logs = [math.log(ratio) for ratio in ratios]
    centre = statistics.median(logs)
    return DEVIATION_PER_MEDIAN_DEVIATION * statistics.median(abs(log - centre) for log in logs)


def _error_of_median(ratios: Sequence[float]) -> float:
    return MEDIAN_ERROR_PER_MEAN_ERROR * _deviation(ratios) / math.sqrt(len(ratios))


def _deviation_between_nights(speedups: Sequence[float]) -> float:
    """Given enough nights, uses the steps between them, so that progress is not taken for noise."""
    if len(speedups) <= BASELINE_NIGHTS / 2:
        return _deviation(speedups)
    return _deviation([b / a for a, b in itertools.pairwise(speedups)]) / math.sqrt(2)


def _change_against(peer: str, tonight: Network, baseline: Sequence[Network]) -> Change:
    speedups = [network.speedup(peer) for network in baseline]
    within_nights = statistics.median(_error_of_median(n.speedups(peer)) for n in baseline)
    deviation = math.hypot(
        _error_of_median(tonight.speedups(peer)),
        max(within_nights, _deviation_between_nights(speedups)),
    )
    floor = MIN_NOISE if len(baseline) >= SETTLED_NIGHTS else MIN_UNSETTLED_NOISE
    return Change(
        peer=peer,
        nights=len(baseline),
        time=statistics.median(speedups) / tonight.speedup(peer) - 1,
        noise=max(floor, math.expm1(DEVIATIONS * deviation)),
    )


def nights_with(name: str, nights: Sequence[Night], like: Night) -> list[Night]:
    """The nights with `like`'s machine and settings on which hone got this network right."""
    return [
        night
        for night in nights
        if night.is_comparable(like)
        and name in night.networks
        and HONE not in night.networks[name].wrong_outputs
    ]


def change(name: str, tonight: Night, earlier: Sequence[Night]) -> Change | None:
    """The change that is kindest to hone, since its own slowdown shows against every peer."""
    nights = nights_with(name, earlier, tonight)[-BASELINE_NIGHTS:]
    if not nights:
        return None
    baseline = [night.networks[name] for night in nights]
    changes = [_change_against(peer, tonight.networks[name], baseline) for peer in tonight.peers]
    return min(changes, key=lambda candidate: candidate.time - candidate.noise)


def failures(tonight: Night, earlier: Sequence[Night]) -> list[str]:
    """`earlier` starts with the oldest."""
    found = []
    for name, network in tonight.networks.items():
        for engine, outputs in network.wrong_outputs.items():
            found.append(f"{name}: wrong output from {engine}: {', '.join(outputs)}")
        if (result := change(name, tonight, earlier)) and result.is_slowdown:
            found.append(
                f"{name}: {result.time:.1%} slower than on earlier nights, relative to"
                f" {result.peer}; the noise is {result.noise:.1%}"
            )
    for name, errors in tonight.quantizer_errors.items():
        theirs = min(error for label, error in errors.items() if not label.startswith(HONE))
        if not errors[HONE] <= theirs:
            found.append(
                f"{name}: hone quantize errs by {errors[HONE]:.2%}, and a peer by {theirs:.2%}"
            )
    return found
