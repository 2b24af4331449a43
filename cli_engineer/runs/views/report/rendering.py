"""Fills in the templates of this folder, which escape every value."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from cli_engineer.core.records.findings import Verdict
from cli_engineer.core.records.result import Status
from cli_engineer.core.text import clip, counted, printable

if TYPE_CHECKING:
    import jinja2


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> "jinja2.Environment":
    """It keeps the compiled templates, and a batch writes its page again after each task."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_without_control_characters,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"clip": clip, "counted": counted, "tone": tone_of}
    return environment


def tone_of(verdict: str) -> str:
    """The CSS class of a verdict."""
    if verdict == Verdict.VERIFIED:
        return "good"
    return "bad" if verdict in (Status.NOT_READY.words, Status.FAILED.words) else "wary"


def _without_control_characters(value: object) -> object:
    """What a macro has rendered is markup already, and must stay so."""
    if hasattr(value, "__html__"):
        return value
    return printable(str(value))
