"""The manual is checked against the code, and its examples are run."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.replies import GOOD, ONE, TEST, WHOLE, approve, block, call, edit, plan, step
from typer.main import get_command

import cli_engineer
from cli_engineer.config.settings import Settings
from cli_engineer.config.sources import read_table
from cli_engineer.frontends.cli.app import app
from cli_engineer.frontends.cli.main import with_command
from cli_engineer.runs.batch.tasks import read_tasks

pytestmark = pytest.mark.end_to_end

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "artifacts/README.md"]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def examples(label):
    found = [text for page in PAGES for text in re.findall(rf"^```{label}\n(.*?)^```", page.read_text(), re.S | re.M)]
    assert found
    return found


@each_page
def test_reference_tables_are_current(page):
    refreshed = runpy.run_path(str(ROOT / "docs/generate.py"))["refreshed"]
    assert refreshed(page.read_text()) == page.read_text(), "run: python docs/generate.py"


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        text = (page.parent / path).read_text(errors="replace")
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in text.lower().replace("'", "").replace("?", "")


def test_the_commands_shown_parse():
    lines = [line for text in examples("sh") for line in re.findall(r"cli-engineer (.*)", text)]
    assert lines
    for name, *words in (with_command(shlex.split(line, comments=True)) for line in lines):
        assert not get_command(app).commands[name].make_context(name, words).params.get("second_argument")


def test_ci_runs_the_readmes_test_command():
    (command,) = [line for text in examples("sh") for line in text.splitlines() if ".venv/bin/pytest" in line]
    assert command in (ROOT / ".ci/run").read_text()


def test_the_shipped_config_holds_the_defaults_and_valid_examples(tmp_path):
    assert Settings(**read_table(ROOT / "config.toml")) == Settings()
    uncommented = re.sub(r"^# ([\w.-]+ = )", r"\1", (ROOT / "config.toml").read_text(), flags=re.M)
    for text in [uncommented, *examples("toml config.toml")]:
        (tmp_path / "config.toml").write_text(text)
        assert Settings(**read_table(tmp_path / "config.toml")) != Settings()


def test_the_example_plan_runs(user):
    user.has({"plan.json": examples("json plan.json")[0]})
    user.script(executor=[block("calc.py", GOOD), block("test_calc.py", TEST)])
    assert user.types("run", "--plan", "plan.json", "--json").verdict == (0, True)


@pytest.fixture
def leap_years(user):
    tests = "from dates import days_in_february\n" + "\n" * 2
    tests += "def test_leap_year():\n    assert days_in_february(2024) == 29\n\n\n"
    tests += "def test_common_year():\n    assert days_in_february(2023) == 28\n"
    code = "def days_in_february(year):\n    if year % 4 == 0:\n        return 29\n    return 28\n"
    user.has({"dates.py": code, "test_dates.py": tests, "ruff.toml": "line-length = 100\n"}, git=True)
    return user


def steady_lines(output):
    """Without the times."""
    return [re.sub(r" \([\d.]+ s\)", "", line) for line in output.splitlines() if line]


def test_the_worked_example_gets_its_receipt(leap_years):
    leap_years.git("apply", input=examples("diff leap.patch")[0].encode())
    printed = steady_lines(leap_years.types("verify").out)
    assert [steady_lines(receipt) for receipt in examples("text receipt")] == [printed, printed]


def test_the_walkthrough_shows_real_output(leap_years):
    last = "    assert days_in_february(1900) == 28"
    one_more = "\n\n\ndef test_fourth_century():\n    assert days_in_february(2000) == 29"
    leap_years.script(
        planner=plan(step("1", "dates.py", "test_dates.py", description="Apply the century rule, and test it.")),
        executor=[f"```diff\n{examples('diff leap.patch')[0]}```", edit("test_dates.py", (last, last + one_more))],
        reviewer=approve(summary="Centuries now follow the Gregorian rule."),
    )
    for session in "".join(examples("text walkthrough")).split("$ cli-engineer ")[1:]:
        words, _, shown = session.partition("\n")
        printed = steady_lines(leap_years.types(*shlex.split(words)).out)
        assert [line for line in dict.fromkeys(printed) if line in steady_lines(shown)] == steady_lines(shown)


def test_the_example_tasks_are_read(user):
    user.has({"tasks.jsonl": examples("json tasks.jsonl")[0]})
    assert [task.workspace for task in read_tasks(Path("tasks.jsonl"))] == [None, user.cwd]
    user.has({"night.jsonl": examples("json night.jsonl")[0]})
    assert len(read_tasks(Path("night.jsonl"))) == 2


def test_the_library_example_runs(user, capfdbinary):
    user.script(planner=ONE, executor=WHOLE)
    exec(examples("python follow.py")[0], {})
    assert capfdbinary.readouterr().out == b"wrote a.py\nready False ('a.py',)\n"


def test_the_example_tool_is_called(user):
    model = user.script(planner=ONE, executor=[call("exchange_rate", currency="GBP"), WHOLE])
    exec(examples("python tool.py")[0], {})
    assert "0.85" in model.asked("executor")[1].last


def test_the_example_stage_runs(user, capfdbinary):
    user.script(planner=ONE, executor=[WHOLE, block("README.md", "Hi\n")])
    exec(examples("python stage.py")[0], {})
    assert capfdbinary.readouterr().out.startswith(
        b"Ready, not tested. Please read the changed line. It has a README.\n"
    )


@pytest.fixture
def package(tmp_path):
    """A copy of the package, to be extended."""
    return shutil.copytree(ROOT / "cli_engineer", tmp_path / "extended/cli_engineer")


def verify_with(package):
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    command = [sys.executable, "-m", "cli_engineer", "verify"]
    return subprocess.run(command, env=environment, capture_output=True, text=True).stdout


@pytest.mark.skipif(not shutil.which("prove"), reason="needs Perl")
def test_the_example_ecosystem_verifies_a_change(user, package):
    (package / "toolchains/perl.py").write_text(examples("python perl.py")[0])
    module = "package Calc;\nsub add { $_[0] - $_[1] }\n1;\n"
    test = "use Test::More;\nuse Calc;\nis(Calc::add(2, 0), 2);\ndone_testing;\n"
    user.has({"lib/Calc.pm": module, "t/add.t": test}, git=True)
    user.has({"lib/Calc.pm": module.replace("-", "+"), "t/more.t": test.replace("0), 2", "2), 4")})
    assert "Ready, verified.\n  Shown     `prove -l t` fails before" in verify_with(package)


def test_the_example_probe_blocks_a_change(user, package):
    (package / "proof/probes/breakpoints.py").write_text(examples("python probe.py")[0])
    rounds = package / "proof/verification.py"
    with_the_probe = rounds.read_text().replace("(Conflicts(),", "(Conflicts(), Breakpoints(),")
    rounds.write_text(f"from cli_engineer.proof.probes.breakpoints import Breakpoints\n{with_the_probe}")
    user.has({"calc.py": GOOD}, git=True)
    user.has({"calc.py": f"{GOOD}breakpoint()\n"})
    assert "Not ready.\n  Blocks    calc.py:3 stops in the debugger." in verify_with(package)


def test_the_public_api_is_listed():
    assert all(f"`{name}" in (ROOT / "docs/library.md").read_text() for name in cli_engineer.__all__)


def test_the_architecture_lists_every_part_and_names_only_files_that_exist():
    page = (ROOT / "docs/architecture.md").read_text()
    package = ROOT / "cli_engineer"
    additions = (ROOT / "docs/library.md").read_text().partition("## Anything else")[2].partition("|")[2]
    named = set(re.findall(r"`([\w/]+(?:/|\.py))`", page + additions))
    assert [name for name in named if not (package / name).exists()] == []
    parts = {path.name for path in package.iterdir() if not path.name.startswith(("_", "py."))}
    assert parts <= {name.rstrip("/") for name in named}
