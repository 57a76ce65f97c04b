"""Applying a log to a second server: towpath's MySQL sink beside MySQL's own replica. Each run gets a new target."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .builds import Builds
from .mysql import Mysql, serve_mysql
from .process import Failure, LONGEST_RUN_SECONDS, measure
from .results import Figures, Results, Trials
from .towpath import Towpath
from .workloads import Log, load, script

LOAD = "oltp"
SUBJECTS = {"replica": "MySQL's replica", "mysql-sink": "towpath to MySQL", "mysql-sink-in-order": "towpath to MySQL, row by row"}
LEAST_RATIO = 1
# A column that only the target has keeps towpath from summing changes up, as a foreign key would.
ROW_BY_ROW = "ALTER TABLE bench.accounts ADD own TINYINT"
# The replica gets as many workers as it has by default, and towpath the same server.
TARGET_OPTIONS = ["--server-id=2", "--innodb-buffer-pool-size=512M", "--innodb-redo-log-capacity=512M"]
CONTENTS = "SELECT COUNT(*), SUM(CRC32(CONCAT_WS(',', id, k, c, pad))) FROM bench.accounts"


def cpu_seconds(server: Mysql) -> float:
    pid = (server.directory / "data" / "mysql.pid").read_text().strip()
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@dataclass(frozen=True)
class Applying:
    source: Mysql
    log: Log
    server_options: list[str]

    @contextmanager
    def target(self) -> Iterator[Mysql]:
        """With the rows that the source had at the log's start."""
        directory = Path(tempfile.mkdtemp(prefix="towpath-bench-"))
        try:
            with serve_mysql(directory, *TARGET_OPTIONS, *self.server_options) as server:
                server.query(script(LOAD, 0))
                yield server
        finally:
            shutil.rmtree(directory)

    def on_a_new_target(self, apply: Callable[[Mysql], Figures]) -> Figures:
        with self.target() as target:
            before = cpu_seconds(target)
            figures = apply(target) | {"target_cpu_s": cpu_seconds(target) - before}
            if target.query(CONTENTS) != self.source.query(CONTENTS):
                raise Failure("the target's table differs from the source's")
        return figures | {"changes": self.log.changes}

    def replica(self) -> Figures:
        def apply(target: Mysql) -> Figures:
            file, start, end = self.log.file, self.log.start, self.log.end
            target.query(
                f"CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {self.source.port}, SOURCE_USER = 'root', "
                f"SOURCE_SSL = {int(not self.server_options)}, SOURCE_LOG_FILE = '{file}', SOURCE_LOG_POS = {start}"
            )
            began = time.perf_counter()
            waited = target.query(f"START REPLICA; SELECT SOURCE_POS_WAIT('{file}', {end}, {LONGEST_RUN_SECONDS}) >= 0")
            if waited != [["1"]]:
                raise Failure("the replica stopped before the log's end")
            return {"wall_s": time.perf_counter() - began}

        return self.on_a_new_target(apply)

    def towpath(self, towpath: Towpath, preparation: str = "DO 0") -> Figures:
        def apply(target: Mysql) -> Figures:
            target.query(preparation)
            with towpath.pipeline([f"--sink={target.url}"], self.log.file, self.log.start) as pipeline:
                return vars(measure([*pipeline.command, f"--until={self.log.file}:{self.log.end}"]))

        return self.on_a_new_target(apply)


def run(results: Results, builds: Builds, flags: list[str], server_options: list[str], scale: float, runs: int) -> None:
    log = load(LOAD, scale)
    with serve_mysql(log.directory, *server_options) as source:
        applying = Applying(source, log, server_options)

        def trials(binary: Path) -> Trials:
            towpath = Towpath(binary, source, flags)
            return {
                (LOAD, "replica"): lambda _: applying.replica(),
                (LOAD, "mysql-sink"): lambda _: applying.towpath(towpath),
                (LOAD, "mysql-sink-in-order"): lambda _: applying.towpath(towpath, ROW_BY_ROW),
            }

        results.take_turns(builds.trials(trials, peers=["replica"]), runs)


def ratio(results: Results) -> float | None:
    ours, theirs = results.get(LOAD, "mysql-sink"), results.get(LOAD, "replica")
    return theirs["wall_s"] / ours["wall_s"] if ours and theirs else None


def rows(results: Results) -> Iterator[list[str]]:
    for subject, label in SUBJECTS.items():
        if row := results.get(LOAD, subject):
            wall = f"{row['wall_s']:.2f} ({row['min_wall_s']:.2f}-{row['max_wall_s']:.2f})"
            own = [f"{row['cpu_s']:.2f}", f"{row['peak_mib']:.0f}"] if "cpu_s" in row else ["", ""]
            yield [LOAD, label, wall, f"{row['target_cpu_s']:.2f}", *own, f"{row['changes'] / row['wall_s']:,.0f}", f"{row['runs']:.0f}"]
