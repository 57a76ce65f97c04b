"""Starting, measuring and ending child processes."""

import os
import resource
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "towpath" / "bench"
# Far above the slowest peer on the largest load.
LONGEST_RUN_SECONDS = 1800

Command = Sequence[str | Path]


class Failure(Exception):
    """A row cannot be measured, or its result cannot be trusted."""


class Refusal(Failure):
    """The program does not take its command line. towpath's exit status for that is 2."""


@dataclass(frozen=True)
class Usage:
    wall_s: float
    cpu_s: float
    peak_mib: float


def say(text: str) -> None:
    print(f"bench: {text}", file=sys.stderr, flush=True)


def wait_until(condition: Callable[[], bool], what: str, interval: float = 0.1) -> None:
    deadline = time.monotonic() + LONGEST_RUN_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"gave up waiting for {what}")
        time.sleep(interval)


@dataclass
class Child:
    popen: "subprocess.Popen[bytes]"
    log: Path

    @property
    def stdout(self) -> IO[bytes]:
        assert self.popen.stdout is not None
        return self.popen.stdout

    def failure(self) -> Failure:
        tail = self.log.read_text(errors="replace")[-3000:]
        kind = Refusal if self.popen.returncode == 2 else Failure
        return kind(f"{str(self.popen.args)[:400]} ended with status {self.popen.returncode}:\n{tail}")

    def check_running(self) -> None:
        if self.popen.poll() is not None:
            raise self.failure()

    def check_success(self) -> None:
        if self.popen.wait(LONGEST_RUN_SECONDS):
            raise self.failure()

    def read_line(self) -> str:
        if not select.select([self.stdout], [], [], LONGEST_RUN_SECONDS)[0]:
            self.popen.kill()
        line = self.stdout.readline()
        if not line:
            self.popen.wait()
            raise self.failure()
        return line.decode().strip()

    def await_log(self, text: str) -> None:
        def is_logged() -> bool:
            self.check_running()
            return text in self.log.read_text(errors="replace")

        wait_until(is_logged, repr(text))

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.popen.pid}/stat").read_text().rpartition(") ")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_mib(self) -> float:
        """Zero once the process has ended."""
        for line in Path(f"/proc/{self.popen.pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) / 1024
        return 0


@contextmanager
def running(
    command: Command,
    stdout: int = subprocess.DEVNULL,
    variables: dict[str, str] | None = None,
    stop: signal.Signals = signal.SIGKILL,
    buffer_bytes: int = 0,
) -> Iterator[Child]:
    # towpath would take the caller's variables as settings.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TOWPATH_")}
    with tempfile.NamedTemporaryFile(prefix="towpath-bench-") as log, subprocess.Popen(
        [str(word) for word in command],
        bufsize=buffer_bytes,
        stdin=subprocess.PIPE,
        stdout=stdout,
        stderr=log,
        env=environment | (variables or {}),
    ) as popen:
        try:
            yield Child(popen, Path(log.name))
        finally:
            popen.send_signal(stop)
            popen.wait()


def output(command: Command, text: str | None = None) -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True, cwd=ROOT)
    if done.returncode:
        raise Failure(f"{' '.join(map(str, command))[:400]} failed:\n{(done.stderr + done.stdout)[-3000:]}")
    return done.stdout


def lines(command: Command) -> Iterator[bytes]:
    with running(command, subprocess.PIPE, buffer_bytes=1 << 20) as child:
        yield from child.stdout
        child.check_success()


def measure(command: Command, log: list[str] | None = None) -> Usage:
    """One whole run, with its output thrown away. The lines of its stderr are added to `log`."""
    start = time.perf_counter()
    with running(command) as child, os.fdopen(os.pidfd_open(child.popen.pid)) as ended:
        sampled = 0.0
        # Sampling takes CPU from the child, and is of no use once the kernel's figure is the child's own.
        own_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        while not select.select([ended], [], [], 1 if sampled > own_mib else 0.01)[0]:
            sampled = max(sampled, child.peak_mib())
            if time.perf_counter() - start > LONGEST_RUN_SECONDS:
                child.popen.kill()
        wall = time.perf_counter() - start
        _, status, used = os.wait4(child.popen.pid, 0)
        child.popen.returncode = os.waitstatus_to_exitcode(status)
        child.check_success()
        if log is not None:
            log += child.log.read_text(errors="replace").splitlines()
    # The kernel's figure is exact, but never below the peak of the process that started the child.
    is_own = used.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Usage(wall, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024 if is_own else sampled)
