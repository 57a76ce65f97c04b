"""The rows that bulk.sql leaves, copied by towpath's backfill and by Debezium's snapshot."""

import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from . import peers
from .kafka import Kafka
from .process import lines, measure
from .results import Figures, Trials, check_count
from .towpath import DELIVERIES, FORMATS, Towpath, changes_in, kafka_flags

LOAD = "backfill"
# In the order shown: the key in the JSON, and the label.
SUBJECTS = {
    "select": "Bare SELECT on two connections",
    "debezium": "Debezium embedded, snapshot",
    "debezium-json": "towpath backfill, debezium-json to stdout",
    "connect": "Debezium on Connect to Kafka, snapshot",
    "at-least-once": "towpath backfill to Kafka, at-least-once",
    "exactly-once": "towpath backfill to Kafka, exactly-once",
}
# Subject, peer, and the least ratio of their rates.
SPEED_TARGETS = [("debezium-json", "debezium", 5), ("at-least-once", "connect", 5), ("debezium-json", "select", 0.83)]
MEMORY_TARGETS_MIB = {"debezium-json": 64, "at-least-once": 128, "exactly-once": 128}
# Holds the whole table, so that every reader finds it in memory.
SERVER_OPTIONS = ["--innodb-buffer-pool-size=1G"]


def trials(towpath: Towpath, kafka: Kafka) -> Trials:
    server = towpath.server
    rows = int(server.query("SELECT COUNT(amount) FROM bench.orders WHERE id + 0 > 0")[0][0])
    snapshot = peers.Work(["snapshot", rows], rows, rows)
    return {
        (LOAD, "debezium"): partial(peers.debezium_embedded, server, snapshot),
        (LOAD, "debezium-json"): partial(to_stdout, towpath, rows),
        (LOAD, "connect"): partial(peers.debezium_on_connect, server, snapshot, kafka),
        **{(LOAD, delivery): partial(to_kafka, towpath, rows, kafka, delivery) for delivery in DELIVERIES},
    }


@contextmanager
def first_start(towpath: Towpath, flags: list[str]) -> Iterator[tuple[str, list[str]]]:
    """A new pipeline's name and command."""
    name = f"towpath-{uuid.uuid4().hex[:8]}"
    with tempfile.TemporaryDirectory(prefix="towpath-bench-") as state:
        common = [f"--name={name}", f"--source={towpath.server.url}", f"--state-dir={state}"]
        yield name, [str(towpath.binary), "run", "--backfill", "--until=end", *common, *flags, *towpath.extra_flags]


def to_stdout(towpath: Towpath, rows: int, is_first: bool) -> Figures:
    if is_first:
        with first_start(towpath, FORMATS["debezium-json"]) as (_, command):
            check_count(sum(changes_in(line, "debezium-json") for line in lines(command)), rows)
    with first_start(towpath, FORMATS["debezium-json"]) as (_, command):
        return vars(measure(command)) | {"changes": rows}


def to_kafka(towpath: Towpath, rows: int, kafka: Kafka, delivery: str, is_first: bool) -> Figures:
    with first_start(towpath, kafka_flags(kafka, delivery)) as (name, command), kafka.topic(f"{name}.bench.orders") as topic:
        usage = measure(command)
        if is_first:
            check_count(kafka.ask("count", topic), rows)
    return vars(usage) | {"changes": rows}
