"""`verify --format`, and the action that is built on it."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support.replies import BAD, GOOD, TEST

from cli_engineer.frontends.pull_request import fenced, inline

ACTION = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_text())
RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
HOSTILE = """import pytest
from calc import add


@pytest.mark.parametrize("name", ["<img src=x> `` @someone [a](b) | 100%"])
def test_add(name):
    print("\\n::error file=x::forged\\n  ::stop-commands::x\\n##[error]forged\\n```\\n</details><script>")
    assert add(2, 2) == 4
"""


def places(sarif):
    results = json.loads(sarif)["runs"][0]["results"]
    found = [(result, result["locations"][0]["physicalLocation"]) for result in results]
    return [(r["level"], r["ruleId"], at["artifactLocation"]["uri"], at["region"]["startLine"]) for r, at in found]


def test_each_finding_lands_on_its_line_counted_from_the_top_of_the_repository(user):
    user.has({"my api/calc.py": GOOD, "my api/test_calc.py": TEST, "my api/ruff.toml": ""}, git=True)
    user.has({"my api/calc.py": f"import os\nimport re\n\n\n{BAD}"})
    out = user.types("verify", "-w", "my api", "--format", "sarif")
    assert out.code == 1
    assert places(out.out) == [
        ("error", "regression", "my%20api/test_calc.py", 4),
        ("error", "gate", "my%20api/calc.py", 1),
        ("error", "gate", "my%20api/calc.py", 2),
    ]


def test_a_finding_with_no_line_goes_where_the_code_changed_and_good_news_goes_nowhere(user):
    user.has({"calc.py": GOOD, "test_calc.py": TEST, "README.md": ""}, git=True)
    user.has({"README.md": "Hello\n", "calc.py": f"{GOOD}\n\ndef double(a):\n    return 2 * a\n"})
    assert ("warning", "witness", "calc.py", 3) in places(user.types("verify", "--format", "sarif").out)
    user.has({"test_double.py": "from calc import double\n\n\ndef test_double():\n    assert double(3) == 6\n"})
    out = user.types("verify", "--format", "sarif")
    assert (out.code, places(out.out)) == (0, [])


def test_a_tests_name_and_output_are_no_workflow_commands(user, tmp_path):
    user.has({"calc.py": GOOD, "a,b/test_calc.py": HOSTILE}, git=True)
    user.has({"calc.py": BAD})
    (summary := tmp_path / "summary.md").write_text("An earlier step's.\n")
    user.sets(GITHUB_STEP_SUMMARY=str(summary))
    out = user.types("verify", "--format", "github")
    (command,) = [line for line in (out.out + out.err).splitlines() if line.lstrip().startswith("::")]
    assert command.startswith("::error file=a%2Cb/test_calc.py,line=6,title=") and "100%25" in command
    assert "forged" in out.out and "##[" not in out.out
    assert summary.read_text().startswith("An earlier step's.\n\n### CLI Engineer: not ready\n")


def test_a_tests_name_and_output_are_no_markup(user):
    user.has({"calc.py": GOOD, "test_calc.py": HOSTILE}, git=True)
    user.has({"calc.py": BAD})
    page = RENDERER.render(user.types("verify", "--format", "markdown").out)
    assert set(re.findall(r"<(\w+)", page)) == {"h3", "p", "ul", "li", "strong", "code", "pre", "details", "summary"}
    assert page.count("</details>") == 1 and "forged" in page
    assert "@someone" not in re.sub(r"<code.*?</code>", "", page, flags=re.S)


@given(st.text("ab1 \n`*_~[]()<>&#@!|\\:/.,-"))
def test_any_text_stays_text(text):
    (paragraph,) = [token for token in RENDERER.parse(f"Blocks: {inline(text)}") if token.type == "inline"]
    assert {token.type for token in paragraph.children} <= {"text", "code_inline"}
    assert not re.search(r"[@#<`]|://", "".join(t.content for t in paragraph.children if t.type == "text"))
    assert [token.type for token in RENDERER.parse(fenced(text))] == ["fence"]


@pytest.mark.parametrize("words", [["--format", "sarif", "--json"], ["--format", "html"], ["--sarif", "no/such.sarif"]])
def test_a_wrong_form_is_refused_before_anything_runs(user, words):
    user.has({"calc.py": GOOD}, git=True)
    user.has({"calc.py": BAD})
    out = user.types("verify", *words)
    assert out.code == 2 and "Judging" not in out.err


def runs_the_action(user, tmp_path, inputs, before="", **variables):
    """Its last step, as a runner starts it, with this installation in place of the one that it makes."""
    (tmp_path / "runner").mkdir(exist_ok=True)
    if not (tmp_path / "runner/cli-engineer").exists():
        (tmp_path / "runner/cli-engineer").symlink_to(sys.prefix)
    contexts = {f"inputs.{name}": inputs.get(name, about["default"]) for name, about in ACTION["inputs"].items()}
    contexts["github.event.before"] = before
    step = ACTION["runs"]["steps"][-1]
    variables |= {name: contexts[value.strip("${} ")] for name, value in step["env"].items()}
    variables["RUNNER_TEMP"] = str(tmp_path / "runner")
    script = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
    return subprocess.run(script, cwd=user.cwd, env=os.environ | variables, capture_output=True, text=True)


def test_the_action_judges_a_pull_request_against_its_target(user, tmp_path):
    user.has({"calc.py": GOOD, "test_calc.py": TEST}, git=True)
    user.git("update-ref", "refs/remotes/origin/$(false)", "HEAD")
    user.has({"calc.py": BAD}, git=True)
    done = runs_the_action(user, tmp_path, {"sarif-file": "found.sarif"}, GITHUB_BASE_REF="$(false)")
    assert done.returncode == 1 and done.stdout.startswith("::error file=test_calc.py,line=4,")
    assert places(user.reads("found.sarif")) == [("error", "regression", "test_calc.py", 4)]


def test_the_action_judges_a_push_with_the_checks_that_it_is_given(user, tmp_path):
    user.has({"calc.py": BAD}, git=True)
    before = user.git("rev-parse", "HEAD").strip()
    user.has({"calc.py": GOOD}, git=True)
    inputs = {"check": "true\ntest -f 'calc.py'\n"}
    done = runs_the_action(user, tmp_path, inputs, before)
    assert done.returncode == 0 and "`true`" in done.stdout and "`test -f 'calc.py'`" in done.stdout
    assert runs_the_action(user, tmp_path, inputs | {"require-verified": "true"}, before).returncode == 1
