"""manifest.json: the files that a run has changed, as they are now."""

from datetime import UTC, datetime
from pathlib import PurePosixPath

from cli_engineer.core.records.base import Record
from cli_engineer.events import FORMAT_VERSION, ArtifactEvent

_TYPES = {
    "py": "python", "js": "javascript", "ts": "typescript", "rs": "rust", "md": "markdown", "txt": "text",
    "sh": "shell", "yml": "yaml", "rb": "ruby", "": "text",
}  # fmt: skip


class Artifact(Record):
    path: str
    sha256: str
    type: str
    size: int
    step: str
    iteration: int
    is_new: bool
    created_at: datetime
    updated_at: datetime


class ArtifactManifest(Record):
    version: int = FORMAT_VERSION
    artifacts: tuple[Artifact, ...] = ()
    deleted: tuple[str, ...] = ()

    @classmethod
    def of(cls, histories: dict[str, list[ArtifactEvent]]) -> "ArtifactManifest":
        artifacts, deleted = [], []
        for path, (first, last) in sorted((path, (events[0], events[-1])) for path, events in histories.items()):
            if last.after is None:
                deleted.append(path)
                continue
            suffix = PurePosixPath(path).suffix.lstrip(".").lower()
            artifacts.append(
                Artifact(
                    path=path,
                    sha256=last.after.sha256,
                    type="link" if last.after.is_link else _TYPES.get(suffix, suffix),
                    size=last.after.size,
                    step=last.step,
                    iteration=last.iteration,
                    is_new=first.before is None,
                    created_at=datetime.fromtimestamp(first.time, UTC),
                    updated_at=datetime.fromtimestamp(last.time, UTC),
                )
            )
        return cls(artifacts=tuple(artifacts), deleted=tuple(deleted))
