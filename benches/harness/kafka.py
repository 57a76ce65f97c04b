"""Kafka from scripts/stack, tuned for throughput."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .formats import Format, delimited
from .java import LIGHT, java
from .mysql import STACK, free_port
from .process import Child, output, running
from .results import check_count

# With the small heap that it starts with otherwise, the broker stops for a collection every few seconds.
JVM = {"KAFKA_OPTS": "-XX:TieredStopAtLevel=4 -Xms2g -Xmx2g -Xmn1g -XX:+AlwaysPreTouch"}
WARM_UP_RECORDS = 300_000


@dataclass(frozen=True)
class Kafka:
    address: str
    topics: Child
    broker: Child

    def ask(self, verb: Literal["create", "delete", "end", "count"], topic: str) -> int:
        assert self.topics.popen.stdin is not None
        self.topics.popen.stdin.write(f"{verb} {topic}\n".encode())
        return int(self.topics.read_line())

    @contextmanager
    def topic(self, name: str) -> Iterator[str]:
        self.ask("create", name)
        try:
            self.await_quiet()
            yield name
        finally:
            self.ask("delete", name)
        self.await_quiet()

    def await_quiet(self) -> None:
        """The broker deletes topics and compiles code in the background, which must not slow the next reader."""
        for _ in range(30):
            before = self.broker.cpu_seconds() + self.topics.cpu_seconds()
            time.sleep(0.1)
            if self.broker.cpu_seconds() + self.topics.cpu_seconds() - before < 0.015:
                return

    def check_rows(self, topic: str, message_format: Format, rows: int) -> None:
        if message_format.is_one_row_a_record:
            return check_count(self.ask("count", topic), rows)
        assert self.topics.popen.stdin is not None
        self.topics.popen.stdin.write(f"values {topic}\n".encode())
        with open(self.topics.stdout.fileno(), "rb", closefd=False) as values:
            found = sum(map(message_format.rows_in, delimited(values)))
            values.readline()
        check_count(found, rows)

    def warm_up(self, scale: float) -> None:
        """Has the broker's JVM compile its write path before anything is timed."""
        with self.topic("warm-up") as topic:
            output([
                STACK, "tool", "kafka", "org.apache.kafka.tools.ProducerPerformance", "--topic", topic,
                "--num-records", str(round(WARM_UP_RECORDS * min(scale, 1))), "--record-size", "200", "--throughput", "-1",
                "--producer-props", f"bootstrap.servers={self.address}", "compression.type=lz4",
            ])  # fmt: skip


@contextmanager
def serve_kafka(directory: Path, scale: float, *options: str) -> Iterator[Kafka]:
    port = free_port()
    # Deleted topics go at once, so that their pages are not written out during a later run.
    with running([STACK, "serve", "kafka", directory, str(port), "log.segment.delete.delay.ms=0", *options], variables=JVM) as broker:
        broker.await_log("Kafka Server started")
        address = f"127.0.0.1:{port}"
        with running(java(LIGHT, "Topics", address), subprocess.PIPE) as topics:
            kafka = Kafka(address, topics, broker)
            kafka.warm_up(scale)
            yield kafka
