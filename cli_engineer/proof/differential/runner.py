"""Records the calls that the tests make, and makes calls on any version of the code.

A language's program is given a file of JSON with the `calls` to make and the path for its `answers`. It adds a line of
JSON there for each call in turn, with the fields of an `Answer`. Made-up calls can do harm, so they are sealed in where
the sandbox can do that: they have no network, and can write nothing but a folder that is made for them.
"""

import json
import shlex
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from itertools import groupby
from pathlib import Path
from typing import Any

from cli_engineer.core.records.base import Json
from cli_engineer.core.records.checks import Check
from cli_engineer.core.records.files import FileStates
from cli_engineer.errors import Refusal
from cli_engineer.proof.checks.executor import CheckExecutor
from cli_engineer.proof.checks.runner import Focus
from cli_engineer.proof.differential.calls import Call
from cli_engineer.proof.differential.functions import Definition
from cli_engineer.proof.source import SourceFile
from cli_engineer.workspace.commands.environment import Place

_SECONDS = 60
_MOST_RESTARTS = 3


@dataclass(frozen=True)
class Answer:
    """What came of one call."""

    text: str = ""
    """Its result, or the type of its exception."""
    error: str = ""
    """For an exception: `raised` on purpose, a `type` that does not fit, or any other `accident`."""
    printed: str = ""
    leaves: str = ""
    """Its receiver and its arguments afterwards, if it has changed them."""
    failure: str = ""
    """Why there is no answer, in words that can follow the function's name."""
    marks: tuple[int, ...] = ()

    @property
    def is_given_up(self) -> bool:
        """Whether the call was not made, because earlier ones of its function have hung or crashed."""
        return self.failure in ("was given up", "could not be run")

    @property
    def behaviour(self) -> tuple[str, ...]:
        return self.text, self.printed, self.leaves, self.failure

    def __str__(self) -> str:
        effects = [f"prints {self.printed!r}" * bool(self.printed), f"leaves {self.leaves}" * bool(self.leaves)]
        return ", and ".join(filter(None, [self.failure or self.text, *effects]))


class CallRunner:
    """Works in the scratch copy."""

    def __init__(self, executor: CheckExecutor) -> None:
        self._executor = executor
        self._shell = executor.runner.shell
        self._runs = 0

    def recorded(self, checks: Sequence[Check], watched: dict[SourceFile, list[Definition]]) -> list[Json]:
        """The calls of these functions while these checks run, in the format of `calls.py`."""
        executor = self._executor
        with tempfile.TemporaryDirectory(dir=self._shell.temp, ignore_cleanup_errors=True) as folder:
            log = Path(folder, "calls.jsonl")
            texts = {source.path: _watching(source, found, str(log)) for source, found in watched.items()}
            files: FileStates = {path: executor.change.version_of(path, text) for path, text in texts.items()}
            with log.open("x+", errors="replace") as lines:
                for check in checks:
                    place = executor.fresh_place_holding(files)
                    executor.runner.run(executor.span, check, place, only_tests=True, focus=Focus())
                return _objects_in(sorted(set(lines)))

    def answers(self, files: FileStates, calls: Sequence[Call]) -> dict[Call, Answer]:
        """With these files in place of the changed project's. A call that is there twice must agree with itself."""
        if not calls:
            return {}
        place = self._executor.fresh_place_holding(files)
        answers: dict[Call, Answer] = {}
        by_language = sorted(calls, key=lambda call: call.function.calling.program)
        for _, group in groupby(by_language, lambda call: call.function.calling.program):
            answers |= self._to_the_last_call(place, list(group))
        return answers

    def _to_the_last_call(self, place: Place, calls: list[Call]) -> dict[Call, Answer]:
        """A call that ends the program costs only its own function."""
        answers: dict[Call, Answer] = {}
        unmade = dict.fromkeys(calls, Answer(failure="could not be run"))
        for _ in range(_MOST_RESTARTS):
            given = self._run(place, calls) if calls else []
            for call, answer in zip(calls, given, strict=False):
                if answers.setdefault(call, answer).behaviour != answer.behaviour:
                    answers[call] = Answer(failure="gives another answer each time")
            unanswered = calls[len(given) :]
            calls = [call for call in unanswered if call.function != unanswered[0].function]
        return unmade | answers

    def _run(self, place: Place, calls: list[Call]) -> list[Answer]:
        shell, span = self._shell, self._executor.span
        self._runs += 1
        with tempfile.TemporaryDirectory(dir=shell.temp, ignore_cleanup_errors=True) as folder:
            job, answers = Path(folder, "job.json"), Path(folder, "answers.jsonl")
            job.write_text(json.dumps({"answers": str(answers), "calls": list(map(_as_a_job_has_it, calls))}))
            own_variables = {"TMPDIR": folder, "PYTHONHASHSEED": str(self._runs)}
            command = shlex.join([*calls[0].function.calling.program, str(job)])
            with answers.open("x+", errors="replace") as lines, suppress(Refusal):  # a call may remove the file
                launch = shell.prepare(
                    span, command, place=place, adjust=lambda line, variables: (line, variables | own_variables)
                )
                shell.launch(span, shell.sealed(launch, Path(folder)), _SECONDS)
                return [self._answer_from(found) for found in _objects_in(list(lines))]
        return []

    def _answer_from(self, found: Json) -> Answer:
        texts = {field.name: str(found.get(field.name, "")) for field in fields(Answer) if field.name != "marks"}
        return Answer(**texts, marks=tuple(sorted(found.get("marks", ()))))

    def shown(self, text: object) -> str:
        """A call or an answer as it may be kept and shown."""
        return self._shell.without_secrets(str(text))


def _watching(source: SourceFile, definitions: list[Definition], log: str) -> str:
    assert source.instrumentation and source.instrumentation.calling
    calling = source.instrumentation.calling
    text = source.replacing(change for found in definitions for change in found.watched(calling, log))
    return f"{text}\n{calling.watch_file(log, source.path, [found.name for found in definitions])}\n"


def _as_a_job_has_it(call: Call) -> Json:
    function = call.function
    return {
        "path": function.path,
        "function": f"{function.path}:{function.name}",
        "callee": call.written_callee,
        "arguments": call.written_arguments,
    }


def _objects_in(lines: list[str]) -> list[Json]:
    """The last line may be cut short."""
    found: list[Any] = []
    for line in lines:
        with suppress(ValueError):
            found.append(json.loads(line))
    return [entry for entry in found if isinstance(entry, dict)]
