"""Help pages in sections, as plain text. Typer groups them only through rich, which is slow to load."""

from collections.abc import Iterable
from typing import Any

from typer.core import TyperCommand, TyperGroup

_Row = tuple[str, str]
"""A name and its help."""


class Command(TyperCommand):
    """The help page of one command."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        visible = [parameter for parameter in self.get_params(ctx) if not getattr(parameter, "hidden", False)]
        arguments = [piece.upper() for parameter in visible for piece in parameter.get_usage_pieces(ctx)]
        return ["[OPTIONS]", *arguments]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write_sections(formatter, _parameter_rows(self, ctx))


class Group(TyperGroup):
    """The help page that lists the commands."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        commands = [(_section_of(command), (name, command.help or "")) for name, command in self.commands.items()]
        _write_sections(formatter, [*commands, *_parameter_rows(self, ctx)])


def _parameter_rows(command: TyperCommand | TyperGroup, ctx: Any) -> list[tuple[str, _Row]]:
    rows = []
    for parameter in command.get_params(ctx):
        if row := parameter.get_help_record(ctx):  # a hidden parameter has none
            rows.append((_section_of(parameter), row))
    return rows


def _section_of(item: object) -> str:
    if section := getattr(item, "rich_help_panel", None):
        return str(section)
    return "Arguments" if getattr(item, "param_type_name", "") == "argument" else "Options"


def _write_sections(formatter: Any, rows: Iterable[tuple[str, _Row]]) -> None:
    sections: dict[str, list[_Row]] = {}
    for section, row in rows:
        sections.setdefault(section, []).append(row)
    for title, section_rows in sections.items():
        with formatter.section(title):
            formatter.write_dl(section_rows)
