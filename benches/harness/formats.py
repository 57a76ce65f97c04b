"""Each format's flags, and how to count the row changes in its messages."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO

LENGTH_DELIMITED, VARINT = 2, 0


def delimited(stream: IO[bytes]) -> Iterator[bytes]:
    """Messages that each follow their length, which is a varint. A length of zero ends them."""
    length = shift = 0
    while byte := stream.read(1):
        length |= (byte[0] & 0x7F) << shift
        shift += 7
        if byte[0] < 0x80:
            if not length:
                return
            yield stream.read(length)
            length = shift = 0


def varint(message: memoryview, at: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = shift = 0
    while (byte := message[at]) & 0x80:
        value, shift, at = value | (byte & 0x7F) << shift, shift + 7, at + 1
    return value | byte << shift, at + 1


def count_fields(message: memoryview, path: tuple[int, ...]) -> int:
    """How many protobuf messages are nested under these field numbers."""
    count = at = 0
    while at < len(message):
        tag, at = varint(message, at)
        assert tag & 7 in (VARINT, LENGTH_DELIMITED), "these messages have no fixed-width fields"
        value, at = varint(message, at)
        if tag & 7 == LENGTH_DELIMITED:
            if tag >> 3 == path[0]:
                count += count_fields(message[at : at + value], path[1:]) if path[1:] else 1
            at += value
    return count


def rows_in_canal_json(message: bytes) -> int:
    # Every workload's first column is `id`.
    return message.count(b'{"id":"', 0, max(message.find(b'],"database":'), 0))


def rows_in_canal_proto(message: bytes) -> int:
    # Packet.body, Messages.messages, Entry.storeValue, RowChange.rowDatas.
    return count_fields(memoryview(message), (5, 2, 3, 12))


def rows_in_drainer_proto(message: bytes) -> int:
    # Binlog.dml_data, DMLData.tables, Table.mutations.
    return count_fields(memoryview(message), (3, 1, 4))


@dataclass(frozen=True)
class Format:
    name: str
    options: list[str]
    rows_in: Callable[[bytes], int]
    # Then the topic is the table's, and its records can be counted without reading them.
    is_one_row_a_record: bool = False

    @property
    def flags(self) -> list[str]:
        return [f"--format={self.name}", *self.options]

    @property
    def is_json(self) -> bool:
        return self.name.endswith("-json")

    def topic(self, pipeline: str, table: str) -> str:
        return f"{pipeline}.bench.{table}" if self.is_one_row_a_record else pipeline

    def rows_on_stdout(self, stream: IO[bytes]) -> int:
        return sum(map(self.rows_in, stream if self.is_json else delimited(stream)))


# In the order shown.
ALL_FORMATS = {
    each.name: each
    for each in [
        Format("debezium-json", ["--debezium-key-schemas=false", "--debezium-value-schemas=false"], lambda message: message.startswith(b'{"before":'), True),
        Format("canal-json", [], rows_in_canal_json),
        Format("maxwell-json", ["--topic={name}.{database}.{table}"], lambda message: message.startswith(b'{"database":'), True),
        Format("debezium-avro", ["--operations=insert,update,delete"], lambda _: 1, True),
        Format("canal-proto", [], rows_in_canal_proto),
        # A transaction of `bulk` fits in no Kafka record. The limit gives stdout the same messages.
        Format("drainer-proto", ["--split-transactions", "--max-message-bytes=1000000"], rows_in_drainer_proto),
    ]
}
JSON_FORMATS = [name for name, each in ALL_FORMATS.items() if each.is_json]
