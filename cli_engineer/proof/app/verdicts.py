"""Says what a start, or a command of the set-up, means."""

import re
from collections.abc import Iterator
from typing import assert_never

from cli_engineer.core.records.checks import CheckResult, Outcome
from cli_engineer.core.records.findings import About, Finding, Weight
from cli_engineer.core.text import counted, joined, listed, one_line
from cli_engineer.proof.app.observation import Course, Observation, Visit, is_a_failure
from cli_engineer.proof.app.starter import NO_BROWSER
from cli_engineer.proof.app.starting import Opening
from cli_engineer.proof.checks.runner import last_message, missing_program
from cli_engineer.proof.prepare.outcome import failure_in_words
from cli_engineer.toolchains.registry import any_of, installs_packages

HOW_TO_GET_A_BROWSER = (
    "Install Chromium, and the `browser` extra: `pip install '.[browser]'` in the cli-engineer clone."
)

_REGISTRY_IS_UNREACHABLE = re.compile(any_of(lambda t: t.packages.unreachable))
_EXCEPTION = r"\S*(?:Error|Exception)\b|(?:\w+\.)+[A-Z]\w+: "
_ERRORS_BEST_FIRST = (
    re.compile(rf"^(?:E +)?((?:{_EXCEPTION}|panic:|thread .* panicked.*\n|\S+ error TS).*)", re.MULTILINE),
    re.compile(r"^((?:ERROR|error)\b.*)", re.MULTILINE),
)
_LONGEST_QUOTE = 250
_MOST_NAMED = 3


def on_setup(result: CheckResult) -> Finding:
    """For a command that installs, builds or tests, and has not passed."""
    return _on_a_failure(result).but(check=str(result.check))


def _on_a_failure(result: CheckResult) -> Finding:
    name = f"`{result.check}`"
    if result.outcome is Outcome.NOT_ALLOWED:
        return untried(f"{name} was not run, so the project was not tried. {_flag_in(result.output)} lets it run.")
    if missing_program(result.output) == result.check.command.split()[0]:
        return untried(f"{name} did not run, so the project was not tried: {last_message(result.output)}.")
    if result.refused_hosts:
        return untried(failure_in_words(result))
    if installs_packages(result.check.command) and _REGISTRY_IS_UNREACHABLE.search(result.output):
        return untried(f"{name} could not reach its registry, so the project was not tried. Check the connection.")
    if result.outcome is Outcome.TIMED_OUT:
        return untried(f"{name} timed out, so the project was not tried. Raise `check_timeout`.")
    return _blocks(f"{name} fails: {_its_own_error(result.output)}")


def on_start(opening: Opening, seen: Observation, installs_programs: bool) -> Iterator[Finding]:
    """If the project `installs_programs`, one that is missing is its own fault."""
    name = f"`{opening.start.command}`"
    match seen.course:
        case Course.EXITED:
            yield _on_an_exit(name, seen, installs_programs)
        case Course.SILENT:
            yield _on_silence(name, opening)
        case Course.ADDRESS_TAKEN:
            yield untried(f"{name} was not tried, as something else answers at {seen.url}. Stop that, or use $PORT.")
        case Course.ANSWERED if is_a_failure(seen.code or 0) and not (opening.is_a_guess and seen.code == 404):
            answer = f"{name} answers {seen.url} with {seen.code}"
            yield _blocks(joined([answer, _error_in(seen.output)], ": "))
        case Course.ANSWERED:
            yield _holds(f"{name} answers")
            yield from _on_the_pages(seen)
        case _:
            assert_never(seen.course)


def details(seen: Observation) -> str:
    """For the model that has to mend it."""
    lines = [seen.output.strip()]
    for visit in seen.visits:
        lines += [f"On {visit.path}, uncaught: {error}" for error in visit.errors]
        lines += [f"On {visit.path}, missing: {resource}" for resource in visit.missing]
        lines += [f"On {visit.path}, in the console: {one_line(message, 500)}" for message in visit.console]
    return joined(lines)


def _on_an_exit(name: str, seen: Observation, installs_programs: bool) -> Finding:
    if seen.code == 0 and seen.url is None:
        return _holds(f"{name} exits with 0")
    if seen.code == 0:
        return _blocks(f"{name} exits, and nothing answers at {seen.url}.")
    if missing_program(seen.output) and not installs_programs:
        return untried(f"{name} was not tried: {last_message(seen.output)}.")
    return _blocks(f"{name} exits with code {seen.code}: {_its_own_error(seen.output)}")


def _on_silence(name: str, opening: Opening) -> Finding:
    if opening.start.url:
        return _blocks(f"{name} runs, but does not answer at {opening.start.url}.")
    if opening.is_a_guess:
        return untried(f"{name} neither exits nor answers on $PORT. A `start` in the plan would say what to expect.")
    return _blocks(f"{name} does not exit. If it is a service, the plan's `start` needs its `url`.")


def _on_the_pages(seen: Observation) -> Iterator[Finding]:
    if seen.browser_fault:
        advice = HOW_TO_GET_A_BROWSER if seen.browser_fault == NO_BROWSER else "`cli-engineer doctor` tries it."
        yield untried(f"Its pages were not loaded: {seen.browser_fault.rstrip('.')}. {advice}")
    faults = [fault for visit in seen.visits for fault in _on_a_page(visit)]
    yield from faults
    if seen.visits and not faults:
        yield _holds(f"a browser shows {counted(len(seen.visits), 'page')}")


def _on_a_page(visit: Visit) -> Iterator[Finding]:
    page = f"The page {visit.path}"
    if visit.missing:
        yield _blocks(f"{page} lacks {listed(visit.missing, _MOST_NAMED)}.")
    elif visit.unreachable:  # whatever else is wrong may follow from that
        hosts = listed(visit.unreachable, _MOST_NAMED)
        yield untried(f"{page} needs {hosts}, which could not be reached. That takes --allow-network.")
    elif visit.errors:
        yield _blocks(f"{page} throws {one_line(visit.errors[0], _LONGEST_QUOTE)}")
    elif visit.is_blank:
        yield _blocks(f"{page} stays blank.")


def _holds(message: str) -> Finding:
    return Finding(kind=About.RUNS, weight=Weight.HOLDS, message=message)


def _blocks(message: str) -> Finding:
    return Finding(kind=About.RUNS, weight=Weight.BLOCKS, message=message)


def untried(message: str) -> Finding:
    return Finding(kind=About.NOT_RUN, weight=Weight.DOUBTS, message=message)


def _flag_in(refusal: str) -> str:
    return "--no-sandbox" if "--no-sandbox" in refusal else "--install"


def _its_own_error(output: str) -> str:
    return _error_in(output) or last_message(output) or "it prints nothing"


def _error_in(output: str) -> str:
    """The last exception says more than a framework's closing complaint."""
    for pattern in _ERRORS_BEST_FIRST:
        if errors := pattern.findall(output):
            return one_line(errors[-1], _LONGEST_QUOTE)
    return ""
