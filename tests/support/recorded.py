"""Real results of pytest, recorded the first time that they are needed and used again for the same bytes.

Hundreds of tests have the product prove the same few lines, and nearly all of their time would go to starting pytest. A
result is used again only if nothing but those bytes can have decided it. `pytest --run-every-check` does without this.
"""

import os
import re
from pathlib import Path

from cli_engineer.core.records.checks import Outcome
from cli_engineer.proof.checks.runner import CheckRunner
from cli_engineer.proof.differential.runner import CallRunner
from cli_engineer.proof.mutation.runner import MutantRunner
from cli_engineer.workspace.paths import is_run_folder

PLAIN_PYTEST = re.compile(r"(python -m )?pytest( -q)?")
CONFIGURES_PYTEST = re.compile(r"conftest\.py|.*\.(ini|toml|cfg|pth)")
IMPORTED = re.compile(r"""(?:^\s*from|^\s*import|__import__\(["'])\s*(\w+)""", re.MULTILINE)
LOOKS_OUTSIDE = re.compile(r"\b(open|exec|eval|__file__|tmp_path|monkeypatch)\b|import \w+,|; *import")
HARMLESS_MODULES = {"pytest", "unittest", "cli_engineer_marks"}
DIFFER_FOR_EACH_TEST = ("HOME", "OPENAI_", "HTTPS_PROXY", "PYTEST_CURRENT_TEST", "CLI_ENGINEER_")

_results = {}
_really_run = CheckRunner.run
_really_try = MutantRunner.run


def run_or_recall(runner, span, check, place, **options):
    """Takes the place of `CheckRunner.run`."""
    sources = _self_contained_sources(place.root) if PLAIN_PYTEST.fullmatch(check.command) else None
    if sources is None or not runner.shell.is_confined or _python_files(Path.cwd()) is None:
        return _really_run(runner, span, check, place, **options)
    variables = frozenset(item for item in os.environ.items() if not item[0].startswith(DIFFER_FOR_EACH_TEST))
    key = (check, sources, place.is_clean, options.get("only_tests", False), options.get("focus"), variables)
    result = _results.get(key) or _really_run(runner, span, check, place, **options)
    if result.outcome in (Outcome.PASSED, Outcome.FAILED, Outcome.NO_TESTS):
        _results[key] = result
    return result


def try_or_recall(runner, mutant):
    """Takes the place of `MutantRunner.run`."""
    inquiry = runner._inquiry
    checks = tuple(comparison.check for comparison in inquiry.comparisons)
    is_plain = all(PLAIN_PYTEST.fullmatch(check.command) for check in checks) and inquiry.lab.runner.shell.is_confined
    sources = _self_contained_sources(inquiry.change.workspace.root) if is_plain and not inquiry.scenarios else None
    if sources is None or _python_files(Path.cwd()) is None:
        return _really_try(runner, mutant)
    changes = frozenset((edit.path, edit.old.text) for edit in inquiry.change.edits)
    key = (checks, sources, changes, inquiry.expect, mutant.id)
    if key not in _results:
        _results[key] = _really_try(runner, mutant)
    return _results[key]


def _recalling(method):
    """For a method of `CallRunner`, whose arguments say all that is wanted of the code."""

    def call_or_recall(runner, *arguments):
        change = runner._executor.change
        sources = _self_contained_sources(change.workspace.root)
        is_only_python = all(edit.path.endswith((".py", ".md")) for edit in change.edits)
        if sources is None or not is_only_python or not runner._shell.can_seal:
            return method(runner, *arguments)
        key = (method, sources, repr([_as_text(argument) for argument in arguments]))
        if key not in _results:
            _results[key] = method(runner, *arguments)
        return _results[key]

    return call_or_recall


def _as_text(argument):
    if isinstance(argument, dict):
        return {
            key: [one.name for one in value] if isinstance(value, list) else value for key, value in argument.items()
        }
    return [(getattr(item, "function", item), str(item)) for item in argument]


recorded_or_recall = _recalling(CallRunner.recorded)
answers_or_recall = _recalling(CallRunner.answers)


def _self_contained_sources(root):
    """Each Python file with its text, or None if any of them could tell one place or time from another."""
    files = _python_files(root)
    if files is None:
        return None
    texts = {file.relative_to(root): file.read_text(errors="replace") for file in files}
    own_modules = {part for path in texts for part in path.with_suffix("").parts}
    code = "\n".join(texts.values())
    if LOOKS_OUTSIDE.search(code) or set(IMPORTED.findall(code)) - own_modules - HARMLESS_MODULES:
        return None
    return frozenset(texts.items())


def _python_files(root):
    """None if the folder has settings for pytest, or links that may lead to more code."""
    found = []
    for folder, subfolders, names in os.walk(root):
        if is_run_folder(Path(folder)):
            subfolders.clear()
        elif "pyvenv.cfg" in names:
            if any(Path(folder).glob("lib/*/site-packages/*")):
                return None
            subfolders.clear()
        else:
            subfolders[:] = [name for name in subfolders if name != ".git"]
            paths = [Path(folder, name) for name in (*names, *subfolders) if name != ".git"]
            if any(path.is_symlink() or CONFIGURES_PYTEST.fullmatch(path.name) for path in paths):
                return None
            found += [path for path in paths if path.suffix == ".py" and path.is_file()]
    return found
