"""Results as Markdown."""

import statistics
from collections.abc import Mapping, Sequence

Row = Mapping[str, object]


class Ratio(float):
    """A table closes with the geometric mean of a column of these."""


def _cell(value: object) -> str:
    if isinstance(value, Ratio):
        return f"{value:.2f}"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}".rstrip(".")
    return f"{value:,}" if isinstance(value, int) else str(value).replace("|", r"\|")


def table(rows: Sequence[Row]) -> str:
    """The first row's keys are the titles."""
    first, *others = titles = list(rows[0])
    means = {
        title: Ratio(statistics.geometric_mean(column))
        for title in others
        if len(column := [cell for row in rows if isinstance(cell := row.get(title), Ratio)]) > 1
    }
    last: list[Row] = [{first: "Geometric mean", **means}] if means else []
    lines = [titles, *([_cell(row.get(title, "")) for title in titles] for row in [*rows, *last])]
    head, *body = ("| " + " | ".join(line) + " |" for line in lines)
    return "\n".join([head, "|---|" + "--:|" * len(others), *body])
