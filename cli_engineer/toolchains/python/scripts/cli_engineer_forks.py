"""Tries mutants in forks of a runner that has loaded its tests, so that none of them pays for the loading.

A request is a line of JSON in the pipe `requests`, and its answer is a line in the pipe `answers`. The fork gives the
functions of one file the mutant's code. If that would not be the same as loading the mutant, the answer says so.
"""

from __future__ import annotations

import gc
import inspect
import json
import os
import select
import signal
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType
from typing import Any


def serve(folder: str, run_the_tests: Callable[[], int]) -> None:
    functions: dict[str, list[FunctionType]] = {}
    for found in gc.get_objects():
        if type(found) is FunctionType:
            functions.setdefault(found.__code__.co_filename, []).append(found)
    by_real_path: dict[str, list[FunctionType]] = {}
    for name, in_that_file in functions.items():
        by_real_path.setdefault(os.path.realpath(name), []).extend(in_that_file)
    gc.freeze()  # or a collection in a fork would copy all of the memory

    with open(f"{folder}/requests") as requests, open(f"{folder}/answers", "w", buffering=1) as answers:
        answers.write("ready\n")
        for line in requests:
            request = json.loads(line)
            answers.write(f"{answer(request, by_real_path, run_the_tests)}\n")


def answer(request: dict[str, Any], functions: dict[str, list[FunctionType]], run_the_tests: Callable[[], int]) -> str:
    """The fork's exit code, or `hung`, or `unfit`."""
    path = os.path.realpath(request["path"]) if request["path"] else ""
    try:
        module = compile(request["text"], path, "exec", dont_inherit=True)
        swaps = swaps_for(functions.get(path, []), path, module) if path else []
    except (SyntaxError, ValueError, KeyError):
        return "unfit"

    ended, while_it_lives = os.pipe()
    child = os.fork()
    if child == 0:
        code = 70
        try:
            os.setpgid(0, 0)
            tempfile.tempdir = os.environ["TMPDIR"] = request["temp"]
            mutate(swaps, path, module)
            code = run_the_tests()
        finally:
            os.write(while_it_lives, b".")
            os._exit(code)
    os.close(while_it_lives)
    has_ended = select.select([ended], [], [], request["seconds"])[0]
    os.close(ended)
    if not has_ended:
        os.kill(child, signal.SIGKILL)
    status = os.waitpid(child, 0)[1]
    with suppress(OSError):
        os.killpg(child, signal.SIGKILL)  # whatever the tests have left running
    return str(os.WEXITSTATUS(status) if os.WIFEXITED(status) else 1) if has_ended else "hung"


def swaps_for(functions: list[FunctionType], path: str, mutant: CodeType) -> list[tuple[FunctionType, CodeType]]:
    """Raises ValueError or KeyError if the mutant differs in anything but the bodies of its functions."""
    with open(path, "rb") as file:
        original = dict(pieces_of(compile(file.read(), path, "exec", dont_inherit=True)))
    mutated = dict(pieces_of(mutant))
    if outlines_of(original) != outlines_of(mutated):
        raise ValueError("it differs in what runs while the module is loaded")
    keys = {code: key for key, code in original.items()}
    swaps = [(function, mutated[keys[function.__code__]]) for function in functions]
    if any(function.__code__.co_freevars != code.co_freevars for function, code in swaps):
        raise ValueError("a closure needs other variables")
    return swaps


def pieces_of(code: CodeType, key: str = "") -> Iterator[tuple[str, CodeType]]:
    """A key has the name of each function around the piece, with its number among its namesakes."""
    yield key, code
    namesakes: Counter[str] = Counter()
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            namesakes[inner.co_name] += 1
            yield from pieces_of(inner, f"{key}/{inner.co_name}#{namesakes[inner.co_name]}")


def outlines_of(pieces: dict[str, CodeType]) -> list[object]:
    """What the module and its classes do, apart from what is in their functions."""
    bodies = [code for code in pieces.values() if not code.co_flags & inspect.CO_OPTIMIZED]
    constants = [[repr(value) for value in code.co_consts if not isinstance(value, CodeType)] for code in bodies]
    return [constants, [(code.co_code, code.co_names) for code in bodies]]


def mutate(swaps: list[tuple[FunctionType, CodeType]], path: str, module: CodeType) -> None:
    """A module that is imported only now is loaded as the mutant."""
    for function, code in swaps:
        function.__code__ = code
    get_code = SourceFileLoader.get_code

    def get_the_mutants_code(loader: Any, name: str) -> Any:
        return module if os.path.realpath(loader.path) == path else get_code(loader, name)

    SourceFileLoader.get_code = get_the_mutants_code  # type: ignore[method-assign, assignment]
