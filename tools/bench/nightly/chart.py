"""Trends of ratios, as inline SVG."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib import rc_context
from matplotlib.figure import Figure

# The grey suits a light page and a dark one. Labels stay text, and are not read as mathematics.
STYLE = {"svg.fonttype": "none", "text.parse_math": False, "font.size": 8} | dict.fromkeys(
    ["text.color", "axes.edgecolor", "xtick.color", "ytick.color"], "grey"
)


@dataclass(frozen=True)
class Column:
    date: str
    commit: str
    ratios: dict[str, float]  # By line.


def line_chart(lines: Sequence[str], columns: Sequence[Column]) -> str:
    """The scale always includes 1, where the engines are level."""
    with rc_context(STYLE):
        figure = Figure(figsize=(3.6, 1.9), layout="constrained")
        axes = figure.subplots()
        axes.axhline(1, color="grey", linestyle="--", linewidth=0.8)
        for line in lines:
            axes.plot([column.ratios[line] for column in columns], ".-", label=line, gid=line)
        ticks = sorted({0, len(columns) // 2, len(columns) - 1})
        axes.set_xticks(ticks, [f"{columns[i].date[:10]}\n{columns[i].commit}" for i in ticks])
        axes.legend(frameon=False)
        svg = io.StringIO()
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(svg, format="svg", transparent=True, metadata=metadata)
    return "<svg" + svg.getvalue().partition("<svg")[2]
