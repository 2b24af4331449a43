"""manifest.json: the files that a run has changed, as they are now."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import PurePosixPath

from cli_engineer.core.records.base import Record
from cli_engineer.events import FORMAT_VERSION, ArtifactEvent
from cli_engineer.toolchains.registry import gather

_TYPES_BY_SUFFIX = {
    "": "text",
    ".txt": "text",
    ".md": "markdown",
    ".sh": "shell",
    ".yml": "yaml",
    **{language.suffixes[0]: language.name for language in gather(lambda t: t.languages)},
}


class Artifact(Record):
    """A file that the run made or changed. `step` and `iteration` are those of the latest write."""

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
    """The whole of manifest.json."""

    version: int = FORMAT_VERSION
    artifacts: tuple[Artifact, ...] = ()
    deleted: tuple[str, ...] = ()

    @classmethod
    def of(cls, histories: Mapping[str, Sequence[ArtifactEvent]]) -> "ArtifactManifest":
        """`histories` holds each changed file's events, oldest first."""
        artifacts = []
        deleted = []
        for path in sorted(histories):
            first = histories[path][0]
            last = histories[path][-1]
            if last.after is None:
                deleted.append(path)
                continue
            artifact = Artifact(
                path=path,
                sha256=last.after.sha256,
                type="link" if last.after.is_link else _type_of(path),
                size=last.after.size,
                step=last.step,
                iteration=last.iteration,
                is_new=first.before is None,
                created_at=datetime.fromtimestamp(first.time, UTC),
                updated_at=datetime.fromtimestamp(last.time, UTC),
            )
            artifacts.append(artifact)
        return cls(artifacts=tuple(artifacts), deleted=tuple(deleted))


def _type_of(path: str) -> str:
    suffix = PurePosixPath(path).suffix.lower()
    return _TYPES_BY_SUFFIX.get(suffix, suffix.lstrip("."))
