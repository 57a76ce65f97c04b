"""A backfill on one connection and on four: from a distant source, and of many small tables."""

import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

from .backfill import SERVER_OPTIONS, first_start
from .mysql import Mysql, serve_mysql
from .process import lines, measure, output, running
from .results import Figures, Results, Trials, check_count, in_one_turn
from .towpath import FORMATS, Towpath, changes_in
from .workloads import PREAMBLE, Workload, load, load_of

DELAY_MS = 20
TABLES, DISTANT_TABLES, ROWS_PER_TABLE = 2000, 50, 100
DISTANT, SMALL, BOTH = f"backfill, {DELAY_MS} ms away", "backfill of small tables", f"backfill of {DISTANT_TABLES} small tables, {DELAY_MS} ms away"
SUBJECTS = {1: "1 connection", 4: "4 connections"}
FLAG = "--backfill-connections"
LEAST_RATIO = 3
HEADS = ["Load", "1 connection: s / CPU s / MiB", "4 connections", "Rate with 4 over 1", "Target"]


def small_tables(scale: float) -> str:
    names = [f"t{n:04}" for n in range(max(DISTANT_TABLES, round(TABLES * min(scale, 1))))]
    rows = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {ROWS_PER_TABLE}) SELECT i, i, SHA2(i, 384), SHA(i) FROM n"
    sql = [PREAMBLE, "SET GLOBAL innodb_file_per_table = 0;"]
    sql += [f"CREATE TABLE {name} (id INT PRIMARY KEY, k INT, c CHAR(120), pad CHAR(60));" for name in names]
    sql += [f"INSERT {name} {rows};" for name in names]
    return "\n".join([*sql, f"ANALYZE NO_WRITE_TO_BINLOG TABLE {', '.join(names)};"])


def distant(server: Mysql, servers: ExitStack) -> Mysql:
    command = [sys.executable, "-I", str(Path(__file__).with_name("delay.py")), str(server.port), str(DELAY_MS)]
    return replace(server, port=int(servers.enter_context(running(command, subprocess.PIPE)).read_line()))


def logged_at(line: str) -> float:
    return datetime.fromisoformat(line.split()[0].removesuffix("Z")).timestamp()


def copy(towpath: Towpath, flags: list[str], rows: int, connections: int, is_first: bool) -> Figures:
    """`wall_s` leaves out the start-up: it runs from the start of the stream to the end of the last table."""
    flags = [*FORMATS["debezium-json"], *flags]
    # A build without the flag has one connection.
    if connections > 1 or FLAG in output([towpath.binary, "run", "--help"]):
        flags.append(f"{FLAG}={connections}")
    if is_first and connections > 1:
        with first_start(towpath, flags) as (_, command):
            check_count(sum(changes_in(line, "debezium-json") for line in lines(command)), rows)
    log: list[str] = []
    with first_start(towpath, flags) as (_, command):
        usage = measure(command, log)
    ends = [match for line in log if (match := re.search(r" copied (\d+) rows of ", line))]
    check_count(sum(int(match[1]) for match in ends), rows)
    start = next(line for line in log if " reading " in line)
    return vars(usage) | {"wall_s": logged_at(ends[-1].string) - logged_at(start), "changes": rows}


def prepare(flags: list[str], server_options: list[str], scale: float, servers: ExitStack) -> Callable[[Path], Trials]:
    """Starts the servers, and returns what makes the trials for a binary."""
    logs = [load("bulk", scale), load_of("small-tables", Workload(small_tables, 4), scale)]
    bulk, small = (servers.enter_context(serve_mysql(log.directory, *SERVER_OPTIONS, *server_options)) for log in logs)
    # These also bring the tables into the servers' memory.
    rows = int(bulk.query("SELECT COUNT(amount) FROM bench.orders WHERE id + 0 > 0")[0][0])
    small.query("".join(f"SELECT SUM(k) FROM bench.{name};" for (name,) in small.query("SHOW TABLES FROM bench")))
    few = "|".join(f"t{n:04}" for n in range(DISTANT_TABLES))
    cases = {
        DISTANT: (distant(bulk, servers), flags, rows),
        SMALL: (small, flags, logs[1].changes),
        BOTH: (distant(small, servers), [*flags, rf"--include=bench\.({few})"], DISTANT_TABLES * ROWS_PER_TABLE),
    }
    return lambda binary: {
        (name, subject): partial(copy, Towpath(binary, server, []), own_flags, expected, connections)
        for name, (server, own_flags, expected) in cases.items()
        for connections, subject in SUBJECTS.items()
    }


def table_rows(results: Results) -> Iterator[list[str]]:
    for name in (DISTANT, SMALL, BOTH):
        one, four = (results.get(name, subject) for subject in SUBJECTS.values())
        if in_one_turn(one, four):
            usage = [f"{row['wall_s']:.2f} / {row['cpu_s']:.2f} / {row['peak_mib']:.0f}" for row in (one, four)]
            ratio = one["wall_s"] / four["wall_s"]
            yield [name, *usage, f"{ratio:.2f}x", f"at least {LEAST_RATIO}x: {'met' if ratio >= LEAST_RATIO else '**missed**'}"]
