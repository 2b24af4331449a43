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
        ("error", "regression", "my%20api/calc.py", 6),
        ("error", "gate", "my%20api/calc.py", 1),
        ("error", "gate", "my%20api/calc.py", 2),
    ]


def test_a_broken_test_is_put_on_the_line_that_broke_it_and_each_rule_has_what_github_requires(user):
    other = "def double(a):\n    return a + a\n\n\n"
    user.has({"calc.py": other + GOOD, "test_calc.py": TEST}, git=True)
    user.has({"calc.py": other.replace("a + a", "2 * a") + BAD})
    sarif = user.types("verify", "--format", "sarif")
    assert (
        places(sarif.out) == [("error", "regression", "calc.py", 6)] and "sarif-schema-2.1.0" in sarif.json["$schema"]
    )
    [run] = sarif.json["runs"]
    [test] = [related["physicalLocation"] for related in run["results"][0]["relatedLocations"]]
    assert (test["artifactLocation"]["uri"], test["region"]["startLine"]) == ("test_calc.py", 4)
    [rule] = run["tool"]["driver"]["rules"]
    assert all(rule[field]["text"] for field in ("shortDescription", "fullDescription", "help"))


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


def runs_the_action(user, tmp_path, inputs, before="", queue="", **variables):
    """Its last step, as a runner starts it, with this installation in place of the one that it makes."""
    (tmp_path / "runner").mkdir(exist_ok=True)
    if not (tmp_path / "runner/cli-engineer").exists():
        (tmp_path / "runner/cli-engineer").symlink_to(sys.prefix)
    contexts = {f"inputs.{name}": inputs.get(name, about["default"]) for name, about in ACTION["inputs"].items()}
    contexts |= {"github.event.before": before, "github.event.merge_group.base_sha": queue}
    contexts["github.event.repository.default_branch"] = "trunk"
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
    assert places(user.reads("found.sarif")) == [("error", "regression", "calc.py", 2)]


def test_the_action_judges_a_push_with_the_checks_that_it_is_given(user, tmp_path):
    user.has({"calc.py": BAD}, git=True)
    before = user.git("rev-parse", "HEAD").strip()
    user.has({"calc.py": GOOD}, git=True)
    inputs = {"check": "true\ntest -f 'calc.py'\n"}
    done = runs_the_action(user, tmp_path, inputs, before)
    assert done.returncode == 0 and "`true`" in done.stdout and "`test -f 'calc.py'`" in done.stdout
    assert runs_the_action(user, tmp_path, inputs | {"require-verified": "true"}, before).returncode == 1


@pytest.mark.parametrize("event", ["a merge queue", "a new branch", "a forced push to the default branch"])
def test_the_action_always_has_a_base(user, tmp_path, event):
    user.has({"calc.py": GOOD, "test_calc.py": TEST, "setup.py": ""}, git=True)
    start = user.git("rev-parse", "HEAD").strip()
    user.has({"calc.py": BAD}, git=True)
    user.git("update-ref", "refs/remotes/origin/trunk", start if event == "a new branch" else "HEAD")
    user.has({"setup.py": "touched_by = 'an earlier step'\n"})
    done = runs_the_action(user, tmp_path, {}, before="0" * 40, queue=start if event == "a merge queue" else "")
    assert done.returncode == 1 and "test_calc.py::test_add fails" in done.stdout


def test_the_action_withholds_nothing_that_the_job_gave_it(user, tmp_path):
    wants = "import os\nassert os.environ['POSTGRES_PASSWORD'] and os.environ['PIP_CACHE_DIR'] == 'the-jobs'\n"
    user.has({"calc.py": GOOD, "test_calc.py": TEST, "conftest.py": wants}, git=True)
    user.has({"calc.py": BAD}, git=True)
    done = runs_the_action(user, tmp_path, {"base": "HEAD~1"}, POSTGRES_PASSWORD="x", PIP_CACHE_DIR="the-jobs")
    assert done.returncode == 1 and "test_calc.py::test_add fails" in done.stdout


def test_the_action_fails_where_it_cannot_tell(user, tmp_path):
    user.has({"calc.py": GOOD, "test_calc.py": "import zz_absent\n" + TEST}, git=True)
    user.has({"calc.py": BAD}, git=True)
    done = runs_the_action(user, tmp_path, {"base": "HEAD~1"})
    assert done.returncode == 4 and done.stdout.startswith("::error file=test_calc.py,")


def test_a_pull_request_for_another_folder_passes_and_leaves_an_empty_sarif_file(user, tmp_path):
    user.has({"api/calc.py": GOOD, "api/test_calc.py": TEST}, git=True)
    user.has({"web/page.js": "let x;\n"}, git=True)
    inputs = {"base": "HEAD~1", "working-directory": "api", "sarif-file": "found.sarif", "require-verified": "true"}
    done = runs_the_action(user, tmp_path, inputs)
    assert (done.returncode, places(user.reads("found.sarif"))) == (0, []) and "no file in this folder" in done.stdout


def test_the_action_reads_a_checkout_of_another_owner_and_the_command_passes_on_gits_refusal(user, tmp_path):
    user.has({"calc.py": GOOD, "test_calc.py": TEST}, git=True)
    user.has({"calc.py": BAD}, git=True)
    user.sets(GIT_TEST_ASSUME_DIFFERENT_OWNER="1")
    refused = user.types("verify", "--base", "HEAD~1")
    assert refused.code == 2 and "dubious ownership" in refused.err and "safe.directory" in refused.err
    assert runs_the_action(user, tmp_path, {"base": "HEAD~1"}).returncode == 1
