"""The limit for a backfill: the server sends bulk's table as it does to towpath, and nothing looks at the rows."""

import socket
import ssl
import struct
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from io import BufferedIOBase

from .mysql import Mysql
from .peers import COM_QUERY, PLUGIN_AUTH, PROTOCOL_41, SECURE_CONNECTION
from .process import Failure
from .results import Figures, check_count

SUBJECT = "select"
# towpath's default.
CONNECTIONS = 2
CLIENT_SSL = 0x800
COM_QUIT, COM_STMT_PREPARE, COM_STMT_EXECUTE = b"\x01", b"\x16", b"\x17"


@dataclass(frozen=True)
class Session:
    link: socket.socket
    reader: BufferedIOBase

    def send(self, payload: bytes, sequence: int = 0) -> None:
        self.link.sendall(len(payload).to_bytes(3, "little") + bytes([sequence]) + payload)

    def receive(self) -> bytes:
        payload = self.reader.read(int.from_bytes(self.reader.read(4)[:3], "little"))
        if payload[:1] in (b"", b"\xff"):
            raise Failure(f"the server refused the bare SELECT: {payload[3:]!r}")
        return payload

    def read_list(self) -> tuple[int, int]:
        """How many packets come before the next EOF packet, and their bytes with it."""
        count = size = 0
        while True:
            payload = self.receive()
            size += 4 + len(payload)
            if payload[0] == 0xFE and len(payload) < 9:
                return count, size
            count += 1

    def execute(self, sql: str) -> None:
        self.send(COM_STMT_PREPARE + sql.encode())
        statement = self.receive()[1:5]
        self.read_list()
        self.send(COM_STMT_EXECUTE + statement + b"\0\1\0\0\0")

    def discard(self, size: int) -> None:
        """Reads below TLS, until the server has sent the result and closes the connection."""
        self.send(COM_QUIT)
        buffer = bytearray(1 << 20)
        while count := socket.socket.recv_into(self.link, buffer):
            size -= count
        if size > 0:
            raise Failure(f"the bare SELECT ended {size:,} bytes early")


@contextmanager
def session(server: Mysql, has_tls: bool) -> Iterator[Session]:
    login = struct.pack("<IIB23x", PROTOCOL_41 | SECURE_CONNECTION | PLUGIN_AUTH | (CLIENT_SSL if has_tls else 0), 1 << 30, 45)
    with ExitStack() as stack:
        link = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), timeout=60))
        opened = Session(link, stack.enter_context(link.makefile("rb")))
        opened.receive()
        if has_tls:
            opened.send(login, 1)
            # The certificate is the one that the server made for itself.
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            link = stack.enter_context(context.wrap_socket(link))
            opened = Session(link, stack.enter_context(link.makefile("rb")))
        opened.send(login + b"root\0\0caching_sha2_password\0", 1 + has_tls)
        opened.receive()
        opened.send(COM_QUERY + b"SET character_set_results = binary, time_zone = '+00:00'")
        opened.receive()
        yield opened


@dataclass
class BareSelect:
    server: Mysql
    has_tls: bool
    # The size of each part's result. A first pass finds it, and counts the rows.
    sizes: dict[str, int] = field(default_factory=dict)

    def __call__(self, is_first: bool) -> Figures:
        rows, last = map(int, self.server.query("SELECT COUNT(*), MAX(id) FROM bench.orders")[0])
        if is_first:
            bounds = [last * part // CONNECTIONS for part in range(CONNECTIONS + 1)]
            parts = [f"SELECT * FROM bench.orders WHERE id > {low} AND id <= {high}" for low, high in zip(bounds, bounds[1:])]
            check_count(sum(map(self.count, parts)), rows)
        start, cpu = time.perf_counter(), time.process_time()
        with ThreadPoolExecutor(CONNECTIONS) as threads:
            list(threads.map(self.discard, self.sizes))
        return {"wall_s": time.perf_counter() - start, "cpu_s": time.process_time() - cpu, "changes": rows}

    def count(self, sql: str) -> int:
        with session(self.server, self.has_tls) as opened:
            opened.execute(sql)
            opened.read_list()
            rows, self.sizes[sql] = opened.read_list()
        return rows

    def discard(self, sql: str) -> None:
        with session(self.server, self.has_tls) as opened:
            opened.execute(sql)
            opened.discard(self.sizes[sql])
