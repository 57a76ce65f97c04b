"""A merge beside a single source: its rate and memory in a backlog, and the delay that an idle source adds."""

import json
import signal
import statistics
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from . import live, shards
from .builds import Builds
from .kafka import Kafka
from .mysql import STACK, free_port, serve_mysql
from .process import Child, Failure, lines, measure, running, say
from .results import Figures, Results, Trials, check_count
from .towpath import DELIVERIES, FORMATS, Towpath, changes_in, kafka_flags
from .workloads import load

ONE, SPLIT, DELAY = "oltp on one server", "oltp merged", "beside an idle source"
OUTPUTS = {**{name: f"{name} to stdout" for name in FORMATS}, **{name: f"Kafka, {name}" for name in DELIVERIES}}
IDLE_SOURCES = {"none": "None, and no merge", "mysql-8.4": "MySQL 8.4", "mariadb": "MariaDB"}
LEAST_RATIO = 0.8
MOST_MIB_PER_SOURCE = 16
MOST_DELAY_MS = 250
COMMITS, WARM_UP_COMMITS = 2000, 50
# The pauses are random, so that the commits cannot fall into step with the merge's questions to the idle server.
COMMIT_AND_PAUSE = "INSERT INTO bench.live (k) VALUES (0); DO SLEEP(RAND() / 50);\n"


@dataclass(frozen=True)
class Reader:
    binary: Path
    # The flags that name its sources, and those that it always gets.
    flags: list[str]

    @contextmanager
    def pipeline(self, flags: list[str], first_run: list[str]) -> Iterator[tuple[str, list[str]]]:
        """The name and the command of a new pipeline, whose first run has saved its position."""
        with tempfile.TemporaryDirectory(prefix="towpath-bench-") as state:
            name = f"towpath-{uuid.uuid4().hex[:8]}"
            command = [str(self.binary), "run", f"--name={name}", f"--state-dir={state}", *flags, *self.flags]
            measure([*command, *first_run])
            yield name, command


@dataclass(frozen=True)
class Backlog:
    reader: Reader
    logs: list[shards.Shard]
    changes: int

    @contextmanager
    def pipeline(self, flags: list[str]) -> Iterator[tuple[str, list[str]]]:
        first_run = [f"--{flag}={log.name}={log.start}" for log in self.logs for flag in ("from", "until")]
        with self.reader.pipeline(flags, first_run) as (name, command):
            yield name, [*command, *(f"--until={log.name}={log.end}" for log in self.logs)]

    def to_stdout(self, format_name: str, is_first: bool) -> Figures:
        if is_first:
            with self.pipeline(FORMATS[format_name]) as (_, command):
                check_count(sum(changes_in(line, format_name) for line in lines(command)), self.changes)
        with self.pipeline(FORMATS[format_name]) as (_, command):
            return vars(measure(command)) | {"changes": self.changes}

    def to_kafka(self, kafka: Kafka, delivery: str, is_first: bool) -> Figures:
        with self.pipeline(kafka_flags(kafka, delivery)) as (name, command), kafka.topic(f"{name}.bench.accounts") as topic:
            usage = measure(command)
            if is_first:
                check_count(kafka.ask("count", topic), self.changes)
        return vars(usage) | {"changes": self.changes}


def catch_up(builds: Builds, flags: list[str], server_options: list[str], scale: float, kafka: Kafka, servers: ExitStack) -> Trials:
    whole, logs = load("oltp", scale), shards.load(scale)
    server = servers.enter_context(serve_mysql(whole.directory, *server_options))
    sources = [f"--merge={log.name}={servers.enter_context(serve_mysql(log.directory, *server_options)).url}" for log in logs]

    def trials_of(binary: Path) -> Trials:
        one, split = Towpath(binary, server, flags), Backlog(Reader(binary, [*sources, *flags]), logs, whole.changes)
        trials: Trials = {}
        for name in FORMATS:
            trials[ONE, name] = partial(one.to_stdout, whole, name)
            trials[SPLIT, name] = partial(split.to_stdout, name)
        for name in DELIVERIES:
            trials[ONE, name] = partial(one.to_kafka, whole, kafka, name)
            trials[SPLIT, name] = partial(split.to_kafka, kafka, name)
        return trials

    return builds.trials(trials_of)


@contextmanager
def serve_idle(kind: str, directory: Path) -> Iterator[str]:
    port = free_port()
    with running([STACK, "serve", kind, directory, str(port)], stop=signal.SIGTERM) as server:
        server.await_log("ready for connections")
        yield f"mysql://root@127.0.0.1:{port}"


def follow(builds: Builds, flags: list[str], server_options: list[str], scale: float, work: Path, servers: ExitStack) -> Trials:
    busy = servers.enter_context(serve_mysql(work / "busy", *live.SERVER_OPTIONS, *server_options))
    busy.query(live.SCHEMA)
    commits = WARM_UP_COMMITS + max(100, round(COMMITS * min(scale, 1)))

    def write(towpath: Child) -> None:
        try:
            busy.query(COMMIT_AND_PAUSE * commits)
        except Failure as failure:
            # Its output would be awaited for ever.
            say(str(failure))
            towpath.popen.kill()

    def delays(binary: Path, sources: list[str], _is_first: bool) -> Figures:
        with (
            Reader(binary, [*sources, *flags]).pipeline(FORMATS["debezium-json"], ["--until=end"]) as (_, command),
            running(command, subprocess.PIPE, buffer_bytes=1 << 16) as towpath,
            ThreadPoolExecutor() as writer,
        ):
            towpath.await_log(f"reading 127.0.0.1:{busy.port}")
            writer.submit(write, towpath)
            found = [time.time() * 1e3 - json.loads(line)["source"]["ts_us"] / 1e3 for line in islice(towpath.stdout, commits)]
            towpath.check_running()
        check_count(len(found), commits)
        found = sorted(found[WARM_UP_COMMITS:])
        return {"p50_ms": statistics.median(found), "p99_ms": found[len(found) * 99 // 100], "max_ms": found[-1]}

    alone, *kinds = IDLE_SOURCES
    cases = {alone: [f"--source={busy.url}"]}
    for kind in kinds:
        idle = servers.enter_context(serve_idle(kind, work / f"idle-{kind}"))
        cases[kind] = [f"--merge=busy={busy.url}", f"--merge=idle={idle}"]
    return builds.trials(lambda binary: {(DELAY, case): partial(delays, binary, sources) for case, sources in cases.items()})


def compared(results: Results) -> Iterator[tuple[str, Figures, Figures, float, float]]:
    """Each output with its two rows, the ratio of their rates, and the MiB that each added source takes."""
    for subject, label in OUTPUTS.items():
        if (one := results.get(ONE, subject)) and (split := results.get(SPLIT, subject)):
            yield label, one, split, one["wall_s"] / split["wall_s"], (split["peak_mib"] - one["peak_mib"]) / (len(shards.NAMES) - 1)


def rate_rows(results: Results) -> Iterator[list[str]]:
    for label, one, split, ratio, mib in compared(results):
        usage = [f"{row['wall_s']:.2f} / {row['cpu_s']:.2f} / {row['peak_mib']:.0f}" for row in (one, split)]
        yield [label, *usage, f"{ratio:.2f}", f"{mib:.1f}"]


def delay_rows(results: Results) -> Iterator[list[str]]:
    for subject, label in IDLE_SOURCES.items():
        if row := results.get(DELAY, subject):
            yield [label, *(f"{row[name]:.1f}" for name in ("p50_ms", "p99_ms", "max_ms"))]


def targets(results: Results) -> Iterator[tuple[list[str], bool]]:
    for label, _, _, ratio, mib in compared(results):
        yield [SPLIT, f"{label}: rate over one server", f"{ratio:.2f}x", f"at least {LEAST_RATIO}x"], ratio >= LEAST_RATIO
        yield [SPLIT, f"{label}: memory for each added source", f"{mib:.1f} MiB", f"at most {MOST_MIB_PER_SOURCE} MiB"], mib <= MOST_MIB_PER_SOURCE
    for subject, label in islice(IDLE_SOURCES.items(), 1, None):
        if row := results.get(DELAY, subject):
            yield [DELAY, f"{label}: longest delay", f"{row['max_ms']:.0f} ms", f"under {MOST_DELAY_MS} ms"], row["max_ms"] < MOST_DELAY_MS
