"""Tries mutants in forks of a runner that has loaded its tests, so that none of them pays for the loading.

A request is a line of JSON in the pipe `requests`, and its answer is a line in the pipe `answers`. The fork gives the
functions of one file the mutant's code. If that would not be the same as loading the mutant, the answer says so.
"""

from __future__ import annotations
import __future__

import ast
import gc
import inspect
import json
import os
import re
import select
import signal
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source
from types import CodeType, FunctionType
from typing import Any

LINE_END = re.compile(r"\r\n?|\n")


def serve(folder: str, run_the_tests: Callable[[], int]) -> None:
    functions: dict[str, list[FunctionType]] = {}
    for found in gc.get_objects():
        if type(found) is FunctionType:
            functions.setdefault(found.__code__.co_filename, []).append(found)
    by_real_path: dict[str, list[FunctionType]] = {}
    for name, in_that_file in functions.items():
        by_real_path.setdefault(os.path.realpath(name), []).extend(in_that_file)
    gc.freeze()  # or a collection in a fork would copy all of the memory

    @lru_cache(maxsize=None)
    def module_at(path: str) -> Module:
        return Module(path, by_real_path.get(path, []))

    with open(f"{folder}/requests") as requests, open(f"{folder}/answers", "w", buffering=1) as answers:
        answers.write("ready\n")
        for line in requests:
            request = json.loads(line)
            answers.write(f"{answer(request, module_at, run_the_tests)}\n")


def answer(request: dict[str, Any], module_at: Callable[[str], Module], run_the_tests: Callable[[], int]) -> str:
    """The fork's exit code, or `hung`, or `unfit`."""
    path = os.path.realpath(request["path"]) if request["path"] else ""
    try:
        swaps = module_at(path).swaps_for(request["text"]) if path else []
    except (SyntaxError, ValueError, KeyError):
        return "unfit"

    ended, while_it_lives = os.pipe()
    child = os.fork()
    if child == 0:
        code = 70
        try:
            os.setpgid(0, 0)
            tempfile.tempdir = os.environ["TMPDIR"] = request["temp"]
            mutate(swaps, path, request["text"])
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


class Module:
    """A file and its loaded functions. Of a mutant, only the statements that differ are compiled."""

    def __init__(self, path: str, functions: list[FunctionType]) -> None:
        """Raises ValueError if a function was not loaded as it is written."""
        with open(path, "rb") as file:
            text = decode_source(file.read())
        tree = ast.parse(text)
        self.path = path
        self.lines = LINE_END.split(text)
        self.boundaries = [0, *(statement.end_lineno or 0 for statement in tree.body), len(self.lines)]
        self.code = compile(text, path, "exec", dont_inherit=True)
        self.functions: dict[CodeType, list[FunctionType]] = {code: [] for _, code in pieces_of([self.code])}
        for function in functions:
            if function.__code__ not in self.functions:
                raise ValueError("something has rewritten it")
            self.functions[function.__code__].append(function)

    def swaps_for(self, mutant: str) -> list[tuple[FunctionType, CodeType]]:
        """Raises ValueError or KeyError if the mutant differs in anything but the bodies of its functions."""
        lines = LINE_END.split(mutant)
        start, end = self.statements_that_differ_from(lines)
        real = self.compiled(self.lines, start, end)
        mutated = self.compiled(lines, start, end + len(lines) - len(self.lines))
        if outlines_of(real) != outlines_of(mutated):
            raise ValueError("it differs in what runs while the module is loaded")
        loaded = [code for code in inner_code_of(self.code) if start < code.co_firstlineno <= end]
        pieces = dict(pieces_of(inner_code_of(mutated)))
        swaps = [(function, pieces[key]) for key, code in pieces_of(loaded) for function in self.functions[code]]
        if any(function.__code__.co_freevars != code.co_freevars for function, code in swaps):
            raise ValueError("a closure needs other variables")
        return swaps

    def statements_that_differ_from(self, lines: list[str]) -> tuple[int, int]:
        """As a slice of the real lines. Lines that are added after a statement may belong to it."""
        first = length_of_the_common_start(self.lines, lines)
        last = len(self.lines) - length_of_the_common_start(self.lines[first:][::-1], lines[first:][::-1])
        start = max((line for line in self.boundaries if line < first), default=0)
        return start, min(line for line in self.boundaries if line >= last)

    def compiled(self, lines: list[str], start: int, end: int) -> CodeType:
        text = "\n" * start + "\n".join(lines[start:end])
        flags = self.code.co_flags & __future__.annotations.compiler_flag
        code: CodeType = compile(text, self.path, "exec", flags, dont_inherit=True)
        return code


def length_of_the_common_start(lines: list[str], others: list[str]) -> int:
    shorter = min(len(lines), len(others))
    return next((index for index in range(shorter) if lines[index] != others[index]), shorter)


def inner_code_of(code: CodeType) -> list[CodeType]:
    return [value for value in code.co_consts if isinstance(value, CodeType)]


def pieces_of(siblings: Iterable[CodeType], around: str = "") -> Iterator[tuple[str, CodeType]]:
    """These and all that is in them. A key names each function on the way, with its number among its namesakes."""
    namesakes: Counter[str] = Counter()
    for code in siblings:
        namesakes[code.co_name] += 1
        key = f"{around}/{code.co_name}#{namesakes[code.co_name]}"
        yield key, code
        yield from pieces_of(inner_code_of(code), key)


def outlines_of(module: CodeType) -> list[object]:
    """What the module and its classes do, apart from what is in their functions."""
    bodies = [code for _, code in pieces_of([module]) if not code.co_flags & inspect.CO_OPTIMIZED]
    constants = [[repr(value) for value in code.co_consts if not isinstance(value, CodeType)] for code in bodies]
    return [constants, [(code.co_code, code.co_names) for code in bodies]]


def mutate(swaps: list[tuple[FunctionType, CodeType]], path: str, text: str) -> None:
    """A module that is imported only now is loaded as the mutant."""
    for function, code in swaps:
        function.__code__ = code
    get_code = SourceFileLoader.get_code

    def get_the_mutants_code(loader: Any, name: str) -> Any:
        if os.path.realpath(loader.path) == path:
            return compile(text, path, "exec", dont_inherit=True)
        return get_code(loader, name)

    SourceFileLoader.get_code = get_the_mutants_code  # type: ignore[method-assign, assignment]
