"""Orders a project's files by how much they have to do with a request."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence

from cli_engineer.toolchains.registry import is_source_code
from cli_engineer.workspace.file_kinds import is_prose, is_test
from cli_engineer.workspace.files import Workspace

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
