"""A specification in a file becomes part of the request, so that every stage has all of it."""

import re
from collections.abc import Iterable
from pathlib import Path

from cli_engineer.core.documents import read_document
from cli_engineer.errors import UsageError

_HEADING = "The specification, from {}:"
_DOCUMENT_NAME = re.compile(r"(?<![\w./~-])[\w./~-]+\.(?:md|markdown|rst|adoc)\b", re.IGNORECASE)
_PART_OF_ANY_PROJECT = ("readme", "changelog", "contributing", "license", "security", "agents", "claude")


def with_specifications(request: str, files: Iterable[Path]) -> str:
    """One that the request holds already, as that of a saved plan does, is not added again."""
    parts = [request]
    for file in files:
        heading = _HEADING.format(file.name)
        if heading in request:
            continue
        text = read_document(file.expanduser()).strip()
        if not text or "\0" in text:
            raise UsageError(f"{file} holds no text. Save the specification as plain text or Markdown.")
        parts += [heading, text]
    return "\n\n".join(parts)


def without_specifications(request: str) -> str:
    """The user's own words, without the names of the specifications that have been added to them."""
    words = _own_words(request)
    for name in _DOCUMENT_NAME.findall(words):
        if _HEADING.format(Path(name).name) in request:
            words = words.replace(name, "")
    return words


def _own_words(request: str) -> str:
    return request.partition(_HEADING.partition("{")[0])[0]


def documents_named_in(request: str, folder: Path) -> list[Path]:
    """Those that the user has at hand. A request for a README is not about the one that happens to be here."""
    names = dict.fromkeys(_DOCUMENT_NAME.findall(_own_words(request)))
    files = [folder / name for name in names if Path(name).stem.lower() not in _PART_OF_ANY_PROJECT]
    return [file for file in files if file.resolve().is_relative_to(folder) and file.is_file()]
