"""A map of the project that fits a budget: its files by relevance, what they define, and their style."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from cli_engineer.core.text import Share, counted, joined, size
from cli_engineer.toolchains.registry import gather, is_source_code
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.paths import is_prose, is_test
from cli_engineer.workspace.syntax import Definition, definitions

_BARE_PATHS = Share(1, 4)  # the end of the outline, which names files without their definitions
_LARGE_PROJECT = 50  # files; the outline of a larger one starts with its folders
_MOST_FOLDERS = 20
_MOST_DEFINITIONS = 12
_MOST_DEFINITIONS_OF_A_TEST = 3

_WORD = re.compile(r"[^\W\d]\w{2,}")
_STOP_WORD = re.compile(
    "the|and|for|that|this|with|from|into|when|then|than|not|are|was|has|have|its|all|any|but|can|does|should|would"
    "|make|add|fix|set|use|get|new|now|please|instead|also|only|there|they|what|which|why|how|file|code|returns?|change"
)
_KEYWORDS = (
    b"def ",
    b"class ",
    b"function ",
    b"func ",
    b"fn ",
    b"struct ",
    b"type ",
    b"const ",
    b"interface ",
)
_NOT_WORTH_SCANNING = (".po", ".svg", ".lock", ".min.js", ".map")
_MOST_TERMS = 12
_BYTES_SCANNED = 200_000
_MENTIONS_INSPECTED = 30

# What a term counts for, by how the request writes it and by where a file has it.
_AS_IDENTIFIER = 3
_IN_PATH = 3
_DEFINED = 2
_MENTIONED = 1
# What it counts for that the request names the file.
_PATH_NAMED = 1000
_FILE_NAMED = 20
# How far other files are marked down against source code.
_NOT_SOURCE_FACTOR = 0.5
_TEST_FACTOR = 0.6

_FRAMEWORK_SIGNS = dict(gather(lambda t: t.tests.frameworks.items()))
_FIRST_INDENT = re.compile(r"^\S.*[:{][\r\n]+(\t|  +)\S", re.MULTILINE)
_FILES_SAMPLED = 8
_CHARACTERS_SAMPLED = 20_000


def outline(workspace: Workspace, paths: Sequence[str], request: str, budget: int) -> str:
    """A line for each file, most relevant first, with its definitions under it. Only those that fit are parsed."""
    paths = ranked(workspace, paths, request)
    terms = search_terms(request)
    heading = [_top_folders(paths)] if len(paths) > _LARGE_PROJECT else []
    left = budget - sum(map(size, heading))

    entries = []
    for path in paths:
        lines = [path]
        if left > _BARE_PATHS.of(budget):
            lines += _definition_lines(workspace, path, terms)
        entry = "\n".join(lines)
        left -= size(entry) + 1
        if left < 0:
            break
        entries.append(entry)

    if left_out := len(paths) - len(entries):
        entries.append(f"[{counted(left_out, 'less related file')} left out. Use list_files or search.]")
    return "\n".join([*heading, *entries])


def _top_folders(paths: Sequence[str]) -> str:
    files_by_folder = Counter(path.partition("/")[0] for path in paths if "/" in path)
    return ", ".join(f"{folder}/ ({count})" for folder, count in files_by_folder.most_common(_MOST_FOLDERS))


def _definition_lines(workspace: Workspace, path: str, terms: Mapping[str, int]) -> list[str]:
    """The file's most relevant definitions, in the order in which it has them."""
    if is_prose(path):
        return []
    found = definitions(path, workspace.text(path))
    first_of_overloads: dict[tuple[str, bool], Definition] = {}
    for definition in found:
        first_of_overloads.setdefault((definition.name, definition.is_nested), definition)

    def priority(definition: Definition) -> tuple[int, bool, int]:
        relevance = sum(weight for term, weight in terms.items() if term in definition.name.lower())
        return -relevance, definition.is_nested, definition.line

    most = _MOST_DEFINITIONS_OF_A_TEST if is_test(path) else _MOST_DEFINITIONS
    chosen = sorted(first_of_overloads.values(), key=priority)[:most]
    chosen.sort(key=lambda definition: definition.line)
    lines = [f"  {definition.line}: {definition.heading}" for definition in chosen]
    if len(found) > len(chosen):
        lines.append(f"  (+{len(found) - len(chosen)} more)")
    return lines


def search_terms(request: str) -> dict[str, int]:
    """The stems of the request's most telling words, each with its weight."""
    weights = {}
    for word in _WORD.findall(request):
        is_identifier = re.search(r"_|[a-z][A-Z]", word) or f"{word}(" in request
        if is_identifier or not _STOP_WORD.fullmatch(word.lower()):
            weights[_stem(word)] = _AS_IDENTIFIER if is_identifier else 1
    heaviest_first = sorted(weights.items(), key=lambda item: -item[1])
    return dict(heaviest_first[:_MOST_TERMS])


def ranked(workspace: Workspace, paths: Sequence[str], request: str) -> list[str]:
    """The paths, most relevant first. As in TF-IDF, a term that few files have counts for more."""
    weights = search_terms(request)
    hits = {path: _hits(workspace, path, weights) for path in paths}
    files_with = Counter(term for found in hits.values() for term in found)

    def score(path: str) -> float:
        relevance = 0.0
        for term, strength in hits[path].items():
            rarity = math.log(1 + len(paths) / files_with[term])
            relevance += weights[term] * strength * rarity
        nearness_to_root = 1 / (2 + path.count("/"))
        return _bonus_for_being_named(path, request) + _factor_for_kind(path) * (relevance + nearness_to_root)

    return sorted(paths, key=score, reverse=True)


def _stem(word: str) -> str:
    if not word.isalpha():
        return word.lower()
    return re.sub(r"(?<=[a-z]{4})(ing|ed|es|s)$", "", word.lower())


def _bonus_for_being_named(path: str, request: str) -> int:
    bonus = 0
    if path in request:
        bonus += _PATH_NAMED
    if path.rpartition("/")[2] in request:
        bonus += _FILE_NAMED
    return bonus


def _factor_for_kind(path: str) -> float:
    factor = 1.0
    if not is_source_code(path):
        factor *= _NOT_SOURCE_FACTOR
    if is_test(path):
        factor *= _TEST_FACTOR
    return factor


def _hits(workspace: Workspace, path: str, terms: Collection[str]) -> dict[str, int]:
    """How strongly the file has each of the terms that it has at all."""
    if not terms:
        return {}
    content = _lowered_start(workspace, path)
    hits = Counter[str]()
    for term in terms:
        if term in path.lower():
            hits[term] += _IN_PATH
        if term.encode() in content:
            hits[term] += _MENTIONED
            if not is_prose(path) and _defines(content, term.encode()):
                hits[term] += _DEFINED
    return hits


def _lowered_start(workspace: Workspace, path: str) -> bytes:
    if path.endswith(_NOT_WORTH_SCANNING):
        return b""
    try:
        with open(f"{workspace.root}/{path}", "rb") as file:
            return file.read(_BYTES_SCANNED).lower()
    except OSError:
        return b""


def _defines(content: bytes, term: bytes) -> bool:
    """Whether one of the first mentions follows a keyword such as `def`. Parsing every file would be too slow."""
    position = -1
    for _ in range(_MENTIONS_INSPECTED):
        position = content.find(term, position + 1)
        if position < 0:
            return False
        if content.endswith(_KEYWORDS, 0, position):
            return True
    return False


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
