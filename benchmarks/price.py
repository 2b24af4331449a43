"""What a 30-turn fix would cost, if each agent made the same reads, edits and test runs.

A request is priced as OpenAI's automatic cache would: the longest start that it shares with an earlier request is
cheap. The model says nothing beyond its calls and does not think, so the prices are lower bounds for all agents alike.
"""

import json
import shlex
import sys
from typing import NamedTuple

from agents import DONE, MINI_IS_DONE, MODEL, OURS, Agent, Job
from bench import Bench
from scripted import Reply, Request, measure, replies

from cli_engineer.models.tokens import TokenCounter

# Dollars for a million tokens, as gpt-5 is listed.
INPUT = 1.25
CACHED_INPUT = 0.125
OUTPUT = 10
# In tokens.
SHORTEST_CACHED = 1024
CACHE_STEP = 128

MODULES = 20
WRONG_MODULES = range(5)
WRONG = "return base - rate"
RIGHT = "return base + rate"
GUARDED = f"if base < 0:\n        return 0\n    {RIGHT}"
"""The first edit adds a line that no test runs, so that our writer is sent back for a test."""
MISSING_TEST = """from rates_0 import total


def test_only_a_negative_base_costs_nothing():
    assert [total(-1, 2), total(0, 2)] == [0, 2]
"""
RUN_THE_TESTS = f"{sys.executable} -m pytest -q"
REQUEST = "The rate tests fail. Find the cause and fix it."
REVIEW = replies.approve(summary="Five rates were subtracted instead of added. Each is corrected, and the tests pass.")


class Read(NamedTuple):
    """The model reads a whole file."""

    path: str


class Edit(NamedTuple):
    """The model replaces one line."""

    path: str
    old: str = WRONG
    new: str = RIGHT


class RunTests(NamedTuple):
    """The model runs the suite."""

    command: str = RUN_THE_TESTS


Action = Read | Edit | RunTests
EXPLORING: list[Action] = [Read(f"rates_{number}.py") for number in range(MODULES)]
EDITS = [Edit(f"rates_{number}.py", new=RIGHT if number else GUARDED) for number in WRONG_MODULES]
FIXING: list[Action] = [action for edit in EDITS for action in (edit, RunTests())]


def thirty_turns(bench: Bench) -> None:
    for agent in [OURS, *bench.peers]:
        if script := _script_for(agent):
            folder = bench.project(_project())
            words, env = agent.prepare(Job(REQUEST, "", ""), bench.folder(), bench.service)
            bench.service.scripts = {MODEL: script}
            measure(words, env, folder, bench.service)
            if any(WRONG in file.read_text() for file in folder.glob("rates_*.py")):
                sys.exit(f"{agent.name} did not do the job.")
            print(f"30-turn fix, {agent.name}: {_bill(bench.service.requests, script)}")


def _project() -> dict[str, str]:
    """Modules of about 100 lines, with a test for each."""
    files = {}
    for number in range(MODULES):
        helper = 'def fee_{0}(amount):\n    """The fee in band {0}."""\n    return round(amount * {0} / 100, 2)\n\n\n'
        last_line = WRONG if number in WRONG_MODULES else RIGHT
        helpers = "".join(helper.format(20 * number + band) for band in range(20))
        files[f"rates_{number}.py"] = f"{helpers}def total(base, rate):\n    {last_line}\n"
        test = f"from rates_{number} import total\n\n\ndef test_total():\n    assert total(5, 2) == 7\n"
        files[f"tests/test_rates_{number}.py"] = test
    return files


def _script_for(agent: Agent) -> list[Reply]:
    """Empty for an agent that does not explore by itself. Ours also gives a plan, a test and a review."""
    commands = list(map(_as_a_command, [*EXPLORING, *FIXING]))
    if agent is OURS:
        paths = [edit.path for edit in EDITS]
        step = replies.step("1", *paths, category="code_modification", description="Add the rate in each total.")
        plan = Reply(replies.plan(step))
        test = Reply(replies.block("tests/test_negative.py", MISSING_TEST))
        return [*map(_as_our_call, EXPLORING), plan, *map(_as_our_call, FIXING), Reply(DONE), test, Reply(REVIEW)]
    if agent.name == "Codex CLI":
        return [*(replies.call("exec_command", cmd=command) for command in commands), Reply(DONE)]
    if agent.name == "mini-swe-agent":
        return [replies.call("bash", command=command) for command in [*commands, MINI_IS_DONE]]
    return []


def _as_a_command(action: Action) -> str:
    match action:
        case Read(path):
            return f"cat {path}"
        case Edit(path, old, new):
            substitution = f"s/{old}/{new}/".replace("\n", r"\n")
            return f"sed -i {shlex.quote(substitution)} {path}"
    return action.command


def _as_our_call(action: Action) -> Reply:
    match action:
        case Read(path):
            return replies.call("read_file", path=path)
        case Edit(path, old, new):
            return replies.call("edit_file", path=path, old=old, new=new)
    return replies.command(action.command)


def _bill(requests: list[Request], script: list[Reply]) -> str:
    if len(requests) != len(script):
        sys.exit(f"The script has {len(script)} replies, but {len(requests)} were asked for.")
    texts = [request.text for request in requests]
    cached = sum(_cached_tokens(text, texts[:index]) for index, text in enumerate(texts))
    fresh = sum(map(_tokens, texts)) - cached
    written = sum(_tokens(reply.text + json.dumps(reply.calls)) for reply in script)
    cents = (fresh * INPUT + cached * CACHED_INPUT + written * OUTPUT) / 1e4
    return f"{cents:.1f} cents in {len(texts)} calls; tokens: {fresh:,} new, {cached:,} cached, {written:,} written"


def _cached_tokens(text: str, earlier: list[str]) -> int:
    shared = max((_shared_length(text, other) for other in earlier), default=0)
    tokens = _tokens(text[:shared])
    return tokens - tokens % CACHE_STEP if tokens >= SHORTEST_CACHED else 0


def _shared_length(one: str, other: str) -> int:
    differences = (at for at, (ours, theirs) in enumerate(zip(one, other, strict=False)) if ours != theirs)
    return next(differences, min(len(one), len(other)))


def _tokens(text: str) -> int:
    return TokenCounter().count([text])
