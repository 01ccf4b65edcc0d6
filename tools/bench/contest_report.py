"""Results as JSON, and as a table."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

from tools.bench.contest import HONE, Result
from tools.bench.engine import Load
from tools.bench.tables import table

FORMAT_VERSION = 1


def _timed_peers(results: Sequence[Result]) -> list[str]:
    return [name for name, m in results[0].engines.items() if name != HONE and m.rounds_ms]


def _mean_speedups(results: Sequence[Result]) -> dict[str, float]:
    return {
        peer: statistics.geometric_mean(result.speedup(peer) for result in results)
        for peer in _timed_peers(results)
    }


def _engine_json(result: Result, name: str) -> dict[str, Any]:
    measurement = result.engines[name]
    used = measurement.tolerance_used
    entry: dict[str, Any] = {
        "correct": not measurement.wrong_outputs,
        # JSON has no infinity.
        "tolerance_used": {key: used[key] if math.isfinite(used[key]) else None for key in used},
    }
    if times := measurement.rounds_ms:
        entry |= {"median_ms": statistics.median(times), "rounds_ms": times}
        if name != HONE:
            entry |= {"speedup": result.speedup(name), "round_speedups": result.speedups(name)}
    return entry | measurement.serving_figures()


def as_json(results: Sequence[Result], load: Load) -> dict[str, Any]:
    return {
        "version": FORMAT_VERSION,
        "threads": load.threads,
        "callers": load.callers,
        "networks": [
            {
                "model": str(result.case.model),
                "library": str(result.case.library),
                "engines": {name: _engine_json(result, name) for name in result.engines},
            }
            for result in results
        ],
        "geometric_mean_speedup": _mean_speedups(results),
    }


def _row(result: Result, peers: list[str]) -> dict[str, str]:
    hone = result.engines[HONE]
    row = {
        "network": str(result.case.model),
        "outputs": "WRONG" if hone.wrong_outputs else "right",
        "tolerance used": f"{max(hone.tolerance_used.values()):.1%}",
    }
    for name, measurement in result.engines.items():
        if measurement.rounds_ms:
            row[f"{name} ms"] = f"{statistics.median(measurement.rounds_ms):.2f}"
    for peer in peers:
        rounds = result.speedups(peer)
        row[f"vs {peer}"] = f"{result.speedup(peer):.2f}x ({min(rounds):.2f}-{max(rounds):.2f})"
    return row


def _serving_rows(result: Result) -> list[dict[str, str]]:
    figures = {name: measurement.serving_figures() for name, measurement in result.engines.items()}
    return [
        {"network": str(result.case.model), "measure": figure}
        | {engine: f"{values[figure]:.1f}" for engine, values in figures.items()}
        for figure in figures[HONE]
    ]


def as_table(results: Sequence[Result]) -> str:
    rows = [_row(result, _timed_peers(results)) for result in results]
    if len(results) > 1 and (means := _mean_speedups(results)):
        rows.append({"network": "geometric mean"} | {f"vs {p}": f"{means[p]:.2f}x" for p in means})
    serving = [row for result in results for row in _serving_rows(result)]
    return "\n\n".join(table(part) for part in (rows, serving) if part)
