"""hone's rule for a right answer."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tools.comparison.engine import Arrays

RELATIVE = 1e-4
ABSOLUTE = 1e-6


def _tolerance_used(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return math.inf
    if expected.dtype.kind != "f" or expected.size == 0:
        return 0 if np.array_equal(actual, expected) else math.inf
    finite = np.isfinite(expected) & np.isfinite(actual)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return math.inf
    reference = expected[finite].astype(np.float64)
    allowed = RELATIVE * np.linalg.norm(reference) + ABSOLUTE * math.sqrt(expected.size)
    return float(np.linalg.norm(actual[finite] - reference) / allowed)


def tolerance_used(actual: Arrays, expected: Arrays) -> dict[str, float]:
    """For each expected output, ‖out - ref‖ over 1e-4 ‖ref‖ + 1e-6 √n. Above 1 is wrong.

    Infinite if the output is missing, or differs in shape, type, an integer, a NaN or an infinity.
    """
    return {
        name: _tolerance_used(actual[name], array) if name in actual else math.inf
        for name, array in expected.items()
    }
