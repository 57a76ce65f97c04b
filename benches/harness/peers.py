"""What towpath is compared with."""

import socket
import struct
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

from .java import FAST, java
from .kafka import Kafka
from .mysql import Mysql
from .process import Child, Failure, Usage, measure, running, wait_until
from .results import Figures, check_count
from .workloads import Log

PROTOCOL_41, SECURE_CONNECTION, PLUGIN_AUTH = 0x200, 0x8000, 0x80000
COM_QUERY, COM_BINLOG_DUMP, NON_BLOCKING = b"\x03", b"\x12", 1


def raw_dump(server: Mysql, log: Log, is_first: bool) -> Figures:
    """The limit: the server sends the log without TLS, and nothing looks at it."""

    def send(sequence: int, payload: bytes) -> None:
        connection.sendall(len(payload).to_bytes(3, "little") + bytes([sequence]) + payload)

    def once() -> Figures:
        send(0, COM_QUERY + b"SET @source_binlog_checksum = 'CRC32', @master_binlog_checksum = 'CRC32'")
        read_packet(reader)
        buffer, missing = bytearray(1 << 20), log.end - log.start
        start, cpu = time.perf_counter(), time.process_time()
        send(0, COM_BINLOG_DUMP + struct.pack("<IHI", log.start, NON_BLOCKING, 0) + log.file.encode())
        # Packet headers add five bytes to an event, so the server has sent all once it ends the stream.
        while count := connection.recv_into(buffer):
            missing -= count
            if missing <= 0 and buffer[max(count - 5, 0) : count - 2] == b"\xfe\0\0":
                break
        if missing > 0:
            raise Failure(f"the dump ended {missing:,} bytes early")
        return {"wall_s": time.perf_counter() - start, "cpu_s": time.process_time() - cpu, "changes": log.changes}

    # The first pass brings the file into memory.
    for _ in range(1 + is_first):
        with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection, connection.makefile("rb") as reader:
            read_packet(reader)
            send(1, struct.pack("<IIB23x", PROTOCOL_41 | SECURE_CONNECTION | PLUGIN_AUTH, 1 << 30, 45) + b"root\0\0caching_sha2_password\0")
            read_packet(reader)
            figures = once()
    return figures


def read_packet(reader: BinaryIO) -> None:
    payload = reader.read(int.from_bytes(reader.read(4)[:3], "little"))
    if payload[:1] in (b"", b"\xff"):
        raise Failure(f"the server refused the dump: {payload[3:]!r}")


def mysqlbinlog(server: Mysql, log: Log, _is_first: bool) -> Figures:
    """Its count, made when the log was written, is the one that all others must reach."""
    return vars(measure(server.mysqlbinlog(log.file))) | {"changes": log.changes}


@dataclass(frozen=True)
class Work:
    """What Debezium is to read."""

    start: list[str | int]
    changes: int
    # With tombstones.
    records: int

    @staticmethod
    def of(log: Log) -> "Work":
        return Work([log.file, log.start], log.changes, log.changes + log.deletes)


def from_now(peer: Child) -> Callable[[], Usage]:
    """Debezium's start-up is left out of its times."""
    start, cpu = time.perf_counter(), peer.cpu_seconds()
    return lambda: Usage(time.perf_counter() - start, peer.cpu_seconds() - cpu, peer.peak_mib())


def debezium_embedded(server: Mysql, work: Work, _is_first: bool) -> Figures:
    with tempfile.TemporaryDirectory() as directory:
        with running(java(FAST, "Peer", directory, "bench", server.port, *work.start), subprocess.PIPE) as peer:
            peer.read_line()
            usage = from_now(peer)
            check_count(int(peer.read_line()), work.changes)
            return vars(usage()) | {"changes": work.changes}


def debezium_on_connect(server: Mysql, work: Work, kafka: Kafka, is_first: bool) -> Figures:
    table = server.query("SHOW TABLES FROM bench")[0][0]
    name = f"connect-{uuid.uuid4().hex[:8]}"
    with tempfile.TemporaryDirectory() as directory, kafka.topic(name), kafka.topic(f"{name}.bench.{table}") as topic:
        with running(java(FAST, "Peer", directory, name, server.port, *work.start, kafka.address)) as peer:

            def holds(records: int) -> bool:
                peer.check_running()
                # A worker outlives its failed task.
                if "unrecoverable exception" in peer.log.read_text(errors="replace"):
                    raise peer.failure()
                return kafka.ask("end", topic) >= records

            wait_until(lambda: holds(1), "Debezium's first record")
            usage = from_now(peer)
            wait_until(lambda: holds(work.records), "Debezium's last record")
            used = usage()
        if is_first:
            check_count(kafka.ask("count", topic), work.changes)
    return vars(used) | {"changes": work.changes}
