"""What one command may touch, in terms that every back end understands."""

from dataclasses import dataclass
from pathlib import Path

FULL_PROTECTION = (
    "writes only in the workspace; .git and run folders read-only; no outside network; credential files hidden"
)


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

    @property
    def permissions(self) -> tuple[object, ...]:
        """What an approval, or a secret file that the command names, can change."""
        return self.network, self.writable, self.hidden

    @property
    def all_writable(self) -> list[Path]:
        existing = [path for path in self.writable if path.exists()]
        return [self.temp, *existing, self.workspace]
