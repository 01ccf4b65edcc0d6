"""A line chart of ratios, as inline SVG."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

WIDTH, HEIGHT = 340, 150
LEFT, RIGHT, TOP, BOTTOM = 46, 330, 10, 126


@dataclass(frozen=True)
class Column:
    date: str
    commit: str
    ratios: dict[str, float]  # By line.


def _text(x: float, y: float, anchor: str, text: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def line_chart(title: str, lines: Sequence[str], columns: Sequence[Column]) -> str:
    """Line i has the class "line-i". The scale always includes 1, where the engines are level."""
    ratios = [1, *(column.ratios[line] for column in columns for line in lines)]
    low, high = min(ratios) * 0.95, max(ratios) * 1.05

    def x(index: int) -> float:
        return LEFT + (RIGHT - LEFT) * (index + 0.5) / len(columns)

    def y(ratio: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * (ratio - low) / (high - low)

    parts = []
    for tick in [1, *(end for end in (low, high) if abs(y(end) - y(1)) > 12)]:
        kind = "level" if tick == 1 else "grid"
        parts.append(f'<path class="{kind}" d="M{LEFT} {y(tick):.1f}H{RIGHT}"/>')
        parts.append(_text(LEFT - 6, y(tick) + 4, "end", f"{tick:.2f}x"))
    if len(columns) > 1:
        parts.append(_text(LEFT, HEIGHT - 6, "start", columns[0].date[:10]))
    parts.append(_text(RIGHT, HEIGHT - 6, "end", columns[-1].date[:10]))
    for number, line in enumerate(lines):
        points = [(f"{x(i):.1f}", f"{y(c.ratios[line]):.1f}") for i, c in enumerate(columns)]
        parts.append(f'<g class="line-{number}">')
        parts.append(f'<polyline points="{" ".join(map(",".join, points))}"/>')
        for (left, top), column in zip(points, columns, strict=True):
            tip = escape(f"{column.date} {column.commit}: {column.ratios[line]:.2f}x {line}")
            parts.append(f'<circle cx="{left}" cy="{top}" r="2.5"><title>{tip}</title></circle>')
        parts.append("</g>")
    return (
        f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{escape(title)}">'
        f"{''.join(parts)}</svg>"
    )
