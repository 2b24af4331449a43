"""What a new project's owner is told: where it is, and what to type."""

import shlex
import textwrap

from cli_engineer.core.records.result import Result
from cli_engineer.core.records.running import Recipe


def closing_words(result: Result) -> list[str]:
    """The last lines of the summary."""
    where = f"The project is in {result.workspace}"
    if result.workspace.parent == result.run_dir:
        where += "\n`cli-engineer export DIR` copies it out, clean, to be your own."
    return ["", where, *how_to_run(result.recipe, str(result.workspace))]


def how_to_run(recipe: Recipe | None, folder: str) -> list[str]:
    if recipe is None or not (recipe.tests or recipe.start):
        return []
    purposes = {"test": recipe.tests, "run": recipe.start}
    heading = f"To {' and '.join(purpose for purpose, command in purposes.items() if command)} it:"
    commands = [f"cd {shlex.quote(folder)}", *recipe.commands]
    address = [f"It then answers at {recipe.address}"] if recipe.address else []
    return [heading, *(textwrap.indent(command, "  ") for command in commands), *address]


def readme(title: str, recipe: Recipe) -> str:
    """For a project that has none."""
    commands = textwrap.indent("\n".join(recipe.commands), "    ")
    address = f"\nIt then answers at <{recipe.address}>.\n" if recipe.address else ""
    return f"# {title}\n\nIn this folder:\n\n{commands}\n{address}"
