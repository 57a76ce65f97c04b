"""The results as Markdown, with each target beside its figure. What has not been measured is left out."""

from collections.abc import Iterator, Sequence

from . import apply, backfill, canal, catalog, comparison, connections, huge_row, inspection, many, merge, past
from .formats import ALL_FORMATS, JSON_FORMATS
from .live import TRANSACTIONS_PER_SECOND
from .results import Figures, Results
from .towpath import DELIVERIES, FORMATS
from .workloads import WORKLOADS


def into_kafka(format_name: str) -> str:
    return "at-least-once" if format_name == "debezium-json" else f"{format_name} to Kafka"


def bare(format_name: str) -> str:
    return f"bare {format_name}"


MAIN_LOADS = ["oltp", "bulk"]
# In the order shown: the key in the JSON, and the label.
SUBJECTS = {
    "dump": "Raw dump, thrown away",
    "mysqlbinlog": "mysqlbinlog -v",
    "debezium": "Debezium embedded",
    **{name: f"towpath {name} to stdout" for name in ALL_FORMATS},
    "connect": "Debezium on Connect to Kafka",
    **{into_kafka(name): f"towpath {name} to Kafka" for name in ALL_FORMATS},
    "exactly-once": "towpath debezium-json to Kafka, exactly-once",
    **{bare(name): f"Bare producer, {name}" for name in JSON_FORMATS},
    **canal.SUBJECTS,
}
# Subject, peer, and the least ratio of their rates.
SPEED_TARGETS: list[tuple[str, str, float]] = [
    ("debezium-json", "debezium", 26),
    ("debezium-avro", "debezium-json", 1),
    ("canal-json", "mysqlbinlog", 4),
    *((into_kafka(name), "connect", 9) for name in JSON_FORMATS),
    *((into_kafka(name), bare(name), 0.8) for name in JSON_FORMATS),
    ("exactly-once", "at-least-once", 0.9),
]
MEMORY_TARGETS_MIB = {**dict.fromkeys(ALL_FORMATS, 64), **dict.fromkeys(map(into_kafka, ALL_FORMATS), 128), "exactly-once": 128, **canal.MEMORY_TARGETS_MIB}
P99_TARGETS_MS = {"at-least-once": 5, "exactly-once": 50}
SENDERS = {"floor": "The writer sends to Kafka itself", **{delivery: f"towpath, {delivery}" for delivery in DELIVERIES}}
IDLE_TARGET_PERCENT = 1
# Load and baseline.
SCALING = [("oltp", "oltp-tenth"), ("bulk", "bulk-tenth"), ("5000-tables", "1-table"), ("300-columns", "12-columns")]
SCALING_TARGET = 1.3
# Each load with its subjects, speed targets and memory targets.
RACES: list[tuple[str, dict[str, str], Sequence[tuple[str, str, float]], dict[str, int]]] = [
    *((load, SUBJECTS, SPEED_TARGETS, MEMORY_TARGETS_MIB) for load in MAIN_LOADS),
    (backfill.LOAD, backfill.SUBJECTS, backfill.SPEED_TARGETS, backfill.MEMORY_TARGETS_MIB),
]

Row = list[str]


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def cell(figures: Figures, name: str, style: str) -> str:
    return format(figures[name], style) if name in figures else ""


def catch_up(results: Results) -> Iterator[Row]:
    for load, subjects, _, _ in RACES:
        for subject, label in subjects.items():
            if row := results.get(load, subject):
                wall = f"{row['wall_s']:.2f} ({row['min_wall_s']:.2f}-{row['max_wall_s']:.2f})"
                rate = f"{row['changes'] / row['wall_s']:,.0f}" if "changes" in row else ""
                yield [load, label, wall, cell(row, "cpu_s", ".2f"), cell(row, "peak_mib", ",.0f"), cell(row, "changes", ",.0f"), rate, cell(row, "runs", ".0f")]


def label_of(load: str, subject: str) -> str:
    return next((subjects[subject] for name, subjects, _, _ in RACES if name == load and subject in subjects), subject)


def usage(results: Results) -> Iterator[Row]:
    for subject, label in SUBJECTS.items():
        rows = [results.get(load, subject) for load in MAIN_LOADS]
        if any(rows):
            yield [label, *(" / ".join(cell(row, name, style) for name, style in comparison.COLUMNS.items() if name in row) for row in rows)]


def delays(results: Results) -> Iterator[Row]:
    for subject, label in SENDERS.items():
        if row := results.get("latency", subject):
            yield [label, cell(row, "p50_ms", ".1f"), cell(row, "p99_ms", ".1f"), cell(row, "per_second", ",.0f"), cell(row, "runs", ".0f")]


def targets(results: Results) -> Iterator[Row]:
    for load, subjects, speed_targets, memory_targets in RACES:
        for subject, peer, least in speed_targets:
            what = f"{subjects[subject]}: rate over {subjects[peer]}"
            if ratio := results.ratio(load, subject, peer):
                yield [load, what, f"{ratio:.2f}x", f"at least {least}x", verdict(ratio >= least)]
            elif results.get(load, subject) and results.get(load, peer):
                yield [load, what, "", f"at least {least}x", "not run in turn"]
        for subject, most in memory_targets.items():
            if row := results.get(load, subject):
                yield [load, f"{subjects[subject]}: peak memory", f"{row['peak_mib']:.0f} MiB", f"at most {most} MiB", verdict(row["peak_mib"] <= most)]
    for load in MAIN_LOADS:
        for subject, label in canal.SUBJECTS.items():
            if row := results.get(load, subject):
                rate = row["changes"] / row["wall_s"]
                yield [load, f"{label}: changes/s", f"{rate:,.0f}", f"at least {canal.LEAST_RATE:,}", verdict(rate >= canal.LEAST_RATE)]
    if faster := inspection.ratio(results):
        least = inspection.LEAST_RATIO
        yield [inspection.LOAD, "towpath inspect sql: rate over mysqlbinlog -vv", f"{faster:.0f}x", f"at least {least}x", verdict(faster >= least)]
    if faster := apply.ratio(results):
        yield [apply.LOAD, "towpath to MySQL: rate over MySQL's replica", f"{faster:.2f}x", f"at least {apply.LEAST_RATIO}x", verdict(faster >= apply.LEAST_RATIO)]
    for delivery in DELIVERIES:
        if row := results.get("latency", delivery):
            found, most = f"p50 {row['p50_ms']:.1f} ms, p99 {row['p99_ms']:.1f} ms", P99_TARGETS_MS[delivery]
            judged = verdict(row["p99_ms"] <= most) if row["per_second"] >= 0.99 * TRANSACTIONS_PER_SECOND else "the load fell short"
            yield [f"{row['per_second']:,.0f} transactions/s", f"Commit to consumer, {delivery}", found, f"p99 at most {most} ms", judged]
    for delivery in DELIVERIES:
        if row := results.get("idle", delivery):
            share = row["core_percent"]
            yield ["idle", f"Share of a core, {delivery}", f"{share:.2f}%", f"under {IDLE_TARGET_PERCENT}%", verdict(share < IDLE_TARGET_PERCENT)]
    for cells, is_met in [*merge.targets(results), *catalog.targets(results), *past.targets(results), *many.targets(results)]:
        yield [*cells, verdict(is_met)]


def scaling(results: Results) -> Iterator[Row]:
    for load, baseline in SCALING:
        for name in FORMATS:
            if (large := results.get(load, f"scaling {name}")) and (small := results.get(baseline, f"scaling {name}")):
                ours, base = nanos_per_value(large, load), nanos_per_value(small, baseline)
                judged = [f"{ours / base:.2f}x", verdict(ours / base <= SCALING_TARGET)] if min(ours, base) > 0 else ["", "too short to tell"]
                memory = [f"{large[figure]:.0f} / {small[figure]:.0f}" for figure in ("peak_mib", "start_up_mib")]
                yield [f"{load} / {baseline}", name, f"{ours:.0f} / {base:.0f}", *judged, *memory]


def nanos_per_value(row: Figures, load: str) -> float:
    """Without start-up, which would flatter the larger load."""
    return (row["wall_s"] - row["start_up_s"]) * 1e9 / (row["changes"] * WORKLOADS[load].columns)


def table(title: str, heads: Row, rows: Iterator[Row]) -> str:
    body = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([f"## {title}", "", f"| {' | '.join(heads)} |", "|---" * len(heads) + "|", *body, "", ""]) if body else ""


def markdown(results: Results) -> str:
    conditions = "; ".join(f"{name}: {value}" for name, value in results.conditions.items() if value)
    builds = {results.builds.get(str(row.get("turn"))) for rows in results.rows.values() for row in rows.values()}
    if named := sorted(filter(None, builds)):
        conditions += f"; Current build: {', '.join(named)}"
    return (
        table("Seconds / CPU seconds / peak MiB", ["Reader", *MAIN_LOADS], usage(results))
        + table("Catching up", ["Load", "Reader", "Wall s (range)", "CPU s", "Peak MiB", "Changes", "Changes/s", "Runs"], catch_up(results))
        + table("Finding statements", ["Load", "Reader", "Wall s (range)", "CPU s", "Peak MiB", "Runs"], inspection.rows(results))
        + table("Applying", ["Load", "Applier", "Wall s (range)", "Target's CPU s", "Own CPU s", "Peak MiB", "Changes/s", "Runs"], apply.rows(results))
        + table("Connections of a backfill", connections.HEADS, connections.table_rows(results))
        + table("Merging", ["Output", "One server: wall s / CPU s / MiB", "Four servers", "Rate over one", "MiB for each added source"], merge.rate_rows(results))
        + table("Commit to consumer", ["Sender", "Median ms", "p99 ms", "Transactions/s", "Runs"], delays(results))
        + table("Commit to stdout", ["Idle source", "Median ms", "p99 ms", "Longest ms"], merge.delay_rows(results))
        + table("Many tables, few followed", catalog.HEADS, catalog.rows(results))
        + table("Starting in the past", past.HEADS, past.rows(results))
        + table("One huge row", huge_row.HEADS, huge_row.rows(results))
        + table(f"{many.PIPELINES} pipelines in one process", many.HEADS, many.rows(results))
        + table("Targets", ["Load", "What", "Measured", "Target", ""], targets(results))
        + table("Scaling", ["Load / baseline", "Format", "ns per value", "Ratio", f"Within {SCALING_TARGET}x", "Peak MiB", "Of that, at start-up"], scaling(results))
        + table("The current build / another build", comparison.HEADS, comparison.rows(results, label_of))
        + table("Left out", ["Load", "Reader", "Other build", "Why"], comparison.left_out(results, label_of))
        + f"Medians. Debezium's times leave out its start-up; towpath's include it, except per value. {conditions}.\n"
    )
