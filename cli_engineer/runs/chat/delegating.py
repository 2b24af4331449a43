"""Hands larger work from a chat to a run, with what the conversation has learnt."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.result import Result, Status
from cli_engineer.core.text import joined, listed
from cli_engineer.errors import UsageError
from cli_engineer.events import ConversationOpened, RequestExtended, ToolCompleted, ToolStarted
from cli_engineer.runs import driver
from cli_engineer.runs.chat.memory import account_of
from cli_engineer.runs.chat.state import ChatState
from cli_engineer.runs.folder import RunFolder
from cli_engineer.runs.views.overview import Overview, RunState
from cli_engineer.runs.views.spending import total_usage
from cli_engineer.stages.interpreter import Interpreter
from cli_engineer.workspace.roots import is_no_place_for_a_project, looks_like_a_project

_LONGEST_OUTPUT = 3000
_MOST_READS = 12
_CAN_BE_RESUMED = (Status.INTERRUPTED, Status.FAILED, Status.NOT_READY, RunState.UNFINISHED)


@dataclass(frozen=True)
class Delegate:
    """Starts or resumes a run, which shares the chat's models, tools and steering, and says how it went."""

    chat: ChatState
    message: str
    events: Sequence[BaseEvent]
    """What has happened since the user's message."""

    def start(self, request: str, new_project: bool | None) -> str:
        """With None, nobody has said whether it is a new project."""
        chat = self.chat
        workspace = None if new_project else chat.followed_workspace()
        is_about_this_folder = new_project is False and looks_like_a_project(chat.project)
        if workspace is None and is_about_this_folder and not is_no_place_for_a_project(chat.project):
            workspace = chat.project

        answered = {event.span for event in self.events if isinstance(event, ToolCompleted)}
        so_far = [event for event in self.events if not isinstance(event, ToolStarted) or event.span in answered]
        history = "\n\n".join([*chat.memory.entries, account_of(self.message, so_far, _LONGEST_OUTPUT)])
        task = Interpreter().interpret(request, workspace=workspace, new=bool(new_project), history=history)
        if task.workspace == chat.project:
            task = task.but(reads=self._reads())
        configuration = _within_the_chat(chat.configuration)
        result = driver.start(task, configuration, chat.hooks, models=chat.pool, prepare=self._follow)
        return self._account_for(result)

    def resume(self, addition: str) -> str:
        chat = self.chat
        run = next((run for run in reversed(chat.runs()) if not run.start.is_an_edit), None)
        if run is None or Overview.of(run).status not in _CAN_BE_RESUMED:
            raise UsageError("There is no run that has stopped. Start one.")
        configuration = driver.configuration_of(run, chat.configuration.flags)
        configuration = _within_the_chat(replace(configuration, credentials=chat.configuration.credentials))
        self._follow(run)
        began = time.time()
        return self._account_for(driver.resume(run, configuration, chat.hooks, chat.pool, addition.strip()), began)

    def _follow(self, run: RunFolder) -> None:
        self.chat.memory.follow(run.name)
        self.chat.store = self.chat.store.at(run.objects)

    def _reads(self) -> list[str]:
        """What the model has been shown of the files, the latest first."""
        cleared_at = self.chat.memory.cleared_at
        shown = [event for event in self.chat.bus.history if isinstance(event, ConversationOpened | ToolCompleted)]
        file_reads = [file_read for event in reversed(shown) if event.time > cleared_at for file_read in event.sights]
        return list(dict.fromkeys(file_read.as_a_step_names_it for file_read in file_reads if file_read.last))[
            :_MOST_READS
        ]

    def _account_for(self, result: Result, began: float = 0) -> str:
        """Only what has happened since the run `began` in this chat is new."""
        steering = self.chat.hooks.steering
        run = RunFolder(result.run_dir)
        self.chat.spent_on_runs += total_usage(call for call in run.calls() if call.time > began)
        for message in result.unheard:
            steering.say(message)

        summary = result.summary
        if result.status is Status.INTERRUPTED:
            steering.interrupted.set()  # which ends the turn, once this account is on record
            summary = "The user stopped the run. It can be resumed."
        added = [event.text for event in run.events_of(RequestExtended) if event.time > began]
        heard = [f"The user told the run: {text}" for text in added if text not in result.unheard]
        return joined([*heard, summary, f"Files, in {result.workspace}: {listed(result.files, 30) or 'none'}"])


def _within_the_chat(configuration: Configuration) -> Configuration:
    """The chat has started the MCP servers already, and has given the warnings."""
    return replace(configuration.with_settings(mcp={}), warnings=())
