"""make, as far as a Makefile has a `test` target or one that lints. It names its tests only if they write TAP."""

import re
from collections.abc import Iterator

from cli_engineer.toolchains.toolchain import Gates, Project, RunnerOutput, Tests, Toolchain

_GATE_TARGETS = ("lint", "typecheck", "type-check", "format-check", "fmt-check", "check-format")


def _rule(target: str, makefile: str) -> str:
    """The target with its recipe, or nothing."""
    rule = re.search(rf"^{target}\s*:(?!=).*(?:\r?\n\t.*)*", makefile, re.MULTILINE)
    return rule[0] if rule else ""


def _test_rule(makefile: str) -> str:
    return _rule("test", makefile)


def _test_command(project: Project) -> str | None:
    return "make test" if _test_rule(project.text("Makefile")) else None


def _recipe(project: Project, command: str) -> str:
    rule = _rule(command.removeprefix("make "), project.text("Makefile"))
    return rule.partition("\n")[2]


def _gates(project: Project) -> Iterator[str]:
    makefile = project.text("Makefile")
    return (f"make {target}" for target in _GATE_TARGETS if _rule(target, makefile))


TOOLCHAIN = Toolchain(
    order=90,  # last, because its targets often only run another toolchain's commands
    delegates_to=_recipe,
    tests=Tests(
        command=_test_command,
        runners=(r"make (test|check)\b",),
        settings=(r"[Mm]akefile",),
        scripts={"makefile": _test_rule},
    ),
    gates=Gates(commands=_gates, programs=(rf"make ({'|'.join(_GATE_TARGETS)})",)),
    output=RunnerOutput(cannot_start=(r"No rule to make target 'test'", r"No targets specified", r"make: .*Error 127")),
)
