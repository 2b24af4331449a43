"""How time and memory grow when one thing about a job grows tenfold."""

from collections.abc import Callable
from pathlib import Path

from bench import Bench
from scripted import Sample, replies

FUNCTION = "def scale_{0}(value):\n    return value * {0}\n\n\n"


def files_in_the_project(bench: Bench, count: int) -> Sample:
    module = "".join(map(FUNCTION.format, range(50)))
    folder = bench.project({f"p{number // 100}/m{number}.py": module for number in range(count)})
    return bench.build(folder, [replies.ONE, replies.WHOLE, replies.APPROVE], "--check", "true")


def turns(bench: Bench, count: int) -> Sample:
    """In a window so small that the conversation is compressed again and again."""
    folder = bench.project({"n.txt": "Some words.\n" * count})
    reads = [replies.call("read_file", path="n.txt", start_line=line, end_line=line) for line in range(1, count)]
    (folder / "settings.toml").write_text(f"[cli-engineer]\nmax_turns = {count + 1}\n")
    flags = ["--context-window", "8000", "--summary-model", "summary", "--config", "settings.toml"]
    return bench.build(folder, [replies.ONE, *reads, replies.WHOLE, replies.APPROVE], *flags)


def tests(bench: Bench, count: int) -> Sample:
    """One function is added, with a test, and the change is verified."""
    folder = bench.project(_project_with(count, functions=1))
    _write(folder, _project_with(count + 1, functions=2))
    return bench.command(folder, "verify", "--require-verified")


def changed_lines(bench: Bench, count: int) -> Sample:
    """Functions of four lines are added, with a test for each, and the change is verified."""
    folder = bench.project(_project_with(1, functions=1))
    _write(folder, _project_with(count // 4, functions=count // 4))
    return bench.command(folder, "verify", "--require-verified")


def mutants(bench: Bench, count: int) -> Sample:
    """So many are tried, of a change that has more."""
    folder = bench.project(_project_with(1, functions=1))
    _write(folder, _project_with(300, functions=300))
    return bench.command(folder, "verify", "--mutants", str(count))


def hunks(bench: Bench, count: int) -> Sample:
    """One line of each function is mended, and the change is verified."""
    mended = _project_with(count, functions=count)
    folder = bench.project(mended | {"scales.py": mended["scales.py"].replace("value *", "value - 1 +")})
    _write(folder, mended)
    return bench.command(folder, "verify")


def files_that_a_command_changes(bench: Bench, count: int) -> Sample:
    """The run and its undo together."""
    files = {f"{number}.txt": f"x={number}\n" for number in range(count)}
    folder = bench.project(files)
    run = bench.build(folder, [replies.writing(), replies.command("sed -i 's/=/ = /' *.txt"), "Done.", replies.APPROVE])
    undo = bench.command(folder, "undo")
    assert all((folder / name).read_text() == text for name, text in files.items())
    return Sample(run.seconds + undo.seconds, max(run.megabytes, undo.megabytes))


SMALLER_SIZES: dict[Callable[[Bench, int], Sample], int] = {
    files_in_the_project: 5000,
    turns: 100,
    tests: 500,
    changed_lines: 1000,
    mutants: 50,
    hunks: 30,
    files_that_a_command_changes: 1000,
}


def tenfold(bench: Bench) -> None:
    for job, size in SMALLER_SIZES.items():
        small = job(bench, size)
        large = job(bench, 10 * size)
        time = f"{small.seconds:.1f} s to {large.seconds:.1f} s ({large.seconds / small.seconds:.1f} times)"
        memory = f"{small.megabytes:.0f} MB to {large.megabytes:.0f} MB ({large.megabytes / small.megabytes:.1f} times)"
        print(f"{size:,} to {10 * size:,} {job.__name__.replace('_', ' ')}: {time}, {memory}", flush=True)


def _project_with(tests: int, functions: int) -> dict[str, str]:
    """The last tests are about the last functions, and the rest are about the first."""
    subjects = [1] * (tests - functions) + list(range(1, functions + 1))
    cases = [
        f"def test_{n}():\n    assert scale_{factor}(2) == {2 * factor}\n\n\n" for n, factor in enumerate(subjects)
    ]
    return {
        "scales.py": "".join(map(FUNCTION.format, range(1, functions + 1))),
        "test_scales.py": "from scales import *\n\n\n" + "".join(cases),
    }


def _write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).write_text(text)
