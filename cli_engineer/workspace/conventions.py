"""The project's written rules, and what its own code shows about its style."""

import re
from collections import Counter
from collections.abc import Sequence

from cli_engineer.toolchains.testfiles import is_test
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.git import top_of
from cli_engineer.workspace.syntax import has_grammar

_FRAMEWORKS = {
    "pytest": r"import pytest|^def test_",
    "unittest": r"import unittest|from unittest import|\(\w*TestCase\)",
    "node:test": r"node:test",
    "vitest": r"vitest",
    "jest": r"\bjest\b",
    "JUnit": r"org\.junit",
}
_FIRST_INDENT = re.compile(r"^\S.*[:{][\r\n]+(\t|  +)\S", re.MULTILINE)
_SAMPLE = 8


def conventions(workspace: Workspace, paths: Sequence[str]) -> str:
    top = top_of(workspace.root) if workspace.git else None
    outer = Workspace(top, workspace.secrets).text("AGENTS.md") if top and top != workspace.root else ""
    nested = [path for path in paths if path.endswith("/AGENTS.md")][:10]
    pointers = f"Rules for their own folders: {', '.join(nested)}." if nested else ""
    code = [path for path in paths if has_grammar(path)]
    parts = [outer, workspace.text("AGENTS.md"), pointers, _style(workspace, code)]
    return "\n".join(part.strip() for part in parts if part.strip())


def _style(workspace: Workspace, code: list[str]) -> str:
    def sample(paths: list[str]) -> list[str]:
        return [workspace.text(path)[:20_000] for path in paths[:: len(paths) // _SAMPLE + 1]]

    texts, tests = sample(code), sample([path for path in code if is_test(path)])
    indents = Counter(found[1] for text in texts if (found := _FIRST_INDENT.search(text)))
    frameworks = Counter(name for text in tests for name, sign in _FRAMEWORKS.items() if re.search(sign, text, re.M))
    facts = [f"indents with {'tabs' if i == chr(9) else f'{len(i)} spaces'}" for i, _ in indents.most_common(1)]
    facts += ["ends lines with CRLF"] * (sum("\r\n" in text for text in texts) > len(texts) / 2)
    facts += [f"tests with {name}" for name, _ in frameworks.most_common(1)]
    return f"The code {', '.join(facts)}." if facts else ""
