"""A map of the project that fits a budget: its most relevant files, and what they define."""

from collections import Counter
from collections.abc import Mapping, Sequence

from cli_engineer.core.shares import Share
from cli_engineer.core.text import counted, size
from cli_engineer.workspace.file_kinds import is_prose, is_test
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.ranking import ranked, search_terms
from cli_engineer.workspace.syntax import Definition, definitions

_BARE_PATHS = Share(1, 4)  # the end of the outline, which names files without their definitions
_LARGE_PROJECT = 50  # files; the outline of a larger one starts with its folders
_MOST_FOLDERS = 20
_MOST_DEFINITIONS = 12
_MOST_DEFINITIONS_OF_A_TEST = 3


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
