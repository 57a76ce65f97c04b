"""A start in the past without state, beside a start from saved state."""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial

from .formats import ALL_FORMATS
from .process import measure, running
from .results import Figures, Results, Trials, check_count
from .towpath import Towpath
from .workloads import Log

FORMAT = ALL_FORMATS["debezium-json"]
SAVED, EARLIEST, POSITION = "from saved state", "from earliest", "from a position"
# At the position the table exists already, so the log must be searched to its end before the first row.
SUBJECTS = {SAVED: "Saved state", EARLIEST: "No state, before the database is created", POSITION: "No state, after the table is created"}
HEADS = ["Load", "Start", "Wall s", "CPU s", "Time over saved state"]
MOST_RATIO = 1.15


def without_state(towpath: Towpath, log: Log, start: str, is_first: bool) -> Figures:
    flags = [f"--source={towpath.server.url}", f"--from={start}", f"--until={log.file}:{log.end}", *FORMAT.flags, *towpath.extra_flags]
    with tempfile.TemporaryDirectory(prefix="towpath-bench-") as directory:
        command = [str(towpath.binary), "run", *flags]
        if is_first:
            with running([*command, f"--state-dir={directory}/checked"], subprocess.PIPE, buffer_bytes=1 << 20) as child:
                rows = FORMAT.rows_on_stdout(child.stdout)
                child.check_success()
            check_count(rows, log.changes)
        return vars(measure([*command, f"--state-dir={directory}/timed"])) | {"changes": log.changes}


def trials(towpath: Towpath, load: str, log: Log) -> Trials:
    return {
        (load, SAVED): partial(towpath.to_stdout, log, FORMAT.name),
        (load, EARLIEST): partial(without_state, towpath, log, "earliest"),
        (load, POSITION): partial(without_state, towpath, log, f"{log.file}:{log.start}"),
    }


def compared(results: Results) -> Iterator[tuple[str, str, float]]:
    """Each load and start, with its time over that from saved state."""
    for load in results.rows:
        for subject in SUBJECTS:
            if ratio := results.ratio(load, SAVED, subject):
                yield load, subject, ratio


def rows(results: Results) -> Iterator[list[str]]:
    for load, subject, ratio in compared(results):
        row = results.get(load, subject)
        yield [load, SUBJECTS[subject], f"{row['wall_s']:.2f}", f"{row['cpu_s']:.2f}", f"{ratio:.2f}"]


def targets(results: Results) -> Iterator[tuple[list[str], bool]]:
    for load, subject, ratio in compared(results):
        if subject != SAVED:
            yield [load, f"{SUBJECTS[subject]}: time over saved state", f"{ratio:.2f}x", f"at most {MOST_RATIO}x"], ratio <= MOST_RATIO
