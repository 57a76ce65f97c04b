"""Changes per second as an SVG bar chart: towpath beside Debezium, with the limits. Each panel has its own scale."""

from dataclasses import dataclass
from html import escape

from . import backfill
from .formats import JSON_FORMATS
from .report import MAIN_LOADS, bare, into_kafka
from .results import Results, in_one_turn

LABELS, PANEL, LONGEST_BAR, LINE = 200, 360, 220, 22
OURS, PEERS = "#1f6fb2", "#9aa3ab"
STYLES = {"ours": f'fill="{OURS}"', "peer": f'fill="{PEERS}"', "limit": 'fill="none" stroke="#555"'}


@dataclass(frozen=True)
class Bar:
    label: str
    style: str
    # The load and subject in the left panel, and in the right.
    rows: list[tuple[str, str]]


def on_both_loads(label: str, style: str, subject: str) -> Bar:
    return Bar(label, style, [(load, subject) for load in MAIN_LOADS])


def of_backfill(label: str, style: str, *subjects: str) -> Bar:
    return Bar(label, style, [(backfill.LOAD, subject) for subject in subjects])


# The titles of two panels, and their bars. Debezium's is the first.
SECTIONS = [
    (
        [f"Into Kafka: {load}" for load in MAIN_LOADS],
        [
            on_both_loads("Debezium", "peer", "connect"),
            *(
                bar
                for name in JSON_FORMATS
                for bar in [on_both_loads(f"towpath, {name}", "ours", into_kafka(name)), on_both_loads("limit: a bare producer", "limit", bare(name))]
            ),
        ],
    ),
    (
        ["Backfill: into Kafka", "Backfill: to stdout"],
        [
            of_backfill("Debezium", "peer", "connect", "debezium"),
            of_backfill("towpath, debezium-json", "ours", "at-least-once", "debezium-json"),
            of_backfill("limit: a bare SELECT", "limit", "select", "select"),
        ],
    ),
    (
        [f"To stdout: {load}" for load in MAIN_LOADS],
        [
            on_both_loads("Debezium", "peer", "debezium"),
            *(on_both_loads(f"towpath, {name}", "ours", name) for name in JSON_FORMATS),
            on_both_loads("limit: the raw dump", "limit", "dump"),
        ],
    ),
]


def panel(results: Results, bars: list[Bar], side: int, top: int) -> list[str]:
    """Only the rows that ran in turn with the first of towpath's are drawn, because bars invite comparison."""
    rows = [results.get(*bar.rows[side]) for bar in bars]
    first = next((row for bar, row in zip(bars, rows) if row and bar.style == "ours"), {})
    rates = {line: row["changes"] / row["wall_s"] for line, row in enumerate(rows) if in_one_turn(row, first)}
    peer = next((rate for line, rate in rates.items() if bars[line].style == "peer"), None)
    parts, x = [], LABELS + side * PANEL
    for line, rate in rates.items():
        y, length = top + (line + 1) * LINE, LONGEST_BAR * rate / max(rates.values())
        times = f" ({rate / peer:.1f}×)" if peer and bars[line].style == "ours" else ""
        parts += [
            f'<rect x="{x}" y="{y - 12}" width="{length:.1f}" height="15" {STYLES[bars[line].style]}/>',
            f'<text x="{x + length + 6:.1f}" y="{y}">{round(rate, -3):,.0f}{times}</text>',
        ]
    return parts


def svg(results: Results) -> str:
    y = LINE
    parts = [f'<text x="12" y="{y}">Row changes a second. In brackets: times the rate of Debezium. Each panel has its own scale.</text>']
    for titles, all_bars in SECTIONS:
        bars = [bar for bar in all_bars if any(results.get(*row) for row in bar.rows)]
        if not any(bar.style == "ours" for bar in bars):
            continue
        y += LINE + 12
        for side, title in enumerate(titles):
            parts += [f'<text x="{LABELS + side * PANEL}" y="{y}" font-weight="bold">{title}</text>', *panel(results, bars, side, y)]
        for bar in bars:
            y += LINE
            parts.append(f'<text x="{LABELS - 8}" y="{y}" text-anchor="end">{escape(bar.label)}</text>')
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{LABELS + 2 * PANEL}" height="{y + LINE}" font-family="sans-serif" font-size="13" fill="#222">'
    return "\n".join([opening, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>", ""])
