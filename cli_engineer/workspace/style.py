"""What a project's own code shows about its style."""

import re
from collections import Counter
from collections.abc import Sequence

from cli_engineer.core.text import joined
from cli_engineer.toolchains.registry import gather, is_source_code
from cli_engineer.workspace.file_kinds import is_test
from cli_engineer.workspace.files import Workspace

_FRAMEWORK_SIGNS = dict(gather(lambda t: t.tests.frameworks.items()))
_FIRST_INDENT = re.compile(r"^\S.*[:{][\r\n]+(\t|  +)\S", re.MULTILINE)
_FILES_SAMPLED = 8
_CHARACTERS_SAMPLED = 20_000


def style(workspace: Workspace, paths: Sequence[str]) -> str:
    """A sentence on it, or nothing if the files show none."""
    source_files = [path for path in paths if is_source_code(path)]
    code = _sample(workspace, source_files)
    tests = _sample(workspace, [path for path in source_files if is_test(path)])
    facts = joined([_indentation(code), _line_ends(code), _test_framework(tests)], ", ")
    return f"The code {facts}." if facts else ""


def _sample(workspace: Workspace, paths: Sequence[str]) -> list[str]:
    """The starts of a few files, spread evenly over the project."""
    stride = len(paths) // _FILES_SAMPLED + 1
    return [workspace.text(path)[:_CHARACTERS_SAMPLED] for path in paths[::stride]]


def _indentation(texts: Sequence[str]) -> str:
    indents = Counter(found[1] for found in map(_FIRST_INDENT.search, texts) if found)
    if not indents:
        return ""
    usual = max(indents, key=indents.__getitem__)
    return "indents with tabs" if usual == "\t" else f"indents with {len(usual)} spaces"


def _line_ends(texts: Sequence[str]) -> str:
    with_crlf = [text for text in texts if "\r\n" in text]
    return "ends lines with CRLF" if len(with_crlf) > len(texts) / 2 else ""


def _test_framework(tests: Sequence[str]) -> str:
    uses = Counter[str]()
    for text in tests:
        uses.update(name for name, sign in _FRAMEWORK_SIGNS.items() if re.search(sign, text, re.MULTILINE))
    if not uses:
        return ""
    return f"has tests written for {max(uses, key=uses.__getitem__)}"
