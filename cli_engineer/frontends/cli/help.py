"""Help pages in sections, as plain text. Typer groups them only through rich, which is slow to load."""

from collections.abc import Iterable
from typing import Any

from typer.core import TyperCommand, TyperGroup

Entry = tuple[object, tuple[str, str] | None]


def _write_sections(formatter: Any, entries: Iterable[Entry]) -> None:
    sections: dict[str, list[tuple[str, str]]] = {}
    for owner, row in entries:
        usual = "Arguments" if getattr(owner, "param_type_name", "") == "argument" else "Options"
        if row:
            sections.setdefault(getattr(owner, "rich_help_panel", None) or usual, []).append(row)
    for title, rows in sections.items():
        with formatter.section(title):
            formatter.write_dl(rows)


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        shown = [option for option in self.get_params(ctx) if not getattr(option, "hidden", False)]
        return ["[OPTIONS]", *(piece.upper() for option in shown for piece in option.get_usage_pieces(ctx))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write_sections(formatter, ((option, option.get_help_record(ctx)) for option in self.get_params(ctx)))


class Group(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write_sections(formatter, ((command, (name, command.help or "")) for name, command in self.commands.items()))
        _write_sections(formatter, ((option, option.get_help_record(ctx)) for option in self.get_params(ctx)))
