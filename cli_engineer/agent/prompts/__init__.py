"""Prompts are prose, kept as Markdown beside this file."""

from functools import cache
from pathlib import Path
from string import Template


@cache
def _template(name: str) -> Template:
    return Template((Path(__file__).parent / f"{name}.md").read_text("utf-8").strip())


def render(name: str, /, **values: object) -> str:
    """A `$variable` without a value is an error."""
    return _template(name).substitute(values)
