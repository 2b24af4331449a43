"""What a run changed in its working copy and cannot hand over, because git ignores it."""

from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.core.records.files import Origin
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.records.task import Task
from cli_engineer.core.text import listed
from cli_engineer.events import UnkeptFilesChanged
from cli_engineer.toolchains.registry import gather, is_source_code
from cli_engineer.workspace.names import on_disk

_BUILD_FOLDERS = frozenset(gather(lambda t: t.generated.build_folders))


def private_files(task: Task, artifacts: ArtifactManager) -> list[str]:
    """Those that the run has changed, and that came into the copy without being in its commit.

    On a branch they would be published, and a later checkout would delete them.
    """
    git = artifacts.workspace.git
    if task.start_commit is None or git is None:
        return []
    committed = git.paths_in(task.start_commit)
    older = [change.path for change in artifacts.log.changes if change.before and on_disk(change.path) not in committed]
    submodules = tuple(f"{path}/" for path in committed)  # no other entry can have files under it
    return [path for path in older if not on_disk(path).startswith(submodules)]


def doubt_about_what_stays_behind(task: Task, artifacts: ArtifactManager) -> Finding | None:
    """The checks saw these files, and whoever gets the result will not. A build's output they can make again."""
    by_steps = [event for event in artifacts.bus.all(UnkeptFilesChanged) if event.origin is Origin.STEP]
    unkept = {path for event in by_steps for path in (*event.lost, *event.made)} - artifacts.log.state.keys()
    code = [path for path in unkept if is_source_code(path) and _BUILD_FOLDERS.isdisjoint(path.split("/"))]
    still_there = [path for path in code if (artifacts.workspace.root / on_disk(path)).exists()]
    paths = sorted([*private_files(task, artifacts), *still_there])
    if not paths:
        return None
    message = (
        f"The checks ran with changes to {listed(paths)}, which git ignores, so that those stay behind in the copy."
    )
    return Finding(kind=About.UNSTEADY, weight=Weight.DOUBTS, message=message)
