"""Rewrites the reference tables in these pages from the code: `python docs/generate.py`."""

import json
import re
from pathlib import Path
from typing import Any

from typer.main import get_command

from cli_engineer.config.settings import Settings
from cli_engineer.config.trust import GUARDED
from cli_engineer.events import EVENT_TYPES, BaseEvent
from cli_engineer.frontends.cli.app import app
from cli_engineer.models.providers import PROVIDERS

Rows = list[list[str]]
COMMANDS = get_command(app).commands
SECTION = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def code(value: object) -> str:
    return f"`{value}`" if value else ""


def commands() -> Rows:
    def spelled(argument: Any) -> str:
        name = argument.metavar or argument.name.upper()
        return name if argument.required else f"[{name}]"

    def usage(name: str) -> str:
        arguments = [p for p in COMMANDS[name].params if p.param_type_name == "argument" and not p.hidden]
        return " ".join([name, *map(spelled, arguments)])

    return [["Command", "Does"], *([code(usage(name)), command.help] for name, command in COMMANDS.items())]


def options() -> Rows:
    takers: dict[tuple[str, str], list[str]] = {}
    for name, command in COMMANDS.items():
        for option in (p for p in command.params if p.param_type_name == "option"):
            spelled = f"{', '.join(reversed(option.opts))} {option.metavar or ''}".strip()
            takers.setdefault((spelled, option.help), []).append(name)

    ask_a_model = {name for name, command in COMMANDS.items() if any(p.name == "jobs" for p in command.params)}

    def scope(names: list[str]) -> str:
        if len(names) == len(COMMANDS):
            return "all"
        if not ask_a_model.issubset(names):
            return ", ".join(map(code, names))
        return ", ".join(["all that ask a model", *(code(name) for name in names if name not in ask_a_model)])

    rows = [[code(spelled), meaning, scope(names)] for (spelled, meaning), names in takers.items()]
    return [["Option", "Meaning", "Commands"], *sorted(rows, key=lambda row: row[2], reverse=True)]


def settings() -> Rows:
    defaults = Settings().model_dump(mode="json", warnings=False)
    rows = [["Setting", "Default", "Meaning", "Needs trust"]]
    for name, field in Settings.model_fields.items():
        default = "" if defaults[name] in (None, [], {}) else json.dumps(defaults[name])
        rows.append([code(name), code(default), field.description, "yes" * (name in GUARDED)])
    return rows


def providers() -> Rows:
    rows = [["Provider", "API", "Key", "Address", "Default model"]]
    for p in PROVIDERS.values():
        address = " or ".join(map(code, filter(None, [p.url_variable, p.url])))
        rows.append(
            [
                code(p.name),
                p.api.name.capitalize(),
                "`login`" if p.spends_a_plan else " or ".join(map(code, p.key_variables)),
                address,
                code(p.default_model),
            ]
        )
    return rows


def events() -> Rows:
    rows = [["Type", "Fields"]]
    for name, kind in EVENT_TYPES.items():
        rows.append([code(name), ", ".join(code(f) for f in kind.model_fields if f not in BaseEvent.model_fields)])
    return rows


def refreshed(page: str) -> str:
    def table(found: re.Match[str]) -> str:
        makers = {maker.__name__: maker for maker in (commands, options, settings, providers, events)}
        head, *rows = makers[found[2]]()
        lines = [f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows)]
        return "".join([found[1], *lines, found[3]])

    return SECTION.sub(table, page)


if __name__ == "__main__":
    for path in Path(__file__).parent.glob("*.md"):
        path.write_text(refreshed(path.read_text("utf-8")), "utf-8")
