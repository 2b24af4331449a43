"""What there is to say about someone's change, line by line, as a pull request shows it."""

from enum import StrEnum

from cli_engineer.core.records.base import Record
from cli_engineer.core.records.proof import Proof
from cli_engineer.core.records.review import Severity


class Level(StrEnum):
    """How loudly a remark is made."""

    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


class Remark(Record):
    """Something to say at one line of a file."""

    level: Level
    rule: str
    """The kind of finding that it comes from."""
    message: str
    path: str
    line: int


class Reproduction(Record):
    """A command that is meant to fail because of a fault, and what came of it."""

    command: str
    last_message: str
    fails: bool
    """On the changed code."""
    reproduced: bool = False
    """Whether it also passes on the code as it was."""

    def __str__(self) -> str:
        if self.reproduced:
            return f"Reproduced: the command passes before the change, and fails after it ({self.last_message})."
        if self.fails:
            return f"The command fails ({self.last_message}), but it failed before the change too."
        return f"Not reproduced: the command does not show it ({self.last_message})."


class AuditFinding(Record):
    """One finding in the report of `review --base` or `security --base`."""

    severity: Severity
    path: str
    line: int
    text: str
    reproduction: Reproduction | None = None

    @property
    def remark(self) -> Remark:
        levels = {Severity.MINOR: Level.WARNING, Severity.INFO: Level.NOTE}
        message = self.text
        if self.reproduction:
            message += f"\n\n{self.reproduction}\n{self.reproduction.command}"
        level = levels.get(self.severity, Level.ERROR)
        return Remark(level=level, rule=f"audit/{self.severity}", message=message, path=self.path, line=self.line)


class Assessment(Record):
    """A change's proof, the lines that its findings belong on, and whatever a model's audit has found besides."""

    base: str
    """What the change was compared with."""
    proof: Proof
    remarks: tuple[Remark, ...] = ()
    findings: tuple[AuditFinding, ...] | None = None
    """None if no model has read the change."""

    @property
    def all_remarks(self) -> list[Remark]:
        """The gravest first, since a pull request shows only so many."""
        remarks = [*self.remarks, *(finding.remark for finding in self.findings or ())]
        return sorted(remarks, key=lambda remark: list(Level).index(remark.level))
