"""Runs towpath and its peers side by side, and writes results.md, results.json and results.svg."""

import argparse
import os
import re
import signal
import sys
import tempfile
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from . import apply, avro, backfill, bare_select, canal, catalog, chart, connections, huge_row, inspection, live, many, merge, past, peers, producer, report, shards
from .builds import Builds, describe, find_others, release_build
from .formats import ALL_FORMATS, JSON_FORMATS
from .java import class_path
from .kafka import Kafka, serve_kafka
from .mysql import Mysql, serve_mysql
from .process import CACHE, Failure, say
from .results import SLOW_PEERS, Results, Trials
from .towpath import DELIVERIES, FORMATS, Towpath
from .workloads import WORKLOADS, Log, load, load_of

GROUPS = {
    "load": "only fills the cache: workloads and jars",
    "limits": "the raw dump and mysqlbinlog -v",
    "debezium": "Debezium embedded",
    "connect": "Debezium on Kafka Connect",
    "stdout": "towpath to stdout, in each format",
    "kafka": "towpath to Kafka at least once, in each format",
    "exactly-once": "towpath to Kafka in debezium-json, in both delivery modes",
    "producer": "a bare librdkafka producer with the records of each JSON format",
    "canal": "towpath to Canal's Java client",
    "backfill": "bulk's table: towpath's backfill, Debezium's snapshot and a bare SELECT",
    "connections": "a backfill on 1 and 4 connections: 20 ms from the source, and of 2,000 small tables",
    "scaling": "towpath to stdout: ten times the load, 5,000 tables, 300 columns",
    "latency": "commit to consumer at 1,000 transactions/s",
    "idle": "CPU without traffic",
    "inspect": "towpath inspect sql beside mysqlbinlog -vv",
    "apply": "oltp into a second server: towpath beside MySQL's replica",
    "merge": "oltp split over four servers and merged, beside one server",
    "holdback": "commit to stdout in a merge with an idle source",
    "catalog": "CPU for a DDL statement in each store, and memory, with 500 and 50,000 tables",
    "past": "a start in the past without state, beside one from saved state",
    "huge-row": "peak memory for one row of 200 MB, in each format and sink",
    "many": "100 pipelines in one process: threads, open files, idle CPU and memory",
    "report": "only writes the files again",
}
# They read oltp and bulk, and those that are chosen together run in turn.
CATCH_UP_GROUPS = {"limits", "debezium", "connect", "stdout", "kafka", "exactly-once", "producer", "canal"}


@dataclass
class Bench:
    options: argparse.Namespace
    results: Results
    work: Path
    servers: ExitStack

    @cached_property
    def kafka(self) -> Kafka:
        return self.servers.enter_context(serve_kafka(self.work / "kafka", self.options.scale))

    @cached_property
    def registry(self) -> str:
        return self.servers.enter_context(avro.serve_registry(self.work / "registry"))

    @cached_property
    def builds(self) -> Builds:
        others = find_others(self.options.other)
        current = Path(self.options.bin).resolve() if self.options.bin else release_build("bin", "towpath")
        say(f"measuring {current}")
        self.results.build = describe(current)
        return Builds(current, others)

    @property
    def binary(self) -> Path:
        return self.builds.current

    @cached_property
    def bare_producer(self) -> Path:
        return Path(self.options.producer).resolve() if self.options.producer else release_build("example", "bare_producer")

    def compare(self, make: Callable[[Path], Trials], peers: Collection[str] = ()) -> None:
        """Runs in turn the trials that `make` gives for each build's binary. `peers` names the subjects that are not towpath."""
        self.results.take_turns(self.builds.trials(make, peers), self.options.runs)

    @property
    def server_options(self) -> list[str]:
        return ["--tls-version="] if self.options.no_tls else []

    def run(self) -> None:
        groups = self.options.only
        if "load" in groups:
            class_path()
            for name in WORKLOADS:
                load(name, self.options.scale)
            load_of(inspection.LOAD, inspection.WORKLOAD, self.options.scale)
            shards.load(self.options.scale)
            for size in catalog.SIZES:
                catalog.load(size, self.options.scale)
        if "inspect" in groups:
            self.compare(lambda binary: inspection.trials(binary, self.options.scale), peers=["mysqlbinlog"])
        if "apply" in groups:
            apply.run(self.results, self.builds, self.options.flag, self.server_options, self.options.scale, self.options.runs)
        for name in report.MAIN_LOADS:
            if name in self.options.loads and groups & CATCH_UP_GROUPS:
                self.catch_up(name, groups)
        for pair in report.SCALING:
            if "scaling" in groups and set(pair) <= set(self.options.loads):
                self.scale(pair)
        if "backfill" in groups:
            with serve_mysql(load("bulk", self.options.scale).directory, *backfill.SERVER_OPTIONS, *self.server_options) as server:
                limit: Trials = {(backfill.LOAD, bare_select.SUBJECT): bare_select.BareSelect(server, not self.options.no_tls)}
                self.compare(lambda binary: limit | backfill.trials(self.towpath(server, binary), self.kafka), peers={*SLOW_PEERS, bare_select.SUBJECT})
        if "connections" in groups:
            with ExitStack() as servers:
                self.compare(connections.prepare(self.options.flag, self.server_options, self.options.scale, servers))
        if groups & {"latency", "idle"}:
            self.follow(groups)
        for name in report.MAIN_LOADS:
            if "past" in groups and name in self.options.loads:
                self.start_in_the_past(name)
        if "huge-row" in groups:
            self.send_a_huge_row()
        if "merge" in groups:
            with ExitStack() as servers:
                trials = merge.catch_up(self.builds, self.options.flag, self.server_options, self.options.scale, self.kafka, servers)
                self.results.take_turns(trials, self.options.runs)
        if "catalog" in groups:
            with ExitStack() as servers:
                trials = catalog.trials(self.builds, self.options.flag, self.options.scale, self.kafka, self.work, servers)
                self.results.take_turns(trials, self.options.runs)
        if "holdback" in groups:
            with ExitStack() as servers:
                trials = merge.follow(self.builds, self.options.flag, self.server_options, self.options.scale, self.work, servers)
                self.results.take_turns(trials, self.options.runs)
        if "many" in groups:
            with many.serve_source(self.work / "many", self.server_options) as server:
                self.compare(lambda binary: many.trials(self.towpath(server, binary), self.kafka, self.options.scale))

    def towpath(self, server: Mysql, binary: Path | None = None, format_name: str = "") -> Towpath:
        registry = [f"--schema-registry={self.registry}"] if format_name == avro.FORMAT else []
        return Towpath(binary or self.binary, server, [*self.options.flag, *registry])

    def catch_up(self, name: str, groups: set[str]) -> None:
        log = load(name, self.options.scale)
        with serve_mysql(log.directory, *self.server_options) as server, ExitStack() as producers:
            trials: Trials = {}
            if "limits" in groups:
                trials[name, "dump"] = partial(peers.raw_dump, server, log)
                trials[name, "mysqlbinlog"] = partial(peers.mysqlbinlog, server, log)
            if "debezium" in groups:
                trials[name, "debezium"] = partial(peers.debezium_embedded, server, peers.Work.of(log))
            if groups & {"stdout", "kafka", "exactly-once", "canal"}:
                trials |= self.builds.trials(partial(self.readers, name, groups, server, log))
            for format_name in self.options.formats if "producer" in groups else []:
                if format_name in JSON_FORMATS:
                    bare = producer.loaded(self.bare_producer, self.towpath(server), log, self.kafka, format_name)
                    trials[name, report.bare(format_name)] = producers.enter_context(bare)
            if "connect" in groups:
                trials[name, "connect"] = partial(peers.debezium_on_connect, server, peers.Work.of(log), self.kafka)
            # Else the first reader pays for reading the log from disk, and for the broker's compiling of its path.
            if "kafka" in groups:
                first = self.options.formats[0]
                self.towpath(server, format_name=first).to_kafka(log, self.kafka, "at-least-once", False, first)
            if "exactly-once" in groups:
                self.towpath(server).to_kafka(log, self.kafka, "exactly-once", False)
            self.results.take_turns(trials, self.options.runs)

    def readers(self, name: str, groups: set[str], server: Mysql, log: Log, binary: Path) -> Trials:
        trials: Trials = {}
        for format_name in self.options.formats if "stdout" in groups else []:
            trials[name, format_name] = partial(self.towpath(server, binary, format_name).to_stdout, log, format_name)
        for subject in canal.SUBJECTS if "canal" in groups else []:
            trials[name, subject] = partial(canal.to_java_client, self.towpath(server, binary), log, subject)
        for delivery in reversed(DELIVERIES) if "exactly-once" in groups else []:
            trials[name, delivery] = partial(self.towpath(server, binary).to_kafka, log, self.kafka, delivery)
        for format_name in self.options.formats if "kafka" in groups else []:
            towpath = self.towpath(server, binary, format_name)
            trials[name, report.into_kafka(format_name)] = partial(towpath.to_kafka, log, self.kafka, "at-least-once", format_name=format_name)
        return trials

    def scale(self, pair: tuple[str, str]) -> None:
        with ExitStack() as servers:
            logs = {name: load(name, self.options.scale) for name in pair}
            sources = {name: servers.enter_context(serve_mysql(log.directory, *self.server_options)) for name, log in logs.items()}

            def trials(format_name: str, binary: Path) -> Trials:
                return {(name, f"scaling {format_name}"): partial(self.towpath(sources[name], binary).to_stdout, logs[name], format_name) for name in pair}

            for format_name in FORMATS:
                if format_name in self.options.formats:
                    self.compare(partial(trials, format_name))

    def start_in_the_past(self, name: str) -> None:
        log = load(name, self.options.scale)
        with serve_mysql(log.directory, *self.server_options) as server:
            self.compare(lambda binary: past.trials(self.towpath(server, binary), name, log))

    def send_a_huge_row(self) -> None:
        with ExitStack() as stack:
            servers = huge_row.serve(self.work, self.server_options, self.options.scale, stack)

            def flags(format_name: str) -> list[str]:
                return self.towpath(servers.source, format_name=format_name).extra_flags

            self.compare(lambda binary: huge_row.Reader(binary, servers, flags, self.work).trials(self.options.formats))

    def follow(self, groups: set[str]) -> None:
        scale = self.options.scale
        with serve_mysql(self.work / "live", *live.SERVER_OPTIONS, *self.server_options) as server:
            server.query(live.SCHEMA)

            def trials(group: str, binary: Path) -> Trials:
                measure = live.latency if group == "latency" else live.idle
                return {(group, delivery): partial(measure, self.towpath(server, binary), self.kafka, delivery, scale) for delivery in DELIVERIES}

            if "latency" in groups:
                live.warm_up(self.towpath(server), self.kafka, scale)
                floor: Trials = {("latency", "floor"): partial(live.floor, server, self.kafka, scale)}
                self.compare(lambda binary: trials("latency", binary) | floor, peers=["floor"])
            if "idle" in groups:
                self.compare(partial(trials, "idle"))


def parse_options() -> argparse.Namespace:
    groups = "groups:\n" + "\n".join(f"  {name:14}{what}" for name, what in GROUPS.items())
    groups += "\n\nA ratio is given only for readers that ran in turn, so choose their groups in one command."
    parser = argparse.ArgumentParser(description=__doc__, epilog=groups, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--only", metavar="GROUP,...", type=lambda text: set(text.split(",")), default=set(GROUPS), help="the other groups keep their earlier rows")
    add("--loads", metavar="LOAD,...", type=lambda text: text.split(","), default=list(WORKLOADS), help=f"of {', '.join(WORKLOADS)}")
    add("--formats", metavar="FORMAT,...", type=lambda text: text.split(","), default=list(ALL_FORMATS), help=f"of {', '.join(ALL_FORMATS)}")
    add("--runs", type=int, default=3, help="how many runs a median is taken of (default: 3)")
    add("--peer-runs", type=int, metavar="RUNS", help="fewer runs for Debezium, spread among the others (default: as --runs)")
    add("--scale", type=float, default=1.0, help="the size of the workloads (default: 1)")
    add("--bin", metavar="PATH", help="the towpath to measure, in place of a release build")
    add("--other", metavar="PATH|REVISION", action="append", default=[], help="another towpath, or a git revision to build, to run in turn with it; repeatable")
    add("--producer", metavar="PATH", help="the bare producer, in place of a release build of examples/bare_producer.rs")
    add("--flag", action="append", default=[], help="one more flag for towpath, as --flag=--NAME=VALUE")
    add("--no-tls", action="store_true", help="turn off the server's TLS, which towpath and Debezium otherwise both use")
    add("--out", metavar="DIR", type=Path, help=f"where the results go (default: under {CACHE})")
    options = parser.parse_args()
    if unknown := (options.only - set(GROUPS)) | (set(options.loads) - set(WORKLOADS)) | (set(options.formats) - set(ALL_FORMATS)):
        parser.error(f"no such group, load or format: {', '.join(sorted(unknown))}")
    if options.runs < 1 or (options.peer_runs is not None and options.peer_runs < 1) or not options.scale >= 0.001:
        parser.error("--runs and --peer-runs must be at least 1, and --scale at least 0.001")
    return options


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine}, {memory_gib:.0f} GiB"


def main() -> int:
    options = parse_options()
    # Leaving by an exception stops the servers.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    tls = "off" if options.no_tls else "on"
    out = options.out or CACHE / f"results-{options.scale:g}-tls-{tls}"
    out.mkdir(parents=True, exist_ok=True)
    try:
        results = Results(out / "results.json", {"Machine": machine(), "Scale": options.scale, "TLS to MySQL": tls}, options.peer_runs)
    except Failure as failure:
        say(str(failure))
        return 2
    try:
        with tempfile.TemporaryDirectory(prefix="towpath-bench-") as work, ExitStack() as servers:
            Bench(options, results, Path(work), servers).run()
    except (Failure, OSError) as failure:
        results.failed.append(str(failure))
    text = report.markdown(results)
    (out / "results.md").write_text(text)
    (out / "results.svg").write_text(chart.svg(results))
    print(text)
    say(f"the results are in {out}")
    for what in results.failed:
        say(f"FAILED: {what}")
    return 1 if results.failed else 0
