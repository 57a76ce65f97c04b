"""towpath at the end of the log: its delay under steady traffic, and its cost under none."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from .java import LIGHT, java
from .kafka import Kafka
from .mysql import Mysql
from .process import Child, lines, running, wait_until
from .results import Figures
from .towpath import Towpath, kafka_flags

# GTIDs put the commit time, in microseconds, into each message.
SERVER_OPTIONS = ["--gtid-mode=ON", "--enforce-gtid-consistency=ON"]
SCHEMA = "CREATE DATABASE bench; CREATE TABLE bench.live (id INT AUTO_INCREMENT PRIMARY KEY, k INT, c CHAR(120))"
TRANSACTIONS_PER_SECOND = 1000
# The broker's JVM needs some ten thousand requests before it has compiled their path, and compiling takes a core.
BROKER_WARM_UP_SECONDS = 60
WARM_UP_SECONDS = 5
WINDOW_SECONDS = 10
# A page fault in the consumer would count as delay.
PUNCTUAL = [*LIGHT, "-Xms1g", "-XX:+AlwaysPreTouch"]


def scaled(seconds: int, scale: float) -> int:
    return max(1, round(seconds * min(scale, 1)))


@contextmanager
def following(towpath: Towpath, kafka: Kafka, delivery: str) -> Iterator[tuple[Child, str]]:
    with towpath.pipeline(kafka_flags(kafka, delivery), *towpath.server.end_of_log()) as pipeline:
        with kafka.topic(f"{pipeline.name}.bench.live") as topic, running(pipeline.command) as child:
            yield child, topic
            child.check_running()


def delays(server: Mysql, kafka: Kafka, topic: str, warm_up_seconds: int, window_seconds: int, sender: str) -> Figures:
    timetable = [TRANSACTIONS_PER_SECOND, warm_up_seconds, window_seconds, 1]
    [(p50, p99, rate)] = [map(float, line.split()) for line in lines(java(PUNCTUAL, "Latency", server.port, kafka.address, topic, *timetable, sender))]
    return {"p50_ms": p50 / 1000, "p99_ms": p99 / 1000, "per_second": rate}


def warm_up(towpath: Towpath, kafka: Kafka, scale: float) -> None:
    with following(towpath, kafka, "at-least-once") as (_, topic):
        delays(towpath.server, kafka, topic, scaled(BROKER_WARM_UP_SECONDS, scale), 1, "towpath")


def latency(towpath: Towpath, kafka: Kafka, delivery: str, scale: float, _is_first: bool) -> Figures:
    with following(towpath, kafka, delivery) as (_, topic):
        return delays(towpath.server, kafka, topic, scaled(WARM_UP_SECONDS, scale), scaled(WINDOW_SECONDS, scale), "towpath")


def floor(server: Mysql, kafka: Kafka, scale: float, _is_first: bool) -> Figures:
    """The delay without towpath: the writer sends a record itself after each commit."""
    with kafka.topic(f"floor-{uuid.uuid4().hex[:8]}") as topic:
        return delays(server, kafka, topic, scaled(WARM_UP_SECONDS, scale), scaled(WINDOW_SECONDS, scale), "writer")


def idle(towpath: Towpath, kafka: Kafka, delivery: str, scale: float, _is_first: bool) -> Figures:
    with following(towpath, kafka, delivery) as (child, topic):

        def has_delivered() -> bool:
            child.check_running()
            return kafka.ask("end", topic) > 0

        def window() -> Figures:
            start, cpu = time.perf_counter(), child.cpu_seconds()
            time.sleep(scaled(WINDOW_SECONDS // 2, scale))
            return {"core_percent": 100 * (child.cpu_seconds() - cpu) / (time.perf_counter() - start), "peak_mib": child.peak_mib()}

        towpath.server.query("INSERT INTO bench.live (k) VALUES (0)")
        wait_until(has_delivered, "towpath's first record")
        return window()
