"""What came of a batch: a row for each task, and the branches that get in each other's way."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from cli_engineer.core.records.base import Record
from cli_engineer.core.records.messages import NO_USAGE, Usage
from cli_engineer.core.records.result import Result, Status
from cli_engineer.proof.receipt import first_to_read


class Row(Record):
    """A line of the results file: a task's id, and the main fields of its Result."""

    id: str
    status: Status
    verified: bool = False
    run_dir: Path | None = None
    workspace: Path | None = None
    files: tuple[str, ...] = ()
    iterations: int = 0
    usage: Usage = NO_USAGE
    summary: str = ""
    verdict: str
    branch: str | None = None
    commit: str | None = None
    read_first: str = ""

    @classmethod
    def of(cls, task_id: str, result: Result) -> "Row":
        return cls(id=task_id, verdict=result.verdict, read_first=first_to_read(result), **dict(result))

    @classmethod
    def of_a_failure(cls, task_id: str, reason: str) -> "Row":
        """For a task that has no result at all."""
        return cls(id=task_id, status=Status.FAILED, verdict=Status.FAILED.words, summary=reason, read_first=reason)


class Overlap(Record):
    """Branches that all change these files. Each was proved alone, so they are not known to work together."""

    branches: tuple[str, ...]
    files: tuple[str, ...]


def overlaps(rows: Sequence[Row]) -> list[Overlap]:
    branches_by_file: dict[Path, list[str]] = defaultdict(list)
    names = {}
    for row in rows:
        if row.branch and row.workspace:
            for path in row.files:
                branches_by_file[row.workspace / path].append(row.branch)
                names[row.workspace / path] = path
    files_by_branches: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for file, branches in branches_by_file.items():
        if len(branches) > 1:
            files_by_branches[tuple(branches)].append(names[file])
    return [Overlap(branches=branches, files=tuple(files)) for branches, files in files_by_branches.items()]


def total_of(rows: Sequence[Row]) -> Usage:
    return sum((row.usage for row in rows), Usage())


def tally(rows: Sequence[Row], tasks: int) -> str:
    """Such as `8 ready, 2 not ready of 10`, and what they cost."""
    counts = Counter(row.status for row in rows)
    finished = ", ".join(f"{count} {status.words}" for status, count in counts.items()) or "None finished"
    return f"{finished} of {tasks}; {total_of(rows)}"
