"""The report's tables on other builds, and on the rows that could not be measured. They cover every part."""

from collections.abc import Callable, Iterator

from .results import Figures, Results, in_one_turn, of_build, split_build

HEADS = ["Load", "Reader", "Other build", "Seconds", "CPU s", "Peak MiB", "Rate over the other", "More figures"]
COLUMNS = {"wall_s": ".2f", "cpu_s": ".2f", "peak_mib": ",.0f"}
NOT_COMPARED = {*COLUMNS, "min_wall_s", "max_wall_s", "changes", "runs", "turn", "start_up_s", "start_up_mib", "per_second"}

# From a load and a subject.
Label = Callable[[str, str], str]


def pair(ours: Figures, theirs: Figures, name: str, style: str) -> str:
    return f"{ours[name]:{style}} / {theirs[name]:{style}}" if name in ours and name in theirs else ""


def rows(results: Results, label: Label) -> Iterator[list[str]]:
    """Each cell has the current build's figure, then the other's."""
    for load, subjects in results.rows.items():
        for key, theirs in subjects.items():
            subject, build = split_build(key)
            if build and in_one_turn(ours := results.get(load, subject), theirs):
                ratio = results.ratio(load, subject, of_build(subject, build))
                more = [f"{name} {both}" for name in ours if name not in NOT_COMPARED and (both := pair(ours, theirs, name, ",.2f"))]
                usage = [pair(ours, theirs, name, style) for name, style in COLUMNS.items()]
                yield [load, label(load, subject), build, *usage, f"{ratio:.2f}x" if ratio else "", "; ".join(more)]


def left_out(results: Results, label: Label) -> Iterator[list[str]]:
    for load, subjects in results.left_out.items():
        for key, reason in subjects.items():
            subject, build = split_build(key)
            yield [load, label(load, subject), build or "", reason.replace("|", "\\|")]
