"""The builds of towpath that are measured: the current one, and others that run in turn with it."""

import json
import shutil
import tempfile
import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from .process import CACHE, ROOT, Failure, output, say
from .results import Trials, of_build


@dataclass(frozen=True)
class Builds:
    current: Path
    # By the name that the report shows.
    others: dict[str, Path]

    def trials(self, make: Callable[[Path], Trials], peers: Collection[str] = ()) -> Trials:
        """What `make` gives for each binary, with like trials next to each other. The subjects in `peers` run only once."""
        others = {name: make(binary) for name, binary in self.others.items()}
        trials: Trials = {}
        for (load, subject), trial in make(self.current).items():
            trials[load, subject] = trial
            for name, theirs in others.items():
                if subject not in peers and (load, subject) in theirs:
                    trials[load, of_build(subject, name)] = theirs[load, subject]
        return trials


def describe(binary: Path) -> str:
    """The checksum tells apart two builds that had the same path."""
    checksum = 0
    with binary.open("rb") as file:
        # In pieces, because this process's peak memory hides any lower peak of a child.
        while piece := file.read(1 << 16):
            checksum = zlib.crc32(piece, checksum)
    return f"{binary.name} (CRC {checksum:08x})"


def release_build(kind: str, name: str, *options: str | Path) -> Path:
    """`kind` is bin or example."""
    say(f"building {name}")
    messages = output(["cargo", "build", "--locked", "--release", f"--{kind}", name, "--message-format=json-render-diagnostics", *options])
    return Path(next(filter(None, (json.loads(line).get("executable") for line in messages.splitlines()))))


def find_others(given: list[str]) -> dict[str, Path]:
    """Each is a binary or a git revision. The report names a binary by its file name, if no other has the same."""
    found = {text: Path(text).resolve() if Path(text).is_file() else build_revision(text) for text in given}
    names = [Path(text).name for text in found]
    return dict(zip(names, found.values(), strict=True)) if len(set(names)) == len(names) else found


def build_revision(revision: str) -> Path:
    try:
        commit = output(["git", "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"]).strip()
    except Failure:
        raise Failure(f"--other {revision} is neither a file nor a git revision of {ROOT}") from None
    binary = CACHE / f"towpath-{commit}"
    if not binary.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="build-", dir=CACHE) as directory:
            source = Path(directory)
            output(["git", "archive", f"--output={source / 'source.tar'}", commit])
            shutil.unpack_archive(source / "source.tar", source)
            release_build("bin", "towpath", "--manifest-path", source / "Cargo.toml", "--target-dir", source / "target").rename(binary)
    return binary
