"""What a line that is typed into a chat does: a slash command, the user's own `!command`, or a message."""

import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from cli_engineer.artifacts.diffs import readable_diff
from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.records.files import Change
from cli_engineer.core.records.messages import Effort, Role
from cli_engineer.core.text import clip, listed
from cli_engineer.errors import UsageError
from cli_engineer.frontends.messages import about_a_proof, about_an_undo
from cli_engineer.frontends.verifying import assess
from cli_engineer.models.endpoints import choose_endpoint
from cli_engineer.proof.bases import Found
from cli_engineer.proof.change import ChangeSet
from cli_engineer.proof.intent import Intent
from cli_engineer.runs.chat.chat import Chat, as_a_model_may_see_it, run_for_the_user
from cli_engineer.runs.chat.edit import latest_to_undo, uncommitted_changes
from cli_engineer.runs.chat.prompt import check_mentions
from cli_engineer.runs.undo import undo
from cli_engineer.workspace.copies import temporary_folder
from cli_engineer.workspace.files import Workspace

_SLASH_COMMAND = re.compile(r"/([A-Za-z?][\w-]*)?(?:\s+(.*))?", re.DOTALL)  # `/etc/hosts is wrong` is a message
_IN_OTHER_AGENTS = {"clear": "new", "reset": "new", "rewind": "undo", "usage": "cost"}
_LONGEST_REMEMBERED = 6000
_EFFORTS_BY_ROLE = ("planner_effort", "executor_effort", "reviewer_effort")


@dataclass(frozen=True)
class Output:
    """What a command has to show. A message has none, as its answer comes in events."""

    text: str = ""
    language: Literal["", "diff", "console"] = ""
    """What it is written in, if not in sentences."""


@dataclass(frozen=True)
class SlashCommand:
    """A command, as help and completion describe it."""

    run: Callable[[Chat, str], Output]
    purpose: str
    argument: str = ""


def is_a_message(line: str) -> bool:
    return not line.startswith("!") and not _SLASH_COMMAND.fullmatch(line)


def respond(chat: Chat, line: str) -> Output:
    """Whatever goes wrong is an EngineerError, after which the chat can go on."""
    try:
        if command := _SLASH_COMMAND.fullmatch(line):
            return _run_a_slash_command(chat, command[1] or "help", command[2] or "")
        if line.startswith("!"):
            return _run_in_the_shell(chat, line[1:].strip())
        if "@" in line:
            check_mentions(line, chat.state.workspace())
        chat.say(line)
    except OSError as error:
        raise UsageError(f"{error}. Check that the path exists and is yours.") from error
    return Output()


def _run_a_slash_command(chat: Chat, name: str, argument: str) -> Output:
    command = COMMANDS.get(name.lower())
    if command is None:
        similar = difflib.get_close_matches(_IN_OTHER_AGENTS.get(name, name.lower()), COMMANDS, n=1)
        hint = f"Did you mean /{similar[0]}?" if similar else "/help lists them."
        raise UsageError(f"There is no command /{name}. {hint}")
    if argument and not command.argument:
        raise UsageError(f"/{name} takes nothing after it, so it was not carried out.")
    return command.run(chat, argument)


def _run_in_the_shell(chat: Chat, command: str) -> Output:
    if not command:
        raise UsageError("Put a command after the !, as in !git status.")
    workspace = chat.state.workspace()
    with chat.turn() as span:
        output = run_for_the_user(span, command, workspace)
    shown = clip(as_a_model_may_see_it(output, workspace), _LONGEST_REMEMBERED)
    chat.memory.add(f"The user ran `{command}`:\n{shown or '(no output)'}")
    return Output(output, "console")


def _help(chat: Chat, argument: str) -> Output:
    rows = {f"/{name} {command.argument}": command.purpose for name, command in COMMANDS.items()}
    rows |= {"@path": "Show the model a file.", "!command": "Run it in your own shell. The model sees the output."}
    width = max(map(len, rows))
    return Output("\n".join(f"{words:<{width}}  {purpose}" for words, purpose in rows.items()))


def _verify(chat: Chat, argument: str) -> Output:
    def find_change(workspace: Workspace, store: VersionStore) -> Found:
        return Found(ChangeSet(_changes(chat, workspace, store), workspace, store), "what the chat found")

    def show(event: object) -> None:
        for subscriber in state.hooks.subscribers:
            subscriber(event)

    state = chat.state
    is_a_refactoring = _is_given("refactor", argument)
    legacy = state.legacy(state.project)
    known = Intent(start=legacy.start, scenarios=legacy.scenarios, old_scenarios=legacy.scenarios)
    with chat.turn():
        assessment = assess(
            state.project,
            find_change,
            is_a_refactoring,
            state.configuration,
            show,
            chat.steering.interrupted,
            state.hooks.approver,
            known,
        )
    text = about_a_proof(assessment.proof).strip()
    chat.memory.add(f"The user ran /verify on all that you have changed:\n{clip(text, _LONGEST_REMEMBERED)}")
    return Output(text)


def _diff(chat: Chat, argument: str) -> Output:
    workspace = chat.state.workspace()
    with temporary_folder() as temp:
        store = VersionStore(workspace, temp / "objects")
        diffs = [readable_diff(change, store) for change in _changes(chat, workspace, store)]
    return Output("\n".join(diffs), "diff")


def _changes(chat: Chat, workspace: Workspace, store: VersionStore) -> list[Change]:
    if changes := uncommitted_changes(chat.state.runs(), workspace, store):
        return changes
    raise UsageError("This chat has no change that is not undone or committed. `cli-engineer verify` judges any other.")


def _undo(chat: Chat, argument: str) -> Output:
    is_forced = _is_given("--force", argument)
    run = chat.partly_undone if is_forced and chat.partly_undone else latest_to_undo(chat.state.runs())
    if run is None:
        return Output("There is nothing left to undo.")
    undone = undo(run, is_forced)
    chat.partly_undone = run if undone.left_alone else None
    goal = run.start.task.goal
    chat.memory.add(f'The user undid the work on "{goal}", so these are as they were: {listed(undone.put_back, 30)}.')
    return Output(f'Undid "{goal}"\n{about_an_undo(undone, run)}')


def _model(chat: Chat, name: str) -> Output:
    """A bare name is looked for as a second model's would be. `base_url` stays only with its own provider."""
    state = chat.state
    if len(name.split()) > 1:
        raise UsageError("A model's name has no spaces, as in /model openai:gpt-5.")
    if name:
        wanted = choose_endpoint(name, state.settings, state.configuration.credentials)
        is_the_same_provider = wanted.provider == state.pool.endpoints[Role.EXECUTOR].provider
        base_url = state.settings.base_url if is_the_same_provider else None
        chat.change_settings(model=f"{wanted.provider.name}:{wanted.model}", base_url=base_url)
    main = state.pool.endpoints[Role.EXECUTOR]
    others = [f"The {role}'s is {other}." for role, other in state.pool.endpoints.items() if other != main]
    return Output("\n".join([f"The model is {main}.", *others]))


def _effort(chat: Chat, level: str) -> Output:
    levels = f"The levels are {listed(list(Effort))}."
    if level.lower() in list(Effort):
        chat.change_settings(effort=Effort(level.lower()), **dict.fromkeys(_EFFORTS_BY_ROLE))
    elif level:
        raise UsageError(f"There is no such effort. {levels}")
    effort = chat.state.settings.effort_for(Role.EXECUTOR) or "the default"
    return Output(f"The effort is {effort}. {levels}")


def _compact(chat: Chat, argument: str) -> Output:
    if not chat.memory.entries:
        return Output("There is nothing to compact yet.")
    with chat.turn() as span:
        chat.memory.compress(span, chat.open_models(span))
    return Output(f"The conversation goes on from this:\n{chat.memory.entries[0]}")


def _cost(chat: Chat, argument: str) -> Output:
    return Output(str(chat.usage))


def _new(chat: Chat, argument: str) -> Output:
    chat.memory.clear()
    return Output("Starting afresh.")


def _is_given(word: str, argument: str) -> bool:
    if argument and argument.lstrip("-") != word.lstrip("-"):
        raise UsageError(f"The only word that can follow that command is {word}.")
    return bool(argument)


COMMANDS = {
    "verify": SlashCommand(_verify, "Prove what the chat has changed.", "[refactor]"),
    "diff": SlashCommand(_diff, "Show what the chat has changed."),
    "undo": SlashCommand(_undo, "Take back one more edit or run.", "[--force]"),
    "model": SlashCommand(_model, "Show or change the model.", "[NAME]"),
    "effort": SlashCommand(_effort, "Show or change how hard it thinks.", "[LEVEL]"),
    "compact": SlashCommand(_compact, "Replace the conversation with a summary."),
    "cost": SlashCommand(_cost, "Show what has been spent since the chat was opened."),
    "new": SlashCommand(_new, "Forget the conversation."),
    "help": SlashCommand(_help, "List these."),
}
