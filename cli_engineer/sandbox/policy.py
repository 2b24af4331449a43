"""What one command may touch, in terms that every back end understands."""

from dataclasses import dataclass
from pathlib import Path

FULL_PROTECTION = (
    "writes only in the workspace; .git and run folders read-only; no outside network; credential files hidden"
)


@dataclass(frozen=True)
class StandIn:
    """Puts a copy at its project's own path, so that whatever knows that path leads to the copy.

    The copy links to what was not worth copying. Those links would then lead back to themselves, so they go through
    `alias`. Outside the sandbox that is a link to `original`, and inside it `original` is mounted there.
    """

    project: Path
    original: Path
    """The project, or the repository around it."""
    alias: Path
    """It is alone in its folder."""


@dataclass(frozen=True)
class Policy:
    """A command may write `workspace`, `temp` and `writable`. The rest of the machine it can only read."""

    workspace: Path
    temp: Path
    writable: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    """Folders that must stay in sight even if they lie in /tmp, which some back ends replace."""
    pinned: tuple[Path, ...] = ()
    """Folders inside the workspace that can be written in, but not moved or removed."""
    protected: tuple[Path, ...] = ()
    """Read-only, though inside the workspace."""
    out_of_sight: tuple[Path, ...] = ()
    """Protected folders that also look empty, where the back end can do that. A formatter would trip over them."""
    hidden: tuple[Path, ...] = ()
    """Not even readable."""
    network: bool = False
    stand_in: StandIn | None = None
    """If the workspace is a copy, and the back end `can_mount`."""
    is_sealed: bool = False
    """Whether it may write nothing but `temp`. Only for a back end that `can_seal`."""

    @property
    def permissions(self) -> tuple[object, ...]:
        """What an approval, or a secret file that the command names, can change."""
        return self.network, self.writable, self.hidden

    def ways_to(self, path: Path) -> list[Path]:
        """Each path at which a command would find this file or folder."""
        if self.stand_in is None:
            return [path]
        ways = [] if path.is_relative_to(self.stand_in.project) else [path]
        for source, target in ((self.stand_in.original, self.stand_in.alias), (self.workspace, self.stand_in.project)):
            if path.is_relative_to(source):
                ways.append(target / path.relative_to(source))
        return ways

    @property
    def all_writable(self) -> list[Path]:
        existing = [path for path in self.writable if path.exists()]
        return [self.temp] if self.is_sealed else [self.temp, *existing, self.workspace]
