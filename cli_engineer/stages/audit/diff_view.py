"""A change as the model that audits it is shown it: the diff with line numbers, and the code that depends on it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from cli_engineer.artifacts.line_diff import LineMatcher
from cli_engineer.core.text import one_line
from cli_engineer.proof.change import ChangeSet, Edit
from cli_engineer.toolchains.registry import is_source_code
from cli_engineer.workspace.syntax import definitions
from cli_engineer.workspace.textfile import bare_lines

_CONTEXT = 15
_LONGEST_LINE = 2000
_MOST_NAMES = 20
_MOST_USES = 8


def numbered_diff(edit: Edit, change: ChangeSet) -> str:
    """The numbers are those of the new text, which is what a finding has to cite."""
    old = bare_lines(change.store.text(edit.change.before) or "")
    new = bare_lines(change.store.text(edit.change.after) or "")
    hunks = []
    for group in LineMatcher(old, new).get_grouped_opcodes(_CONTEXT):
        lines = []
        for operation, old_start, old_end, new_start, new_end in group:
            if operation != "equal":
                lines += [f"|-{text[:_LONGEST_LINE]}" for text in old[old_start:old_end]]
            mark = " " if operation == "equal" else "+"
            lines += [f"{index + 1}|{mark}{new[index][:_LONGEST_LINE]}" for index in range(new_start, new_end)]
        hunks.append("\n".join(lines))
    status = "changed" if edit.change.after else "deleted"
    if edit.is_new:
        status = "new"
    body = "\n...\n".join(hunks) or "(no line of text changed)"
    return f'<diff path="{edit.path}" status="{status}">\n{body}\n</diff>'


def uses_of_what_changed(edits: Sequence[Edit], change: ChangeSet) -> str:
    """The lines elsewhere that name a function or a type that was changed or removed."""
    names = list(dict.fromkeys(name for edit in edits if edit.changes_code for name in _changed_names(edit)))
    if not names:
        return ""
    pattern = re.compile(rf"\b({'|'.join(map(re.escape, names[:_MOST_NAMES]))})\b")
    changed_lines = {edit.path: set(edit.changed_lines) for edit in change.edits}
    uses = defaultdict(list)
    for path in sorted(filter(is_source_code, change.listing), key=change.is_test):
        text = change.workspace.text(path)
        for number, line in enumerate(bare_lines(text) if pattern.search(text) else [], 1):
            if (found := pattern.search(line)) and number not in changed_lines.get(path, ()):
                uses[found[1]].append(f"{path}:{number}: {one_line(line, 160)}")

    shown = []
    for name, places in uses.items():
        shown += places[:_MOST_USES]
        if len(places) > _MOST_USES:
            shown.append(f"[{len(places) - _MOST_USES} more lines name {name}]")
    return "\n".join(shown)


def _changed_names(edit: Edit) -> Iterator[str]:
    """A new one has no users but those in the diff, and a name such as `__init__` would find any class."""
    old_names = dict.fromkeys(found.name for found in definitions(edit.path, edit.old.text))
    present = definitions(edit.path, edit.new.text)
    yield from (name for name in old_names if name not in {found.name for found in present})
    for line in edit.changed_lines:
        above = [found.name for found in present if found.line <= line and not found.name.startswith("__")]
        if above and above[-1] in old_names:
            yield above[-1]
