"""Peak memory for one row of 200 MB, in each format and sink."""

import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from .kafka import Kafka, serve_kafka
from .mysql import Mysql, serve_mysql
from .process import Failure, measure
from .results import Figures, Results, Trials, split_build

LOAD = "one huge row"
ROW_BYTES = 200_000_000
HEADS = ["Case", "Peak MiB", "Peak over the row", "Output over the row"]
# Each kind has a table of its name. Encryption makes bytes that do not compress.
VALUES = {"text": ("LONGTEXT", "@text"), "blob": ("LONGBLOB", "@bytes"), "json": ("JSON", "JSON_OBJECT('body', @text)")}
RANDOM_VALUES = """SET block_encryption_mode = 'aes-128-cbc';
    SET @bytes = LEFT(AES_ENCRYPT(REPEAT('x', {0}), 'key', '0123456789abcdef'), {0});
    SET @text = HEX(LEFT(@bytes, {0} DIV 2));"""
SCHEMA = "CREATE DATABASE bench;" + "".join(f"CREATE TABLE bench.`{kind}` (id INT PRIMARY KEY, n INT, body {column});" for kind, (column, _) in VALUES.items())
SERVER_OPTIONS = ["--innodb-buffer-pool-size=1G", "--innodb-redo-log-capacity=1G", "--innodb-doublewrite=OFF"]
BROKER_OPTIONS = [f"{name}=1000000000" for name in ("message.max.bytes", "socket.request.max.bytes", "replica.fetch.max.bytes")]


@dataclass(frozen=True)
class Servers:
    source: Mysql
    target: Mysql
    kafka: Kafka
    row_bytes: int
    # Where each change begins and ends in the log.
    changes: dict[str, tuple[str, str]]


def serve(work: Path, server_options: list[str], scale: float, servers: ExitStack) -> Servers:
    source = servers.enter_context(serve_mysql(work / "huge-source", *SERVER_OPTIONS, *server_options))
    target = servers.enter_context(serve_mysql(work / "huge-target", "--server-id=2", "--skip-log-bin", *SERVER_OPTIONS, *server_options))
    kafka = servers.enter_context(serve_kafka(work / "huge-kafka", 0.001, *BROKER_OPTIONS))
    row_bytes = round(ROW_BYTES * scale)
    values = RANDOM_VALUES.format(row_bytes)
    source.query(f"{SCHEMA} {values} SET sql_log_bin = 0; INSERT INTO bench.text VALUES (0, 0, @text)")
    statements = {"text update": "UPDATE bench.text SET n = 1", "text delete": "DELETE FROM bench.text"}
    statements |= {f"{kind} insert": f"{values} INSERT INTO bench.`{kind}` VALUES (1, 0, {value})" for kind, (_, value) in VALUES.items()}
    changes = {}
    for change, sql in statements.items():
        file, start = source.end_of_log()
        source.query(sql)
        last_file, end = source.end_of_log()
        changes[change] = (f"{file}:{start}", f"{last_file}:{end}")
    return Servers(source, target, kafka, row_bytes, changes)


@dataclass(frozen=True)
class Reader:
    binary: Path
    servers: Servers
    # From a format's name.
    extra_flags: Callable[[str], list[str]]
    work: Path
    # By the flags that made them.
    states: dict[tuple[str, ...], Path] = field(default_factory=dict)

    def saved_state(self, name: str, flags: list[str]) -> Path:
        """It is made once, because a first start reads the rest of the log."""
        if tuple(flags) not in self.states:
            state = Path(tempfile.mkdtemp(dir=self.work))
            measure([self.binary, "run", f"--name={name}", f"--state-dir={state}", *flags])
            self.states[tuple(flags)] = state
        return self.states[tuple(flags)]

    @contextmanager
    def run(self, case: str, format_name: str, sink: Callable[[Path], list[str]]) -> Iterator[tuple[Figures, Path]]:
        """Gives the figures, and a directory whose folder `output` has stdout."""
        kind, _, how = case.partition(" ")
        url, name = self.servers.source.url, "huge"
        with tempfile.TemporaryDirectory(dir=self.work) as temporary:
            directory = Path(temporary)
            if how == "backfill":
                flags = [f"--source={url}", "--backfill", f"--include=bench.{kind}", "--until=end"]
            elif how == "merged":
                start, end = self.servers.changes[f"{kind} insert"]
                flags = [f"--merge=one={url}", f"--from=one={start}", f"--until=one={end}"]
            else:
                start, end = self.servers.changes[case]
                shutil.copytree(self.saved_state(name, [f"--source={url}", f"--from={start}", f"--until={start}"]), directory / "state")
                flags = [f"--source={url}", f"--until={end}"]
            (directory / "output").mkdir()
            flags += [f"--format={format_name}"] if format_name else []
            flags += [f"--name={name}", f"--state-dir={directory / 'state'}", *sink(directory / "output"), *self.extra_flags(format_name)]
            usage = measure(["sh", "-c", 'exec "$@" >"$0"', directory / "output" / "stdout", self.binary, "run", *flags])
            yield vars(usage) | {"times_the_row": usage.peak_mib * 2**20 / self.servers.row_bytes}, directory

    def to_files(self, case: str, format_name: str, sink: str, _is_first: bool) -> Figures:
        with self.run(case, format_name, lambda output: [f"--sink=file:{output / 'archive'}"] if sink == "file" else []) as (figures, directory):
            written = sum(path.stat().st_size for path in (directory / "output").rglob("*") if path.is_file())
        if written < self.servers.row_bytes:
            raise Failure(f"{written:,} bytes were written, but the row has {self.servers.row_bytes:,}")
        return figures | {"output_times_the_row": written / self.servers.row_bytes}

    def to_kafka(self, case: str, format_name: str, _is_first: bool) -> Figures:
        kafka = self.servers.kafka
        with kafka.topic(f"huge-{uuid.uuid4().hex[:8]}") as topic:
            with self.run(case, format_name, lambda _: [f"--sink=kafka://{kafka.address}", f"--topic={topic}"]) as (figures, _):
                if not kafka.ask("end", topic):
                    raise Failure("the row is not in the topic")
                return figures

    def to_mysql(self, case: str, _is_first: bool) -> Figures:
        source, target = self.servers.source, self.servers.target
        target.query(f"DROP DATABASE IF EXISTS towpath; DROP DATABASE IF EXISTS bench; {SCHEMA}")
        with self.run(case, "", lambda _: [f"--sink={target.url}"]) as (figures, _):
            contents = f"SELECT id, CRC32(body) FROM bench.`{case.split()[0]}`"
            if target.query(contents) != source.query(contents):
                raise Failure("the target's row differs from the source's")
            return figures

    def trials(self, formats: list[str]) -> Trials:
        """Every format gets every value on stdout and one in each other sink. The first format also gets the other cases."""
        inserts = [f"{kind} insert" for kind in VALUES]
        others = ["text update", "text delete", "text merged", *(f"{kind} backfill" for kind in VALUES)]
        trials: Trials = {}
        for name in formats:
            for case in inserts + (others if name == formats[0] else []):
                trials[LOAD, f"{case}, {name}, stdout"] = partial(self.to_files, case, name, "stdout")
            trials[LOAD, f"{inserts[0]}, {name}, file"] = partial(self.to_files, inserts[0], name, "file")
            trials[LOAD, f"{inserts[0]}, {name}, Kafka"] = partial(self.to_kafka, inserts[0], name)
        for case in inserts:
            trials[LOAD, f"{case}, MySQL"] = partial(self.to_mysql, case)
        return trials


def rows(results: Results) -> Iterator[list[str]]:
    for subject, row in results.rows.get(LOAD, {}).items():
        if not split_build(subject)[1]:
            output = f"{row['output_times_the_row']:.2f}" if "output_times_the_row" in row else ""
            yield [subject, f"{row['peak_mib']:.0f}", f"{row['times_the_row']:.2f}", output]
