"""Reads the files that people write for us: settings, plans and lists of tasks."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from json import JSONDecodeError
from pathlib import Path

from cli_engineer.errors import UsageError

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_MEGABYTE = 1_000_000


def byte_order_mark(data: bytes) -> tuple[bytes, str | None]:
    """The mark that the data starts with, if any, and the encoding that it names."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return mark, encoding
    return b"", None


def decode_document(data: bytes) -> str:
    """Text as editors and Windows save it: with any mark and line ends, in UTF-8 or else the Western code page."""
    mark, encoding = byte_order_mark(data)
    body = data.removeprefix(mark)
    try:
        text = body.decode(encoding or "utf-8")
    except UnicodeDecodeError:
        text = body.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_document(path: Path, limit: int = _MEGABYTE) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error
    if len(data) > limit:
        raise UsageError(f"{path} is larger than the limit of {limit // _MEGABYTE} MB. Is it the right file?")
    return decode_document(data)


@contextmanager
def refusing_deep_nesting(place: object) -> Iterator[None]:
    """The parsers of JSON and TOML recurse for each level."""
    try:
        yield
    except RecursionError:
        raise UsageError(f"{place} is nested too deeply to read. Is it the right file?") from None


def explain_json(error: JSONDecodeError) -> str:
    """Show the place where a document stops being JSON."""
    near = error.doc[max(error.pos - 15, 0) : error.pos + 15]
    return f"not JSON near {near!r} ({error.msg}). Comments, code fences and trailing commas are not allowed"
