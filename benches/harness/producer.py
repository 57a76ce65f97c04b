"""The limit for Kafka: examples/bare_producer.rs, which sends towpath's records from memory."""

import subprocess
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from .formats import ALL_FORMATS
from .kafka import Kafka
from .process import ROOT, Child, Failure, running
from .results import Figures, Trial
from .towpath import Towpath
from .workloads import Log

# A test in src/kafka/settings.rs keeps them equal to towpath's.
PROPERTIES = ROOT / "benches" / "producer.properties"
PROPERTY_FLAG = "--kafka-property="


@contextmanager
def loaded(program: Path, towpath: Towpath, log: Log, kafka: Kafka, format_name: str) -> Iterator[Trial]:
    """Has towpath fill a topic, and the producer read it. Each run of the trial sends those records to a new topic."""
    chosen = [flag.removeprefix(PROPERTY_FLAG) for flag in towpath.extra_flags if flag.startswith(PROPERTY_FLAG)]
    with ExitStack() as stack:
        with towpath.filled_topic(log, kafka, "at-least-once", format_name) as (topic, _):
            records = kafka.ask("end", topic)
            producer = stack.enter_context(running([program, kafka.address, topic, *PROPERTIES.read_text().split(), *chosen], subprocess.PIPE))
            check_records(int(producer.read_line()), records)
        yield partial(send, producer, records, log, kafka, format_name)


def send(producer: Child, records: int, log: Log, kafka: Kafka, format_name: str, is_first: bool) -> Figures:
    producer.check_running()
    assert producer.popen.stdin is not None
    with kafka.topic(f"bare-{uuid.uuid4().hex[:8]}") as topic:
        cpu = producer.cpu_seconds()
        producer.popen.stdin.write(f"{topic}\n".encode())
        figures = {"wall_s": float(producer.read_line()), "cpu_s": producer.cpu_seconds() - cpu, "changes": log.changes}
        check_records(kafka.ask("end", topic), records)
        if is_first:
            kafka.check_rows(topic, ALL_FORMATS[format_name], log.changes)
    return figures


def check_records(found: int, sent: int) -> None:
    if found != sent:
        raise Failure(f"the bare producer has {found:,} records, but towpath sent {sent:,}")
