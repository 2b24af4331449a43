"""make, as far as a Makefile has a `test` target."""

import re

from cli_engineer.toolchains.toolchain import Project, RunnerOutput, Tests, Toolchain

_TEST_RULE = re.compile(r"^test\s*:.*(?:\r?\n\t.*)*", re.MULTILINE)


def _test_rule(makefile: str) -> str:
    """The `test` target with its recipe, or nothing."""
    rule = _TEST_RULE.search(makefile)
    return rule[0] if rule else ""


def _recipe(project: Project) -> str:
    return _test_rule(project.text("Makefile"))


def _test_command(project: Project) -> str | None:
    return "make test" if _recipe(project) else None


TOOLCHAIN = Toolchain(
    order=90,  # last, because its target often only runs another toolchain's suite
    tests=Tests(
        command=_test_command,
        delegates_to=_recipe,
        settings=(r"[Mm]akefile",),
        scripts={"makefile": _test_rule},
    ),
    output=RunnerOutput(cannot_start=(r"No rule to make target 'test'", r"No targets specified", r"make: .*Error 127")),
)
