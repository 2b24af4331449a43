"""The commands that drive a run: `run` and its kinds, `plan`, `resume` and `replay`."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from cli_engineer.config.sources import Configuration
from cli_engineer.core.documents import decode_document
from cli_engineer.core.records.messages import Image
from cli_engineer.core.records.plan import Plan
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.records.task import Kind, Task
from cli_engineer.errors import Refusal, UsageError
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.commands.account import configuration_with_a_model
from cli_engineer.frontends.cli.options import Publishing, StartOptions, WorkOptions
from cli_engineer.frontends.cli.ui.formatting import plan_text, publish
from cli_engineer.frontends.cli.ui.progress import exit_with, terminal_hooks
from cli_engineer.proof.bases import base_to_audit
from cli_engineer.runs import driver
from cli_engineer.runs.active_run import Hooks
from cli_engineer.runs.delivery.branching import following_up, on_a_new_branch
from cli_engineer.runs.delivery.export import history_after, home_of, legacy_of
from cli_engineer.runs.driver import Consultant
from cli_engineer.runs.store.folder import RunFolder
from cli_engineer.runs.store.planfile import read_plan
from cli_engineer.stages.interpreter import LONGEST_REQUEST, Interpreter, with_specifications
from cli_engineer.workspace.roots import project_root

_MOST_BYTES_READ = 4 * (LONGEST_REQUEST + 2)  # enough to tell that a request is too long, in any encoding
_IF_THERE_IS_ONLY_A_SPECIFICATION = "Build what the specification describes."


@dataclass(frozen=True)
class Start(StartOptions):
    """All that the command line says about a new run, beside its settings."""

    base: str | None = None
    publishing: Publishing = field(default_factory=Publishing)

    def __post_init__(self) -> None:
        if self.new and self._needs_a_repository:
            raise UsageError("--new contradicts --branch and --base, which are for a project that exists.")
        if self.base is None and self.publishing != Publishing():
            raise UsageError("--format and --sarif are for the findings on one change. Add --base REF.")

    @property
    def _needs_a_repository(self) -> bool:
        return self.branch is not None or self.base is not None

    @property
    def named_workspace(self) -> Path | None:
        if self.workspace is None and self._needs_a_repository:
            return project_root(Path.cwd())
        return self.workspace

    def request(self, given: str | None) -> str:
        """The words on the command line or on standard input, followed by the specifications."""
        if given == "-":
            given = decode_document(sys.stdin.buffer.read(_MOST_BYTES_READ), "standard input").strip()
        if self.specifications:
            return with_specifications(given or _IF_THERE_IS_ONLY_A_SPECIFICATION, self.specifications)
        return given or ""


def run(
    options: WorkOptions, request: str | None, start: Start, kind_name: str | None = None, only_plan: bool = False
) -> None:
    hints: list[str] = []

    def wants_it_in_place(project: Path) -> bool:
        if terminal.is_interactive() and not consultant.cancelled.is_set():
            return terminal.agrees(f"Change the project in {project} in place, rather than build a new one?")
        hints.append(f"This became a new project. To change {project} in place, add: -w {project}")
        return False

    start.publishing.check_against(options)
    kind = Kind(kind_name) if kind_name else None
    images = _read_images(start.images)
    configuration = configuration_with_a_model(options)
    with ExitStack() as cleanup:
        consultant = Consultant(configuration, cleanup)
        interpreter = Interpreter(in_doubt=wants_it_in_place, consult=consultant.place)
        task = interpreter.interpret(start.request(request), kind=kind, workspace=start.named_workspace, new=start.new)
        needs_a_project = kind not in (None, Kind.CREATE)
        if needs_a_project and not task.workspace and not start.new:
            advice = "Change to its folder, or name it with --workspace."
            raise UsageError(f"There is no project here for `{kind}`. {advice}")

        task = on_a_new_branch(task, start.branch).but(images=images)
        if start.base is not None and task.workspace:
            task = task.but(base=base_to_audit(start.base, task.workspace))

        configuration = replace(configuration, warnings=(*configuration.warnings, *hints))
        with terminal_hooks(options, configuration.settings, start.confirm, start.publishing.format) as hooks:
            if consultant.cancelled.is_set():
                hooks.steering.cancel()
            result = driver.start(
                task,
                configuration,
                hooks,
                only_plan=only_plan,
                models=consultant.pool,
                earlier_events=consultant.events,
            )
    if result.status is Status.PLANNED and not options.prints_json:
        terminal.say("\n" + plan_text(read_plan(RunFolder(result.run_dir).plan_file)))
    # A failed audit publishes nothing, since empty output would look like no findings.
    if result.assessment and result.assessment.findings is not None:
        publish(result.assessment, result.workspace, start.publishing)
    exit_with(result, options, configuration.settings, start.publishing.format)


def run_plan(options: WorkOptions, path: Path, request: str | None, start: Start) -> None:
    """What the command line gives overrides what the file holds."""
    file = read_plan(path)
    workspace = start.workspace
    new = start.new
    if isinstance(file.task, Task):
        if workspace is None and not new:
            workspace = file.task.workspace
        task = Interpreter().interpret(
            start.request(request or file.task.description),
            kind=file.task.kind if file.task.kind_is_fixed else None,
            workspace=workspace,
            new=new or workspace is None,
            history=file.task.history,
        )
        task = task.but(
            images=file.task.images, base=file.task.base, scenarios=file.task.scenarios, start=file.task.start
        )
    else:
        descriptions = "\n".join(step.description for step in file.steps)
        request = start.request(request or file.task or descriptions)
        task = Interpreter().interpret(request, workspace=start.named_workspace, new=new)
    _start(options, on_a_new_branch(task, start.branch), start, plan=file.plan)


def follow_up(options: WorkOptions, run_name: str | None, request: str | None, start: Start) -> None:
    earlier = options.find_run(run_name)
    task = Interpreter().interpret(start.request(request), workspace=home_of(earlier), history=history_after(earlier))
    task = legacy_of(earlier, task.workspace).handed_to(task)
    _start(options, following_up(earlier, task, start.branch), start)


def resume(options: WorkOptions, run_name: str | None) -> None:
    _drive_again(options, run_name, driver.resume)


def replay_run(options: WorkOptions, run_name: str | None) -> None:
    from cli_engineer.runs.replay import replay

    _drive_again(options, run_name, replay)


def _start(options: WorkOptions, task: Task, start: Start, plan: Plan | None = None) -> None:
    task = task.but(images=_read_images(start.images) or task.images)
    configuration = configuration_with_a_model(options)
    with terminal_hooks(options, configuration.settings, start.confirm) as hooks:
        result = driver.start(task, configuration, hooks, plans={1: plan} if plan else None)
    exit_with(result, options, configuration.settings)


def _read_images(paths: Sequence[Path] | None) -> list[Image]:
    try:
        return [Image.of(path.name, path.expanduser().read_bytes()) for path in paths or ()]
    except Refusal as refusal:
        raise UsageError(str(refusal)) from None


def _drive_again(
    options: WorkOptions, run_name: str | None, drive: Callable[[RunFolder, Configuration, Hooks], Result]
) -> None:
    folder = options.find_run(run_name)
    configuration = driver.configuration_of(folder, options.flags, options.config)
    with terminal_hooks(options, configuration.settings) as hooks:
        result = drive(folder, configuration, hooks)
    exit_with(result, options, configuration.settings)
