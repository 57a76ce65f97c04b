"""A server with many tables, of which few are followed: the CPU for one DDL statement in each store, and the peak memory."""

import ctypes
import json
import random
import shutil
import signal
import statistics
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .builds import Builds
from .kafka import Kafka
from .mysql import STACK, Mysql, free_port
from .process import CACHE, Child, lines, measure, running, say, wait_until
from .results import Figures, Results, Trials, check_count
from .towpath import FORMATS, kafka_flags

SUBJECT = "catalog"
SIZES = {"few tables": 500, "many tables": 50_000}
STORES = ["State directory", "State topic", "MySQL target", "File archive", "ZooKeeper", "Merge"]
STATEMENTS = 7
MOST_MIB = 128
# Raise it when `schema` changes, so that the cached servers are made again.
SCHEMA_VERSION = 1
WORDS = "account address amount batch city code comment country created currency customer discount email event invoice item level \
name order owner payment phone price product quantity reason region score source state supplier title total updated vendor weight".split()
FOLLOWED = "DROP DATABASE IF EXISTS followed; CREATE DATABASE followed; CREATE TABLE followed.t (id INT PRIMARY KEY);"


def column_type(dice: random.Random) -> str:
    labels = ",".join(f"'{word}'" for word in dice.sample(WORDS, 4))
    return dice.choice([
        "INT", f"INT NOT NULL DEFAULT {dice.randrange(1000)}", "BIGINT UNSIGNED", "TINYINT NOT NULL DEFAULT 0", f"DECIMAL({dice.randrange(8, 20)},2)",
        f"VARCHAR({dice.randrange(8, 200)})", f"VARCHAR({dice.randrange(12, 200)}) NOT NULL DEFAULT '{dice.choice(WORDS)}'", "TEXT",
        "DATETIME(3)", "TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP", "DATE", f"ENUM({labels})",
    ])  # fmt: skip


def schema(count: int) -> Iterator[str]:
    """Tables of 10 to 30 columns and 3 indexes, no two alike, 1,000 to a database. MyISAM makes them quickly."""
    dice = random.Random(count)
    for number in range(count):
        if number % 1000 == 0:
            yield f"CREATE DATABASE tenant_{number // 1000} CHARSET utf8mb4; USE tenant_{number // 1000};"
        names = [f"{word}_{dice.choice(WORDS)}" for word in dice.sample(WORDS, dice.randrange(9, 30))]
        columns = ", ".join(f"{name} {column_type(dice) if at > 1 else 'INT'}" for at, name in enumerate(names))
        keys = f"KEY ({names[0]}), UNIQUE ({names[1]}, {names[0]})"
        yield f"CREATE TABLE {dice.choice(WORDS)}_{number} (id BIGINT AUTO_INCREMENT PRIMARY KEY, {columns}, {keys}) ENGINE = MyISAM;"


@contextmanager
def serve_mariadb(directory: Path) -> Iterator[Mysql]:
    server = Mysql(directory, free_port())
    with running([STACK, "serve", "mariadb", directory, str(server.port), "--skip-sync-frm", "--debug-no-sync"], stop=signal.SIGTERM) as child:
        child.await_log("ready for connections")
        yield server


@contextmanager
def serve_zookeeper(directory: Path) -> Iterator[str]:
    port = free_port()
    with running([STACK, "serve", "zookeeper", directory, str(port)]) as child:
        child.await_log("ContainerManager")
        yield f"127.0.0.1:{port}"


def count_of(size: str, scale: float) -> int:
    return max(1, round(SIZES[size] * min(scale, 1)))


def load(size: str, scale: float) -> Path:
    count = count_of(size, scale)
    directory = CACHE / f"catalog-{count}-v{SCHEMA_VERSION}"
    if not (directory / "complete").exists():
        say(f"making {count:,} tables in {directory}")
        shutil.rmtree(directory, ignore_errors=True)
        with serve_mariadb(directory) as server:
            server.query("\n".join(["SET sql_log_bin = 0;", *schema(count)]))
        (directory / "complete").touch()
    return directory


def cpu_ms(child: Child) -> float:
    """The figure in /proc counts in steps of 10 ms."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(child.popen.pid, ctypes.byref(clock)):
        raise child.failure()
    return time.clock_gettime(clock.value) * 1e3


@dataclass(frozen=True)
class Pipeline:
    binary: Path
    state: Path
    flags: list[str]

    def command(self, *words: str) -> list[str]:
        return [str(self.binary), *words, f"--state-dir={self.state}", *self.flags]

    def saved_catalog(self) -> object:
        """The state directory gets each checkpoint after the store does."""
        return json.loads((self.state / "checkpoint.json").read_text())["catalog"]


@dataclass(frozen=True)
class Rig:
    flags: list[str]
    kafka: Kafka
    target: Mysql
    # The second source of the merge.
    idle: Mysql
    zookeeper: str

    def pipelines(self, binary: Path, server: Mysql, name: str, work: Path) -> dict[str, Pipeline]:
        source, form = f"--source={server.url}", FORMATS["debezium-json"]
        own = [
            [source, *form],
            [source, *kafka_flags(self.kafka, "exactly-once")],
            [source, f"--sink={self.target.url}"],
            [source, *form, f"--sink=file:{work / 'archive'}"],
            [source, *form, f"--zookeeper={self.zookeeper}"],
            [f"--merge=large={server.url}", f"--merge=idle={self.idle.url}", *form],
        ]
        common = [f"--name={name}", r"--include=followed\..*", *self.flags]
        # Pipelines that begin with copies of one state would share a replica id.
        return {
            store: Pipeline(binary, work / f"state-{at}", [*flags, *common, f"--server-id={1000 + at}"])
            for at, (store, flags) in enumerate(zip(STORES, own, strict=True))
        }

    def trial(self, binary: Path, server: Mysql, count: int, _is_first: bool) -> Figures:
        server.query(FOLLOWED)
        self.target.query(f"DROP DATABASE IF EXISTS towpath; {FOLLOWED}")
        name = f"towpath-{uuid.uuid4().hex[:8]}"
        with tempfile.TemporaryDirectory(prefix="towpath-bench-") as work, self.kafka.topic(f"{name}.followed.t") as topic:
            pipelines = self.pipelines(binary, server, name, Path(work))
            figures = {"tables": float(count), **first_starts(pipelines), **follow_ddl(pipelines, server)}
            server.query("INSERT INTO followed.t SET id = -1")
            for store, pipeline in pipelines.items():
                if store == STORES[0]:
                    # Only the saved catalog has the last column.
                    check_count(sum(f'"c{STATEMENTS - 1}":'.encode() in line for line in lines(pipeline.command("run", "--until=end"))), 1)
                figures[f"{store}: status_mib"] = measure(pipeline.command("status")).peak_mib
            check_count(int(self.target.query("SELECT COUNT(*) FROM followed.t")[0][0]), STATEMENTS)
            check_count(self.kafka.ask("count", topic), STATEMENTS)
            return figures | {"check_mib": measure(pipelines[STORES[0]].command("check")).peak_mib}


def first_starts(pipelines: dict[str, Pipeline]) -> Figures:
    """The server needs seconds to list its tables. So only the first pipeline and the merge ask it, and the other stores
    take over a copy of the first one's state."""
    figures, first = {}, pipelines[STORES[0]]
    for store, pipeline in pipelines.items():
        if store not in (STORES[0], "Merge"):
            shutil.copytree(first.state, pipeline.state)
        figures[f"{store}: first_mib"] = measure(pipeline.command("run", "--until=end")).peak_mib
    return figures


def follow_ddl(pipelines: dict[str, Pipeline], server: Mysql) -> Figures:
    """Each statement comes with a row, and is saved by every pipeline before the next."""
    with ExitStack() as stack:
        children = {store: stack.enter_context(running(it.command("run"), stop=signal.SIGTERM)) for store, it in pipelines.items()}
        for child in children.values():
            child.await_log(f"reading 127.0.0.1:{server.port}")

        def is_saved(earlier: dict[str, object]) -> bool:
            for child in children.values():
                child.check_running()
            return all(it.saved_catalog() != earlier[store] for store, it in pipelines.items())

        used: dict[str, list[float]] = {store: [] for store in pipelines}
        for number in range(STATEMENTS):
            earlier = {store: it.saved_catalog() for store, it in pipelines.items()}
            before = {store: cpu_ms(child) for store, child in children.items()}
            server.query(f"ALTER TABLE followed.t ADD c{number} INT; INSERT INTO followed.t SET id = {number}")
            wait_until(partial(is_saved, earlier), "the DDL to be saved")
            for store, child in children.items():
                used[store].append(cpu_ms(child) - before[store])
        figures = {f"{store}: ddl_ms": statistics.median(used[store]) for store in pipelines}
        return figures | {f"{store}: restart_mib": child.peak_mib() for store, child in children.items()}


def trials(builds: Builds, flags: list[str], scale: float, kafka: Kafka, work: Path, servers: ExitStack) -> Trials:
    sources = {size: servers.enter_context(serve_mariadb(load(size, scale))) for size in SIZES}
    target, idle = (servers.enter_context(serve_mariadb(work / f"catalog-{role}")) for role in ("target", "idle"))
    rig = Rig(flags, kafka, target, idle, servers.enter_context(serve_zookeeper(work / "catalog-zookeeper")))
    return builds.trials(lambda binary: {(size, SUBJECT): partial(rig.trial, binary, it, count_of(size, scale)) for size, it in sources.items()})


HEADS = ["Build", "Store", "Tables", "CPU ms for a DDL statement", "First start, MiB", "Restart and DDL, MiB", "status, MiB", "check, MiB"]


def rows(results: Results) -> Iterator[list[str]]:
    for subject in results.rows.get("many tables", {}):
        for store in STORES:
            for size in SIZES:
                if row := results.get(size, subject):
                    peaks = [f"{row[f'{store}: {name}_mib']:.0f}" for name in ("first", "restart", "status")]
                    check = f"{row['check_mib']:.0f}" if store == STORES[0] else ""
                    build = subject.removeprefix(SUBJECT).lstrip(" @") or "current"
                    yield [build, store, f"{row['tables']:,.0f}", f"{row[f'{store}: ddl_ms']:.1f}", *peaks, check]


def targets(results: Results) -> Iterator[tuple[list[str], bool]]:
    if row := results.get("many tables", SUBJECT):
        peak = max(value for name, value in row.items() if name.endswith("_mib"))
        yield [f"{row['tables']:,.0f} tables", "Peak memory in any store", f"{peak:.0f} MiB", f"at most {MOST_MIB} MiB"], peak <= MOST_MIB
