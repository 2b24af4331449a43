"""The bare model as a contestant: one call, at temperature 0, with no tools and no second try."""

import re
from pathlib import Path

from exercise import Exercise

from cli_engineer.core.bus import EventBus
from cli_engineer.core.records.messages import Options, Request, Role, Usage
from cli_engineer.models.pool import ModelPool
from cli_engineer.runs.views.trace import span_tree
from cli_engineer.workspace.syntax import syntax_error

# A small model goes on to list examples without end, which would spoil a right answer. Only llama.cpp is sent these.
AFTER_THE_ANSWER = ("\n```\n", "\nassert ", "\nprint(", "\n# Test", "\n# Example", "\ndef test", "\nif __name__")
CODE_BLOCK = re.compile(r"^```[^\n]*\n(?P<code>.*?)(?P<fence>^```|\Z)", re.DOTALL | re.MULTILINE)
DEFINITION = re.compile(r"^def \w+\(", re.MULTILINE)


def attempt(pool: ModelPool, exercise: Exercise, folder: Path) -> int:
    """Writes the model's answer in `folder`, and returns the tokens that it took."""
    name = exercise.solution[0]
    old_code = exercise.starter.get(name, b"").decode()
    files = [f"{path}:\n```\n{exercise.starter[path].decode()}```" for path in exercise.to_show]
    prompt = "\n\n".join([exercise.request, *files, f"Reply with all of {name} in one code block."])
    span = EventBus().span()
    models = pool.gateway(print, Usage())
    options = _options(old_code, is_small=models.profile(Role.EXECUTOR).small)
    reply = models.ask(span, Role.EXECUTOR, Request("You are a careful programmer.", prompt, options=options)).text
    (folder / name).write_text(_last_version(old_code, reply) or _first_block(name, reply))
    return span_tree(span.bus.history).usage.total_tokens


def _options(old_code: str, *, is_small: bool) -> Options:
    """A model often quotes the old code before it corrects it, so it is not stopped after its first block."""
    if old_code:
        return Options(temperature=0, max_output=1536 if is_small else None)
    return Options(temperature=0, max_output=768 if is_small else None, stop=AFTER_THE_ANSWER)


def _last_version(old_code: str, reply: str) -> str:
    """The last finished block that defines one of the old functions anew. Empty if there is none."""
    definitions = DEFINITION.findall(old_code)
    finished = [block["code"] for block in CODE_BLOCK.finditer(reply) if block["fence"]]
    versions = [code for code in finished if any(definition in code for definition in definitions)]
    return versions[-1] if versions else ""


def _first_block(name: str, reply: str) -> str:
    """If the output limit cut it off, it keeps the functions that it had finished."""
    block = CODE_BLOCK.search(reply)
    code = block["code"] if block else reply
    return (code.rpartition("\ndef ")[0] or code) if syntax_error(name, code) else code
