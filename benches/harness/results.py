"""Measured rows. They are kept between runs, so that one group can be repeated alone."""

import json
import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from .process import Failure, Refusal, say

Figures = dict[str, float]
# One run. Its argument says whether this is the first, in which the output is checked.
Trial = Callable[[bool], Figures]
# By load and subject.
Trials = dict[tuple[str, str], Trial]
# Debezium's subjects, which may have fewer runs.
SLOW_PEERS = {"debezium", "connect"}


def of_build(subject: str, build: str) -> str:
    """The key of another build's row."""
    return f"{subject} @{build}"


def split_build(key: str) -> tuple[str, str]:
    """The subject, and the other build's name or nothing."""
    subject, _, build = key.partition(" @")
    return subject, build


def in_one_turn(one: Figures, other: Figures) -> bool:
    return "turn" in one and one["turn"] == other.get("turn")


def medians(runs: Iterable[Figures]) -> Figures:
    """With the quickest and slowest wall time, to show the spread."""
    samples = list(runs)
    figures = {name: statistics.median(sample[name] for sample in samples) for name in samples[0]}
    if "wall_s" in figures:
        walls = [sample["wall_s"] for sample in samples]
        figures |= {"min_wall_s": min(walls), "max_wall_s": max(walls)}
    return figures | {"runs": len(samples)}


def check_count(delivered: int, logged: int) -> None:
    if delivered != logged:
        raise Failure(f"{delivered:,} changes were delivered, but the log holds {logged:,}")


class Results:
    def __init__(self, path: Path, conditions: dict[str, object], peer_runs: int | None = None) -> None:
        self.path = path
        self.conditions = conditions
        self.failed: list[str] = []
        self.peer_runs = peer_runs
        self.build = ""
        earlier = json.loads(path.read_text()) if path.exists() else {}
        if earlier and earlier.get("conditions") != conditions:
            raise Failure(f"{path} was measured with {earlier.get('conditions')}, not {conditions}; delete it, or choose another --out")
        self.rows: dict[str, dict[str, Figures]] = earlier.get("rows", {})
        # The reason for each row that is missing, by load and subject.
        self.left_out: dict[str, dict[str, str]] = earlier.get("left_out", {})
        # The current build of each turn.
        self.builds: dict[str, str] = earlier.get("builds", {})

    def get(self, load: str, subject: str) -> Figures:
        return self.rows.get(load, {}).get(subject, {})

    def ratio(self, load: str, subject: str, peer: str) -> float | None:
        """The subject's rate over the peer's, if the two ran in turn."""
        ours, theirs = self.get(load, subject), self.get(load, peer)
        return theirs["wall_s"] / ours["wall_s"] if in_one_turn(ours, theirs) and "wall_s" in ours else None

    def take_turns(self, trials: Trials, runs: int) -> None:
        """A shared machine's speed drifts, so subjects that are compared run in turn. Every second round goes backwards."""
        samples: dict[tuple[str, str], list[Figures]] = {key: [] for key in trials}
        peer_runs = min(self.peer_runs or runs, runs)
        peer_rounds = {(2 * n + 1) * runs // (2 * peer_runs) for n in range(peer_runs)}
        for run in range(runs):
            for key in list(samples)[:: -1 if run % 2 else 1]:
                if key[1] in SLOW_PEERS and run not in peer_rounds:
                    continue
                try:
                    samples[key].append(trials[key](not samples[key]))
                except Failure as failure:
                    del samples[key]
                    self.fail(*key, failure)
        turn = time.time_ns() // 1000
        self.builds[str(turn)] = self.build
        for key, taken in samples.items():
            self.record(*key, (medians(taken) | {"turn": turn}).copy)

    def record(self, load: str, subject: str, measure: Callable[[], Figures]) -> None:
        try:
            figures = measure()
        except Failure as failure:
            return self.fail(load, subject, failure)
        self.rows.setdefault(load, {})[subject] = figures
        self.left_out.get(load, {}).pop(subject, None)
        say(f"{load}, {subject}: " + " ".join(f"{name}={round(value, 3)}" for name, value in figures.items() if name != "turn"))
        self.save()

    def fail(self, load: str, subject: str, failure: Failure) -> None:
        """The row loses its earlier figures, and does not stop the others."""
        self.rows.get(load, {}).pop(subject, None)
        said = str(failure).splitlines()
        reason = next((line for line in said[1:] if "error" in line.lower()), said[-1]).strip()[:200]
        if isinstance(failure, Refusal) and split_build(subject)[1]:
            self.left_out.setdefault(load, {})[subject] = f"This build refuses it: {reason}"
            say(f"{load}, {subject} is left out: {reason}")
        else:
            self.left_out.setdefault(load, {})[subject] = f"**Failed**: {reason}"
            self.failed.append(f"{load}, {subject}")
            say(f"{load}, {subject} FAILED: {failure}")
        self.save()

    def save(self) -> None:
        saved = {"conditions": self.conditions, "rows": self.rows, "left_out": self.left_out, "builds": self.builds}
        self.path.write_text(json.dumps(saved, indent=2) + "\n")
