"""`towpath inspect sql` beside `mysqlbinlog -vv`, on bulk.sql's log written with binlog_rows_query_log_events on."""

import json
from collections.abc import Iterator
from pathlib import Path

from .mysql import SERVER, STACK
from .process import Command, Failure, lines, measure
from .results import Figures, Results, Trials
from .workloads import Workload, load_of, script

LOAD = "bulk-with-statements"
WORKLOAD = Workload(lambda scale: "SET binlog_rows_query_log_events = ON;\n" + script("bulk", scale), 12)
SUBJECTS = {"mysqlbinlog": "mysqlbinlog -vv", "inspect": "towpath inspect sql"}
LEAST_RATIO = 20


def trials(binary: Path, scale: float) -> Trials:
    log = load_of(LOAD, WORKLOAD, scale)
    file = log.directory / "data" / log.file
    theirs: Command = [STACK, "tool", SERVER, "mysqlbinlog", "-vv", file]
    ours: Command = [binary, "inspect", "sql", file]

    def check() -> None:
        expected = [line[2:].decode().rstrip("\n") for line in lines(theirs) if line.startswith((b"# INSERT", b"# UPDATE"))]
        first_lines = [json.loads(line)["sql"].partition("\n")[0] for line in lines([*ours, "--json"])]
        found = [sql for sql in first_lines if not sql.startswith("CREATE")]
        if not expected or found != expected:
            raise Failure(f"inspect found {found}, and mysqlbinlog {expected}")

    def inspect(is_first: bool) -> Figures:
        # The check also brings the file into memory for both.
        if is_first:
            check()
        return vars(measure(ours))

    return {(LOAD, "inspect"): inspect, (LOAD, "mysqlbinlog"): lambda _: vars(measure(theirs))}


def rows(results: Results) -> Iterator[list[str]]:
    for subject, label in SUBJECTS.items():
        if row := results.get(LOAD, subject):
            wall = f"{row['wall_s']:.3f} ({row['min_wall_s']:.3f}-{row['max_wall_s']:.3f})"
            yield [LOAD, label, wall, f"{row['cpu_s']:.2f}", f"{row['peak_mib']:,.0f}", f"{row['runs']:.0f}"]


def ratio(results: Results) -> float | None:
    ours, theirs = results.get(LOAD, "inspect"), results.get(LOAD, "mysqlbinlog")
    return theirs["wall_s"] / ours["wall_s"] if ours and theirs else None
