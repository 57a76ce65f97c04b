"""Many pipelines in one process: its threads, open files, idle CPU and memory."""

import json
import re
import subprocess
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from threading import Timer

from . import live
from .kafka import Kafka
from .mysql import Mysql, serve_mysql
from .process import Child, running, wait_until
from .results import Figures, Results, Trials, check_count
from .towpath import FORMATS, Towpath

LOAD = "many pipelines"
OUTPUTS = ["stdout", "files", "Kafka"]
PIPELINES = 100
# Every pipeline follows the same table, so all of them get this burst at once.
TRANSACTIONS, ROWS_A_TRANSACTION = 100, 50
IDLE_SECONDS = 3
LONGEST_BURST_SECONDS = 300
MOST_MB = 200
SERVER_OPTIONS = [f"--max-connections={5 * PIPELINES}"]
HEADS = ["Output", "Threads", "Open files", "MiB before the burst", "Peak MiB", "MiB after it", "Idle share of a core"]
PIPELINE_NAME = re.compile(rb'"name":"([^"]+)"')


def status(child: Child, name: str) -> int:
    text = Path(f"/proc/{child.popen.pid}/status").read_text()
    return int(text.partition(f"\n{name}:")[2].split()[0])


def idle(child: Child) -> Figures:
    start, cpu = time.perf_counter(), child.cpu_seconds()
    time.sleep(IDLE_SECONDS)
    child.check_running()
    return {
        "core_percent": 100 * (child.cpu_seconds() - cpu) / (time.perf_counter() - start),
        "threads": status(child, "Threads"),
        "files": len(list(Path(f"/proc/{child.popen.pid}/fd").iterdir())),
        "idle_mib": status(child, "VmRSS") / 1024,
    }


@dataclass(frozen=True)
class Fleet:
    binary: Path
    flags: list[str]
    server: Mysql
    kafka: Kafka
    transactions: int

    @property
    def rows(self) -> int:
        return self.transactions * ROWS_A_TRANSACTION

    def configure(self, work: Path, name: str, output: str) -> None:
        sink = {"stdout": "stdout", "files": f"file:{work / 'archives' / name}", "Kafka": f"kafka://{self.kafka.address}"}[output]
        settings = {"name": name, "source": self.server.url, "sink": sink, "state_dir": str(work / "state" / name)}
        (work / f"{name}.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))

    def write(self) -> None:
        values = ",".join(["(RAND() * 1e6, SHA2(RAND(), 256))"] * ROWS_A_TRANSACTION)
        self.server.query(f"INSERT INTO bench.live (k, c) VALUES {values};\n" * self.transactions)

    def await_stdout(self, child: Child, names: list[str]) -> None:
        # Missing lines would be awaited for ever.
        watchdog = Timer(LONGEST_BURST_SECONDS, child.popen.kill)
        watchdog.start()
        try:
            counts = Counter(found[1].decode() for line in islice(child.stdout, len(names) * self.rows) if (found := PIPELINE_NAME.search(line)))
        finally:
            watchdog.cancel()
        for name in names:
            check_count(counts[name], self.rows)

    def await_stored(self, child: Child, work: Path, name: str, output: str) -> None:
        deadline = time.monotonic() + LONGEST_BURST_SECONDS

        def count() -> int:
            child.check_running()
            if output == "Kafka":
                return self.kafka.ask("end", f"{name}.bench.live")
            return sum(segment.read_bytes().count(b"\n") for segment in (work / "archives" / name).glob("*.jsonl"))

        wait_until(lambda: count() >= self.rows or time.monotonic() > deadline, f"the rows of {name}")
        check_count(count(), self.rows)

    def run(self, output: str, _is_first: bool) -> Figures:
        names = [f"towpath-{uuid.uuid4().hex[:8]}" for _ in range(PIPELINES)]
        with tempfile.TemporaryDirectory(prefix="towpath-bench-") as directory, ExitStack() as topics:
            work = Path(directory)
            for name in names:
                self.configure(work, name, output)
                if output == "Kafka":
                    # Not `Kafka.topic`, which waits for a quiet broker each time.
                    self.kafka.ask("create", f"{name}.bench.live")
                    topics.callback(self.kafka.ask, "delete", f"{name}.bench.live")
            command = [str(self.binary), "run", f"--config={work}", *FORMATS["debezium-json"], *self.flags]
            with running(command, subprocess.PIPE, buffer_bytes=1 << 20) as child:
                for name in names:
                    child.await_log(f"[{name}] reading ")
                before = idle(child)
                self.write()
                if output == "stdout":
                    self.await_stdout(child, names)
                else:
                    for name in names:
                        self.await_stored(child, work, name, output)
                return idle(child) | {"unused_mib": before["idle_mib"], "peak_mib": child.peak_mib()}


@contextmanager
def serve_source(directory: Path, options: list[str]) -> Iterator[Mysql]:
    with serve_mysql(directory, *SERVER_OPTIONS, *options) as server:
        server.query(live.SCHEMA)
        yield server


def trials(towpath: Towpath, kafka: Kafka, scale: float) -> Trials:
    fleet = Fleet(towpath.binary, towpath.extra_flags, towpath.server, kafka, max(1, round(TRANSACTIONS * scale)))
    return {(LOAD, output): partial(fleet.run, output) for output in OUTPUTS}


def rows(results: Results) -> Iterator[list[str]]:
    for output in OUTPUTS:
        if row := results.get(LOAD, output):
            counts = [f"{row[name]:,.0f}" for name in ("threads", "files", "unused_mib", "peak_mib", "idle_mib")]
            yield [output, *counts, f"{row['core_percent']:.1f}%"]


def targets(results: Results) -> Iterator[tuple[list[str], bool]]:
    for output in OUTPUTS:
        if row := results.get(LOAD, output):
            megabytes = row["peak_mib"] * 2**20 / 1e6
            yield [f"{PIPELINES} pipelines", f"To {output}: peak memory", f"{megabytes:.0f} MB", f"under {MOST_MB} MB"], megabytes < MOST_MB
