"""hone's rule for a right answer."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tools.bench.engine import Arrays

RELATIVE = 1e-4
ABSOLUTE = 1e-6
# Two right runs of a quantised model round differently, and their errors vary by less than this.
QUANTIZED_MARGIN = 1.25


def _tolerance_used(actual: NDArray[Any], expected: NDArray[Any], relative: float) -> float:
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return math.inf
    if expected.dtype.kind != "f" or expected.size == 0:
        return 0 if np.array_equal(actual, expected) else math.inf
    finite = np.isfinite(expected) & np.isfinite(actual)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return math.inf
    reference = expected[finite].astype(np.float64)
    allowed = relative * np.linalg.norm(reference) + ABSOLUTE * math.sqrt(expected.size)
    return float(np.linalg.norm(actual[finite] - reference) / allowed)


def quantized_tolerances(reference: Arrays, exact: Arrays) -> dict[str, float]:
    """The errors against float that are allowed, given those of the reference engine."""
    errors = {
        name: np.linalg.norm(reference[name] - array) / np.linalg.norm(array)
        for name, array in exact.items()
    }
    return {name: max(RELATIVE, QUANTIZED_MARGIN * float(error)) for name, error in errors.items()}


def _in_order_of(actual: Arrays, expected: Arrays) -> Arrays:
    """Detections are a set: those whose scores all but tie may come in either order."""
    if any(
        name not in actual or actual[name].shape != array.shape for name, array in expected.items()
    ):
        return actual
    distances = np.abs(expected["boxes"][:, None] - actual["boxes"]).sum(-1)
    distances += np.abs(expected["scores"][:, None] - actual["scores"])
    distances[expected["labels"][:, None] != actual["labels"]] = np.inf
    order = distances.argmin(1) if distances.size else []
    if len(set(order)) != len(order):
        return actual
    return {name: actual[name][order] for name in expected}


def tolerance_used(
    actual: Arrays, expected: Arrays, relative: Mapping[str, float] | None = None
) -> dict[str, float]:
    """For each expected output, ‖out - ref‖ over 1e-4 ‖ref‖ + 1e-6 √n. Above 1 is wrong.

    `relative` may replace the 1e-4 of some outputs.

    Infinite if the output is missing, or differs in shape, type, an integer, a NaN or an infinity.
    """
    if expected.keys() >= {"boxes", "scores", "labels"}:
        actual = _in_order_of(actual, expected)
    return {
        name: _tolerance_used(actual[name], array, (relative or {}).get(name, RELATIVE))
        if name in actual
        else math.inf
        for name, array in expected.items()
    }
