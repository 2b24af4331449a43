"""A map of the project within a fixed room, ranked by the request. Only files that make the cut are parsed."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from cli_engineer.core.text import counted, size
from cli_engineer.toolchains.testfiles import is_test
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.syntax import definitions, has_grammar, is_prose

_COMMON = re.compile(
    "the|and|for|that|this|with|from|into|when|then|than|not|are|was|has|have|its|all|any|but|can|does|should|would"
    "|make|add|fix|set|use|get|new|now|please|instead|also|only|there|they|what|which|why|how|file|code|returns?|change"
)
_MOST_TERMS = 12
_SCANNED = 200_000  # bytes of each file
_DEFINITIONS_SHOWN = 12


def terms(request: str) -> dict[str, int]:
    """The request's telling words, with a greater weight for those written like identifiers."""
    words = [word for word in re.findall(r"[^\W\d]\w{2,}", request) if not _COMMON.fullmatch(word.lower())]
    weights = {_stem(w): 3 if re.search(r"_|[a-z][A-Z]", w) or f"{w}(" in request else 1 for w in words}
    return dict(sorted(weights.items(), key=lambda item: -item[1])[:_MOST_TERMS])


def _stem(word: str) -> str:
    return re.sub(r"(?<=[a-z]{4})(ing|ed|es|s)$", "", word.lower()) if word.isalpha() else word.lower()


def ranked(workspace: Workspace, paths: Sequence[str], request: str) -> list[str]:
    """A rare word counts for more than a common one, and a word in a path or a definition for more than a mention."""
    weights = terms(request)
    hits = {path: _hits(workspace, path, list(weights)) for path in paths}
    spread = Counter(term for found in hits.values() for term in found)

    def score(path: str) -> float:
        relevance = sum(weights[t] * n * math.log(1 + len(paths) / spread[t]) for t, n in hits[path].items())
        named = 1000 * (path in request) + 20 * (path.rpartition("/")[2] in request)
        standing = (1 if has_grammar(path) else 0.5) * (0.6 if is_test(path) else 1)
        return named + standing * (relevance + 1 / (2 + path.count("/")))

    return sorted(paths, key=score, reverse=True)


def _hits(workspace: Workspace, path: str, wanted: list[str]) -> dict[str, int]:
    content = b""
    if wanted and not path.endswith((".po", ".svg", ".lock", ".min.js", ".map")):
        with suppress(OSError), open(f"{workspace.root}/{path}", "rb") as file:
            content = file.read(_SCANNED).lower()
    found = {}
    for term in wanted:
        mentioned = term.encode() in content
        defined = mentioned and not is_prose(path) and _defines(content, term.encode())
        if strength := 3 * (term in path.lower()) + 2 * defined + mentioned:
            found[term] = strength
    return found


def _defines(content: bytes, term: bytes) -> bool:
    at, keywords = (
        -1,
        (b"def ", b"class ", b"function ", b"func ", b"fn ", b"struct ", b"type ", b"const ", b"interface "),
    )
    for _ in range(30):
        if (at := content.find(term, at + 1)) < 0:
            break
        if content.endswith(keywords, 0, at):
            return True
    return False


def outline(workspace: Workspace, paths: Sequence[str], request: str, room: int) -> str:
    """`paths` are in ranked order."""
    folders = Counter(path.partition("/")[0] for path in paths if "/" in path)
    lines = [", ".join(f"{name}/ ({count})" for name, count in folders.most_common(20))] if len(paths) > 50 else []
    wanted, shown = terms(request), 0
    left = room - sum(map(size, lines))
    for path in paths:
        entry = "\n".join([path, *(_headings(workspace, path, wanted) if left > room / 4 else [])])
        if (left := left - size(entry) - 1) < 0:
            break
        lines.append(entry)
        shown += 1
    if shown < len(paths):
        lines.append(f"[{counted(len(paths) - shown, 'less related file')} left out. Use list_files or search.]")
    return "\n".join(lines)


def _headings(workspace: Workspace, path: str, wanted: dict[str, int]) -> list[str]:
    found = [] if is_prose(path) else definitions(path, workspace.text(path))
    distinct = {(d.name, d.heading[0].isspace()): d for d in reversed(found)}.values()  # overloads count once
    best = sorted(
        distinct,
        key=lambda d: (-sum(w for t, w in wanted.items() if t in d.name.lower()), d.heading[0].isspace(), d.line),
    )
    chosen = sorted(best[: 3 if is_test(path) else _DEFINITIONS_SHOWN], key=lambda definition: definition.line)
    more = [f"  (+{len(found) - len(chosen)} more)"] if len(found) > len(chosen) else []
    return [*(f"  {definition.line}: {definition.heading}" for definition in chosen), *more]
