"""Reads the files that people write for us: settings, plans and lists of tasks."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cli_engineer.errors import UsageError

_MEGABYTE = 1_000_000


def decode_document(data: bytes, source: object, errors: str = "strict") -> str:
    """Unicode as editors and Windows save it, with any mark and line ends. No other encoding is guessed at."""
    try:
        text = data.decode(json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"Line {line} of {source} is not {error.encoding.upper()}. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_document(path: Path, limit: int = _MEGABYTE, errors: str = "strict") -> str:
    """`errors` is "replace" for a file that is not ours alone, and whose other lines do not concern us."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error
    if len(data) > limit:
        raise UsageError(f"{path} is larger than the limit of {limit // _MEGABYTE} MB. Is it the right file?")
    return decode_document(data, path, errors)


@contextmanager
def refusing_deep_nesting(place: object) -> Iterator[None]:
    """The parsers of JSON and TOML recurse for each level."""
    try:
        yield
    except RecursionError:
        raise UsageError(f"{place} is nested too deeply to read. Is it the right file?") from None


def explain_json(error: json.JSONDecodeError) -> str:
    """Show the place where a document stops being JSON."""
    near = error.doc[max(error.pos - 15, 0) : error.pos + 15]
    return f"not JSON near {near!r} ({error.msg}). Comments, code fences and trailing commas are not allowed"
