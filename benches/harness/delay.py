"""A proxy on loopback that holds back what it carries. Arguments: the server's port, and a round trip's milliseconds."""

import socket
import sys
import time
from contextlib import suppress
from queue import Queue
from threading import Thread

# Far more than is under way during one delay, so that the proxy does not limit the rate.
QUEUED_READS = 4096


def carry(source: socket.socket, target: socket.socket, seconds: float) -> None:
    queue: Queue[tuple[float, bytes]] = Queue(QUEUED_READS)

    def receive() -> None:
        with suppress(OSError):
            while data := source.recv(1 << 18):
                queue.put((time.monotonic() + seconds, data))
        queue.put((time.monotonic() + seconds, b""))

    Thread(target=receive, daemon=True).start()
    with suppress(OSError):
        while (item := queue.get())[1]:
            if (wait := item[0] - time.monotonic()) > 0:
                time.sleep(wait)
            target.sendall(item[1])
    for end in (source, target):
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


def serve(port: int, seconds_each_way: float) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(listener.getsockname()[1], flush=True)
        while True:
            client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
            for source, target in [(client, server), (server, client)]:
                target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                Thread(target=carry, args=(source, target, seconds_each_way), daemon=True).start()


if __name__ == "__main__":
    serve(int(sys.argv[1]), float(sys.argv[2]) / 2000)
