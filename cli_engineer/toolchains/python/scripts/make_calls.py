"""Makes the calls of a job, each in a fork of its own, and writes what came of them.

`differential/runner.py` has the formats. An answer has nothing that depends on addresses or on the order of a set.
"""

from __future__ import annotations

import builtins
import dis
import importlib
import inspect
import io
import itertools
import json
import os
import random
import re
import resource
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import Any

CPU_SECONDS = 0.5
SECONDS = 3
MEMORY = 1 << 30
MOST_FAILURES = 2
MOST_ITEMS = 200
DEEPEST = 6
LONGEST_TEXT = 3000
ADDRESS = re.compile(r"( at )?0x[0-9a-f]{6,}")


class Scope(dict):  # type: ignore[type-arg]
    """What a module has defined itself. Any other name is a builtin, or else a module."""

    def __init__(self, path: str) -> None:
        root = os.path.dirname(os.path.abspath(path))
        while os.path.exists(os.path.join(root, "__init__.py")):
            root = os.path.dirname(root)
        sys.path += [os.getcwd(), os.path.abspath("src"), root]
        name = os.path.relpath(path, root)[:-3].replace(os.sep, ".").replace(".__init__", "")
        module = importlib.import_module(name)
        if not os.path.samefile(module.__file__ or "", path):
            raise ImportError(f"{name} is taken from elsewhere")
        self.everything = vars(module)
        self.update({key: value for key, value in vars(module).items() if getattr(value, "__module__", "") == name})

    def __missing__(self, name: str) -> Any:
        if hasattr(builtins, name):
            return getattr(builtins, name)
        try:
            return importlib.import_module(name)
        except ImportError:
            return self.everything[name]


def main() -> None:
    with open(sys.argv.pop(1)) as file:
        job = json.load(file)
    del sys.path[0]
    scopes: dict[str, Scope | str] = {}
    failures: Counter[str] = Counter()
    with open(job["answers"], "a", buffering=1) as answers:
        for call in job["calls"]:
            if call["path"] not in scopes:
                scopes[call["path"]] = load(call["path"])
            scope = scopes[call["path"]]
            if isinstance(scope, str):
                answer: dict[str, Any] = {"failure": scope}
            elif failures[call["function"]] >= MOST_FAILURES:
                answer = {"failure": "was given up"}
            else:
                answer = in_a_fork(call, scope)
                failures[call["function"]] += answer.get("is_costly", False)
            answers.write(f"{json.dumps(answer)}\n")


def load(path: str) -> Scope | str:
    try:
        return Scope(path)
    except BaseException as error:
        return f"cannot be loaded alone ({type(error).__name__})"


def in_a_fork(call: dict[str, Any], scope: Scope) -> dict[str, Any]:
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            set_limits()
            with open(writing, "w") as pipe:
                json.dump(answer_to(call, scope), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    status = os.waitpid(child, 0)[1]
    os.set_blocking(reading, False)
    with open(reading, "rb") as answers:
        written = answers.read()
    if written and not status:
        return dict(json.loads(written))
    has_hung = os.WIFSIGNALED(status) and os.WTERMSIG(status) in (signal.SIGPROF, signal.SIGALRM)
    return {"failure": "does not end" if has_hung else "ends the process", "is_costly": has_hung}


def set_limits() -> None:
    for timer, number, seconds in (
        (signal.ITIMER_PROF, signal.SIGPROF, CPU_SECONDS),
        (signal.ITIMER_REAL, signal.SIGALRM, SECONDS),
    ):
        signal.signal(number, signal.SIG_DFL)
        signal.setitimer(timer, seconds)
    if sys.platform == "linux":
        with open("/proc/self/statm") as status:
            limit = int(status.read().split()[0]) * resource.getpagesize() + MEMORY
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    sys.stdin = io.StringIO()


def answer_to(call: dict[str, Any], scope: Scope) -> dict[str, Any]:
    reached = vars(builtins)["cli_engineer_reached"] = set()
    try:
        receiver, _, attribute = call["callee"].rpartition(".")
        holder = eval(receiver, {}, scope) if receiver else None
        arguments, named = eval(f"(lambda *a, **k: (a, k))({call['arguments'] or ''})", {}, scope)
        function: Any = None if receiver else scope[attribute]
    except Exception:
        return {"failure": "cannot be given its arguments"}

    def state() -> str:
        return canonical([*([] if receiver in scope or not receiver else [holder]), *arguments, *named.values()])

    answer: dict[str, Any] = {}
    before, chance, printed = state(), random.getstate(), io.StringIO()
    with redirect_stdout(printed):
        try:
            found = getattr(holder, attribute) if receiver else function
            answer["text"] = canonical(found if call["arguments"] is None else found(*arguments, **named))
        except (MemoryError, RecursionError):
            return {"failure": "runs out of memory", "is_costly": True}
        except BaseException as error:
            answer = {"text": f"{type(error).__name__} raised", "error": kind_of(error)}
    if random.getstate() != chance:
        return {"failure": "depends on chance"}
    if printed.getvalue():
        answer["printed"] = ADDRESS.sub("", printed.getvalue())[:LONGEST_TEXT]
    if "error" not in answer and (after := state()) != before:
        answer["leaves"] = after[1:-1][:LONGEST_TEXT]
    return {**answer, "text": answer["text"][:LONGEST_TEXT], "marks": sorted(reached)}


def kind_of(error: BaseException) -> str:
    last: Any = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    frame = last.tb_frame
    is_the_projects = frame.f_code.co_filename.startswith(os.getcwd()) and "-packages" not in frame.f_code.co_filename
    if is_the_projects and dis.opname[frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS":
        return "type" if isinstance(error, TypeError) else "raised"
    return "type" if isinstance(error, (TypeError, AttributeError)) else "accident"


def canonical(value: Any, depth: int = 0) -> str:
    """Like `repr`, but the same for values that differ only in order, in rounding errors or in private attributes."""

    def all_of(items: Any) -> list[str]:
        return [canonical(item, depth + 1) for item in itertools.islice(items, MOST_ITEMS)]

    kind = type(value)
    if depth > DEEPEST:
        return "..."
    if kind is float:
        rounded = value if value.is_integer() else float(f"{value:.9g}")
        return str(int(rounded)) if rounded.is_integer() and abs(rounded) < 1e15 else str(rounded)
    if isinstance(value, dict):
        return "{" + ", ".join(sorted(": ".join(all_of(item)) for item in value.items())) + "}"
    if isinstance(value, (set, frozenset)):
        return "{" + ", ".join(sorted(all_of(value))) + "}"
    if isinstance(value, (list, tuple)):
        return ("[{}]" if isinstance(value, list) else "({})").format(", ".join(all_of(value)))
    if inspect.iscoroutine(value):
        return canonical(importlib.import_module("asyncio").run(value), depth + 1)
    if isinstance(value, Iterator):
        return f"iter([{', '.join(all_of(value))}])"
    return an_object(value, depth)


def an_object(value: Any, depth: int) -> str:
    if inspect.isroutine(value):
        return "<function>"
    if any("__repr__" in vars(kind) for kind in type(value).__mro__[:-1]):
        return ADDRESS.sub("", repr(value))
    attributes = sorted(item for item in getattr(value, "__dict__", {}).items() if not item[0].startswith("_"))
    return f"{type(value).__name__}({', '.join(f'{name}={canonical(item, depth + 1)}' for name, item in attributes)})"


if __name__ == "__main__":
    main()
