"""What the parts of an open chat share, and what it remembers, which its journal keeps over a restart."""

from collections.abc import Sequence
from pathlib import Path

from cli_engineer.agent.context import prompt_budget, summarise
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.config.settings import Settings
from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import BaseEvent, EventBus, Span, Subscriber
from cli_engineer.core.records.messages import Role, Usage
from cli_engineer.core.text import Share, clip, listed, size
from cli_engineer.events import ChatEdited, ChatRemembered, RequestExtended, ToolCompleted, ToolStarted
from cli_engineer.models.gateway import Models
from cli_engineer.models.pool import ModelPool
from cli_engineer.runs.active_run import Hooks
from cli_engineer.runs.delivery.export import Legacy, home_of, legacy_of
from cli_engineer.runs.store.folder import RunFolder, require_trust
from cli_engineer.runs.views.narration import describe_call
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.roots import project_root
from cli_engineer.workspace.secret_files import guarded_workspace

_MEMORY = Share(1, 2)  # of a prompt
_SUMMARY = Share(1, 3, at_most=8000)  # of the memory
_ENTRIES_NEVER_SUMMARISED = 2
_LONGEST_CALL = 400
_LONGEST_OUTPUT = 600


class ChatState:
    """A chat's settings, models, events and memory, and the project and the runs that it is about."""

    def __init__(
        self,
        configuration: Configuration,
        hooks: Hooks,
        pool: ModelPool,
        folder: RunFolder,
        named_workspace: Path | None,
    ) -> None:
        self.configuration = configuration
        self.hooks = hooks
        self.pool = pool
        self.named_workspace = named_workspace
        self.spent_on_runs = Usage()

        here = guarded_workspace(named_workspace or Path.cwd(), configuration.credentials)
        self.store = VersionStore(here, folder.objects)
        """Holds the versions of the files that the latest edit or run has changed."""
        self._record = folder.recorder()
        self._copy: Subscriber | None = None
        self.bus = EventBus(self._journal, folder.events(ChatRemembered), here.secrets, hooks.steering.interrupted)
        for subscriber in hooks.subscribers:
            self.bus.subscribe(subscriber)
        self.memory = ChatMemory(self.bus)

    @property
    def settings(self) -> Settings:
        return self.configuration.settings

    @property
    def project(self) -> Path:
        return self.followed_workspace() or project_root(Path.cwd())

    def workspace(self) -> Workspace:
        workspace = guarded_workspace(self.project, self.configuration.credentials)
        workspace.readable = self.settings.readable_paths
        return workspace

    def runs(self) -> list[RunFolder]:
        """The chat's runs and edits that have not been pruned, oldest first."""
        folders = [RunFolder(self.settings.artifacts / name) for name in self.memory.run_names]
        return [folder for folder in folders if folder.is_certainly_ours]

    def followed_workspace(self) -> Path | None:
        """The workspace that was named, or else the one of the latest run."""
        runs = self.runs()
        if self.named_workspace or not runs:
            return self.named_workspace
        require_trust(runs[-1], only="workspace")
        return home_of(runs[-1])

    def legacy(self, project: Path | None) -> Legacy:
        """What the latest run or edit has left, if it was in this project."""
        runs = self.runs()
        return legacy_of(runs[-1], project) if runs and home_of(runs[-1]) == project else Legacy()

    def copy_events_to(self, journal: Subscriber | None, since: int | None = None) -> None:
        """Write them to a second journal too, beginning at this place in the history. None ends that."""
        self._copy = journal
        if journal and since is not None:
            for event in self.bus.history[since:]:
                journal(event)

    def _journal(self, event: BaseEvent) -> None:
        self._record(event)
        if self._copy:
            self._copy(event)


class ChatMemory:
    """A list of texts, most of them one exchange each, and the runs that the chat has been about.

    While the chat is open, the model's own conversation is carried on as well. A new one starts from these texts.
    """

    def __init__(self, bus: EventBus) -> None:
        self._bus = bus
        remembered = bus.all(ChatRemembered)
        self._run_name = remembered[-1].run if remembered else None
        self.news: list[str] = []
        """The entries that the model's conversation does not hold yet."""
        self.conversation_number = 1
        """Goes up whenever that conversation has to start afresh."""

    @property
    def entries(self) -> list[str]:
        entries: list[str] = []
        for event in self._bus.all(ChatRemembered):
            if event.replaces_all:
                entries.clear()
            if event.text:
                entries.append(event.text)
        return entries

    @property
    def cleared_at(self) -> float:
        clearings = [event for event in self._bus.all(ChatRemembered) if event.replaces_all and not event.text]
        return clearings[-1].time if clearings else 0

    @property
    def since_it_was_cleared(self) -> list[ChatRemembered]:
        cleared_at = self.cleared_at
        return [event for event in self._bus.all(ChatRemembered) if event.time > cleared_at]

    @property
    def run_names(self) -> list[str]:
        """In the order in which the chat last turned to each."""
        latest_first = dict.fromkeys(event.run for event in reversed(self.since_it_was_cleared) if event.run)
        return list(reversed(latest_first))

    @property
    def last_changed(self) -> float:
        return max((event.time for event in self._bus.all(ChatRemembered)), default=0)

    def follow(self, run_name: str) -> None:
        """Recorded at once, so that the run can be undone from the chat even after a kill."""
        self._run_name = run_name
        self._record(ChatRemembered(text=""))

    def add(self, text: str) -> None:
        """Something that happened outside the model's conversation."""
        self.news.append(self._record(ChatRemembered(text=text)).text)

    def add_exchange(self, message: str, events: Sequence[BaseEvent], answer: str, was_heard: bool) -> None:
        text = f"{account_of(message, events)}\nYou: {answer}"
        recorded = self._record(ChatRemembered(text=text, message=message, answer=answer))
        if not was_heard:
            self.news.append(recorded.text)

    def start_a_new_conversation(self) -> None:
        self.conversation_number += 1

    def clear(self) -> None:
        self._run_name = None
        self._replace_all("")

    def compress_if_long(self, span: Span, models: Models) -> None:
        entries = self.entries
        if len(entries) > _ENTRIES_NEVER_SUMMARISED and sum(map(size, entries)) > _budget(models):
            self.compress(span, models, spared=_ENTRIES_NEVER_SUMMARISED)

    def compress(self, span: Span, models: Models, spared: int = 0) -> None:
        """Replace all but the latest `spared` entries with a summary."""
        entries = self.entries
        older = entries[: len(entries) - spared]
        summary = summarise(span.child("summary"), models, "A chat with a user.", older, _SUMMARY.of(_budget(models)))
        self._replace_all("\n\n".join([f"Summary of earlier turns: {summary}", *entries[len(older) :]]))

    def _replace_all(self, text: str) -> None:
        self._record(ChatRemembered(text=text, replaces_all=True))
        self.start_a_new_conversation()

    def _record(self, event: ChatRemembered) -> ChatRemembered:
        return self._bus.span("chat").emit(event.but(run=self._run_name))


def account_of(message: str, events: Sequence[BaseEvent], longest_output: int = _LONGEST_OUTPUT) -> str:
    """The user's message, and what the events say was done about it."""
    outputs = {event.span: event.output for event in events if isinstance(event, ToolCompleted)}
    lines = [f"User: {message}"]
    for event in events:
        match event:
            case ToolStarted():
                output = clip(outputs.get(event.span, "cut off"), longest_output)
                lines.append(f"[{describe_call(event.call, _LONGEST_CALL)} -> {output}]")
            case RequestExtended():
                lines.append(f"User: {event.text}")
            case ChatEdited() if event.result.files:
                lines.append(f"[You changed {listed(event.result.files, 30)}]")
    return "\n".join(lines)


def _budget(models: Models) -> int:
    return _MEMORY.of(prompt_budget(models.profile(Role.EXECUTOR).window))
