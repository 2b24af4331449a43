"""Shows a file to a model: as many lines as fit, with secrets masked, and a record of which lines those were."""

from dataclasses import dataclass

from cli_engineer.core.records.files import Sight
from cli_engineer.core.text import size
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.textfile import bare_lines


@dataclass(frozen=True)
class Excerpt:
    """Part or all of a file, inside a `<file>` tag."""

    text: str
    sight: Sight


def excerpt(
    workspace: Workspace, name: str, budget: int, first: int = 1, last: int | None = None, numbered: bool = False
) -> Excerpt:
    """Lines `first` to `last`, as far as they fit in `budget` bytes. Raises Refusal if the file may not be read."""
    path = workspace.locate(name)
    file, sha256 = workspace.read(path)
    lines = bare_lines(workspace.secrets.mask(file.text))

    shown = []
    for number, line in enumerate(lines[first - 1 : last], first):
        text = f"{number}| {line}" if numbered else line
        budget -= size(text) + 1
        if budget < 0:
            break
        shown.append(text)
    sight = Sight(path=path, sha256=sha256, first=first, last=first + len(shown) - 1, total=len(lines))

    attributes = f'path="{path}"'
    if len(shown) < len(lines):
        attributes += f' lines="{first}-{sight.last} of {len(lines)}"'
    if budget < 0:
        shown.append(f"[Line {sight.last + 1} and later did not fit. Use read_file or search for them.]")
    return Excerpt("\n".join([f"<file {attributes}>", *shown, "</file>"]), sight)
