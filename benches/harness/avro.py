"""The schema registry of scripts/stack, for debezium-avro."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .mysql import STACK, free_port
from .process import running

FORMAT = "debezium-avro"


@contextmanager
def serve_registry(directory: Path) -> Iterator[str]:
    port = free_port()
    with running([STACK, "serve", "registry", directory, str(port)]) as registry:
        registry.await_log("Listening on")
        yield f"http://127.0.0.1:{port}/apis/ccompat/v6"
