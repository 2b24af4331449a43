"""A run's changes for a person at a terminal: the patch in colour, and how much each file changed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.text import Text

from cli_engineer.core.text import counted, printable

_LONGEST_BAR = 30
STYLES_IN_A_HUNK = {"+": "green", "-": "red", "@": "cyan"}


class FilePatch(NamedTuple):
    """One file's part of a patch."""

    path: str
    patch: str

    @property
    def is_binary(self) -> bool:
        return "\nGIT binary patch\n" in self.patch

    def count(self, sign: str) -> int:
        return sum(is_in_a_hunk and line.startswith(sign) for line, is_in_a_hunk in self.lines())

    def lines(self) -> Iterator[tuple[str, bool]]:
        """Each with whether it is in a hunk, where `---` is a removed line and no heading."""
        is_in_a_hunk = False
        for line in self.patch.partition("GIT binary patch\n")[0].split("\n")[:-1]:
            is_in_a_hunk = line.startswith("@@") or (is_in_a_hunk and not line.startswith("diff --git "))
            yield line, is_in_a_hunk


def coloured(file: FilePatch) -> Text:
    text = Text()
    for line, is_in_a_hunk in file.lines():
        text.append(printable(f"{line}\n"), STYLES_IN_A_HUNK.get(line[:1], "") if is_in_a_hunk else "bold")
    return text.append("(binary)\n") if file.is_binary else text


def statistics(files: Sequence[FilePatch]) -> Text:
    """As `git diff --stat` has them."""
    counts = [(printable(file.path), file.count("+"), file.count("-")) for file in files]
    width = max((len(path) for path, _, _ in counts), default=0)
    most = max((added + removed for _, added, removed in counts), default=0)
    text = Text()
    for file, (path, added, removed) in zip(files, counts, strict=True):
        text.append(f" {path:<{width}} | {'bin' if file.is_binary else added + removed:>4} ")
        text.append("+" * _bar(added, most), "green")
        text.append("-" * _bar(removed, most), "red")
        text.append("\n")
    all_added = counted(sum(added for _, added, _ in counts), "line")
    all_removed = sum(removed for _, _, removed in counts)
    return text.append(f" {counted(len(files), 'file')} changed, {all_added} added, {all_removed:,} removed\n")


def _bar(lines: int, most: int) -> int:
    if most <= _LONGEST_BAR or not lines:
        return lines
    return max(1, lines * _LONGEST_BAR // most)
