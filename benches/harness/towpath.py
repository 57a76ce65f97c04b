"""towpath catching up. Its times are of the whole process, start-up included."""

import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .formats import ALL_FORMATS
from .kafka import Kafka
from .mysql import Mysql
from .process import Usage, measure, running
from .results import Figures, check_count
from .workloads import Log

FORMATS = {name: ALL_FORMATS[name].flags for name in ("canal-json", "debezium-json")}
DELIVERIES = ["at-least-once", "exactly-once"]


def kafka_flags(kafka: Kafka, delivery: str, format_name: str = "debezium-json") -> list[str]:
    properties = ["--kafka-property=compression.type=lz4", "--kafka-property=acks=all"]
    return [*ALL_FORMATS[format_name].flags, f"--sink=kafka://{kafka.address}", f"--delivery={delivery}", *properties]


def changes_in(line: bytes, format_name: str) -> int:
    return ALL_FORMATS[format_name].rows_in(line)


@dataclass(frozen=True)
class Towpath:
    binary: Path
    server: Mysql
    extra_flags: list[str]

    @contextmanager
    def pipeline(self, flags: list[str], file: str, offset: int) -> Iterator["Pipeline"]:
        """A new pipeline with its state saved at a position, like one that has been down for a while."""
        with tempfile.TemporaryDirectory(prefix="towpath-bench-") as directory:
            name, state = f"towpath-{uuid.uuid4().hex[:8]}", Path(directory) / "state"
            common = [f"--name={name}", f"--source={self.server.url}", f"--state-dir={state}"]
            command = [str(self.binary), "run", *common, *flags, *self.extra_flags]
            measure([*command, f"--from={file}:{offset}", f"--until={file}:{offset}"])
            shutil.copytree(state, state.with_name("saved"))
            yield Pipeline(name, command, state)

    def to_stdout(self, log: Log, format_name: str, is_first: bool) -> Figures:
        with self.pipeline(ALL_FORMATS[format_name].flags, log.file, log.start) as pipeline:
            if is_first:
                with running(pipeline.again_until(log.file, log.end), subprocess.PIPE, buffer_bytes=1 << 20) as child:
                    rows = ALL_FORMATS[format_name].rows_on_stdout(child.stdout)
                    child.check_success()
                check_count(rows, log.changes)
            whole = measure(pipeline.again_until(log.file, log.end))
            empty = measure(pipeline.again_until(log.file, log.start))
        return vars(whole) | {"changes": log.changes, "start_up_s": empty.wall_s, "start_up_mib": empty.peak_mib}

    @contextmanager
    def filled_topic(self, log: Log, kafka: Kafka, delivery: str, format_name: str) -> Iterator[tuple[str, Usage]]:
        table = self.server.query("SHOW TABLES FROM bench")[0][0]
        with self.pipeline(kafka_flags(kafka, delivery, format_name), log.file, log.start) as pipeline:
            with kafka.topic(ALL_FORMATS[format_name].topic(pipeline.name, table)) as topic:
                yield topic, measure([*pipeline.command, f"--until={log.file}:{log.end}"])

    def to_kafka(self, log: Log, kafka: Kafka, delivery: str, is_first: bool, format_name: str = "debezium-json") -> Figures:
        with self.filled_topic(log, kafka, delivery, format_name) as (topic, usage):
            if is_first:
                kafka.check_rows(topic, ALL_FORMATS[format_name], log.changes)
        return vars(usage) | {"changes": log.changes}


@dataclass(frozen=True)
class Pipeline:
    name: str
    command: list[str]
    state: Path

    def again_until(self, file: str, offset: int) -> list[str]:
        """Puts the state back to where it was first saved."""
        shutil.rmtree(self.state)
        shutil.copytree(self.state.with_name("saved"), self.state)
        return [*self.command, f"--until={file}:{offset}"]
