"""Keeps a model from overwriting what it has not seen, and from dropping code that nobody meant to drop."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from cli_engineer.core.records.files import FileRead
from cli_engineer.core.text import counted, listed
from cli_engineer.errors import Refusal
from cli_engineer.workspace.syntax import definitions

_COMMENT_MARK = r"(?:#|//|/\*|<!--|--|;|%|\{/\*|\[|\(|\.\.\.|…)"
_COMMENT_START = rf"(?:^|\bpass\s|\.\.\.\s|\{{(?=\s*/\*))\s*{_COMMENT_MARK}"
_CODE_NOUN = (
    r"(?:code|functions?|methods?|class(?:es)?|file|implementation|imports|content|tests|lines|logic|styles|rules)"
)
_THE_OTHER_CODE = rf"\b(?:existing|other|remaining|previous|original) .{{0,20}}{_CODE_NOUN}"
_AS_IT_WAS = r"\b(?:unchanged|(?:same )?as (?:before|above|is)|(?:stays?|remains?) (?:the same|as)|omitted|snip)\b"

# A comment that starts with dots: `# ...`
_ELLIPSIS = re.compile(r"^\s*(?:#|//|/\*|<!--|--)\s*(?:\.\.\.|…)")
# A comment that has a placeholder's words anywhere, as an honest one may too: `# Empty input is returned unchanged`
_POSSIBLE_PLACEHOLDER = re.compile(
    rf"{_COMMENT_START}.{{0,60}}?(?:\b(?:rest|remainder) of\b|{_THE_OTHER_CODE}|{_AS_IT_WAS})|{_ELLIPSIS.pattern}",
    re.IGNORECASE,
)
# A comment that says little else: `# rest of the functions`
_PLAIN_PLACEHOLDER = re.compile(
    rf"{_COMMENT_START}\W*(?:(?:keep|all|the) )*"
    rf"(?:rest of\b|remainder of .{{0,20}}{_CODE_NOUN}|{_THE_OTHER_CODE}|(?:\w+ ){{0,2}}{_AS_IT_WAS})",
    re.IGNORECASE,
)
_COMMENT_LINE = re.compile(r"#\s|//|/\*|<!--")
_ASKS_TO_RESTRUCTURE = re.compile(
    r"\b(remov|delet|drop|retir|rid\b|renam|replac|instead|mov|inlin|merg|extract|split|refactor|rewrit|consolidat)",
    re.IGNORECASE,
)
_ASKS_TO_EMPTY = re.compile(r"\b(empty|clear|truncate|wipe|blank)", re.IGNORECASE)
_FEWEST_LINES_GUARDED = 10
_HOW_TO_INSIST = 'Send an edit or the whole file. If the removal is meant, add force="true" to the tag.'


class FilesSeen:
    """Adds up the ranges of lines that a model was shown, for each version of each file."""

    def __init__(self) -> None:
        self._by_path: dict[str, set[FileRead]] = defaultdict(set)
        self.ever_whole: set[str] = set()
        """The files that were shown in full at some time, even if that has since been compressed away."""

    def add(self, file_reads: Iterable[FileRead]) -> None:
        for file_read in file_reads:
            self._by_path[file_read.path].add(file_read)
            if self.saw_whole(file_read.path, file_read.sha256):
                self.ever_whole.add(file_read.path)

    def forget(self) -> None:
        self._by_path.clear()

    def has_met(self, path: str) -> bool:
        """Whether the model has been shown anything of the file, in any version."""
        return bool(self._by_path[path])

    def saw_some(self, path: str, sha256: str) -> bool:
        return any(file_read.sha256 == sha256 for file_read in self._by_path[path])

    def saw_lines(self, path: str, sha256: str, lines: range) -> bool:
        """Whether one of the ranges seen of this version holds them all."""
        file_reads = [file_read for file_read in self._by_path[path] if file_read.sha256 == sha256]
        return self.saw_whole(path, sha256) or any(
            s.first <= lines.start and lines.stop <= s.last + 1 for s in file_reads
        )

    def is_stale(self, path: str, sha256: str) -> bool:
        """Whether the model has seen the file, but not this version of it."""
        versions = {file_read.sha256 for file_read in self._by_path[path]}
        return bool(versions) and sha256 not in versions

    def saw_whole(self, path: str, sha256: str) -> bool:
        """Whether the ranges seen of this version leave no gap."""
        file_reads = [
            file_read for file_read in self._by_path[path] if file_read.sha256 == sha256 and not file_read.has_cuts
        ]
        seen_up_to = 0
        for file_read in sorted(file_reads, key=lambda file_read: file_read.first):
            if file_read.first > seen_up_to + 1:
                return False
            seen_up_to = max(seen_up_to, file_read.last)
            if seen_up_to >= file_read.total:
                return True
        return False


def refuse_placeholders(path: str, old: str, new: str, forced: bool) -> None:
    """Refuse a comment such as "rest unchanged", in whatever syntax, that is written where code used to be."""
    old_lines = _lines(old)
    new_lines = _lines(new)
    added = new_lines - old_lines
    code_lines_gone = sum(count for line, count in (old_lines - new_lines).items() if not _COMMENT_LINE.match(line))
    suspects = [line for line in added if _POSSIBLE_PLACEHOLDER.search(line)]
    if not code_lines_gone or not suspects:
        return

    lost_names = _defined_names(path, old) - _defined_names(path, new)
    loss = listed(sorted(lost_names)) or counted(code_lines_gone, "line")
    shrinks_sharply = code_lines_gone >= 2 * added.total()
    for line in suspects:
        message = f"`{line}` would replace real code, losing {loss}. Write every line, or send an edit."
        is_plain = _PLAIN_PLACEHOLDER.search(line)
        if _ELLIPSIS.match(line) or (is_plain and lost_names):
            raise Refusal(message)  # this is certain, so insisting does not help
        if not forced and (is_plain or lost_names or shrinks_sharply):
            raise Refusal(f'{message} If it is a real comment, add force="true" to the tag.')


def refuse_fragment(path: str, old: str, new: str, intent: str, other_blocks: str) -> None:
    """Refuse a whole-file write that is only a part of the file.

    A definition may go if `intent` (the request and the step) asks for that, if it has moved into one of the reply's
    `other_blocks`, or if a new one takes its place.
    """
    if not new.strip():
        is_asked_for = _ASKS_TO_EMPTY.search(intent) and path.rpartition("/")[2] in intent
        if old.strip() and not is_asked_for:
            raise Refusal(f"This would empty the file. {_HOW_TO_INSIST}")
        return

    old_names = _defined_names(path, old)
    new_names = _defined_names(path, new)
    is_restructuring = bool(_ASKS_TO_RESTRUCTURE.search(intent))
    unexplained = old_names - new_names - _defined_names(path, other_blocks)
    if is_restructuring:
        unexplained -= set(re.findall(r"\w+", intent))
    may_be_renames = is_restructuring or bool(old_names & new_names)
    replacements = len(new_names - old_names) if may_be_renames else 0
    if len(unexplained) > replacements:
        raise Refusal(f"This would drop {listed(sorted(unexplained), 30)}. {_HOW_TO_INSIST}")

    old_length = _lines(old).total()
    new_length = _lines(new).total()
    removal_explains_it = bool(old_names - new_names) and not unexplained
    if old_length >= _FEWEST_LINES_GUARDED and new_length < old_length / 2 and not removal_explains_it:
        raise Refusal(f"This would leave {new_length} of the file's {old_length} lines. {_HOW_TO_INSIST}")


def _lines(text: str) -> Counter[str]:
    return Counter(line.strip() for line in text.splitlines() if line.strip())


def _defined_names(path: str, text: str) -> set[str]:
    if not text:
        return set()
    return {definition.name for definition in definitions(path, text)}
