"""A task that is scored on tests which no contestant sees."""

from dataclasses import dataclass, field, replace
from pathlib import Path


@dataclass(frozen=True)
class Exercise:
    """A request, the files that a contestant starts with, and how the answer is scored."""

    id: str
    request: str
    solution: list[str]
    """The files that hold the answer."""
    hidden: dict[str, bytes]
    """Laid over the answer when it is scored; no contestant sees them."""
    command: str
    starter: dict[str, bytes] = field(default_factory=dict)
    shown: list[str] = field(default_factory=list)
    """The assertions that the request quotes."""

    @property
    def to_show(self) -> list[str]:
        """The files that a model with no tools is given: those that it is to write, and any tests of them."""
        return [path for path in self.starter if path in self.solution or path in self.hidden]

    @property
    def shown_script(self) -> str:
        return "\n".join([f"from {Path(self.solution[0]).stem} import *", *self.shown, ""])

    @property
    def as_shown(self) -> "Exercise":
        """The same, scored only on the assertions that a contestant sees."""
        return replace(self, hidden={"shown_check.py": self.shown_script.encode()}, command="python shown_check.py")


def lay(files: dict[str, bytes], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
