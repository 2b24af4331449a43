"""`review --base` and `security --base`."""

import json

import pytest
from support.replies import APPROVE, BAD, FENCE, GOOD, TEST, block, command, own_step, reject
from support.service import error

SHOWS_IT = "python -c 'from calc import add; assert add(2, 3) == 5, \"not five\"'"
TIMES = GOOD.replace("a + b", "a * b")  # which the test of 2 and 2 does not notice


def finding(reproduction, place="calc.py:2"):
    heading = f"# Review\n\nSee calc.py:1.\n\n## [major] {place} It multiplies\n\nTotals come out wrong.\n"
    return f"{heading}\n{FENCE}sh reproduce\n# Two and three.\n{reproduction}\n{FENCE}\n"


@pytest.fixture
def branch(user):
    unrelated = {f"lib/m{n}.py": f"def unrelated_{n}():\n    return {n}\n" * 100 for n in range(30)}
    user.has(
        {"calc.py": GOOD, "test_calc.py": TEST, "cart.py": "import calc\n\ntotal = calc.add(1, 2)\n", **unrelated},
        git=True,
    )
    user.git("branch", "-M", "main")
    user.git("checkout", "-qb", "topic")
    user.has({"calc.py": TIMES}, git=True)


@pytest.mark.parametrize(("kind", "report"), [("review", "code_review.md"), ("security", "security_report.md")])
def test_the_model_gets_the_diff_its_callers_and_the_proof_and_its_finding_is_reproduced(user, branch, kind, report):
    user.has({"code_review.md": "An earlier review.\n"})
    model = user.script(executor=[command("touch made.txt; echo $((6 * 7))"), block(report, finding(SHOWS_IT))])
    out = user.types(kind, "--base", "main", "--json")
    first, second = model.asked("executor")
    assert "|-    return a + b\n2|+    return a * b" in first.text and "cart.py:3: total = calc.add(1, 2)" in first.text
    assert "No test fails without this change" in first.text and "unrelated" not in first.text
    assert "42" in second.last and not (user.cwd / "made.txt").exists()

    assert (out.code, out.json["files"], out.json["assessment"]["proof"]["files"]) == (0, [report], ["calc.py"])
    (found,) = out.json["assessment"]["findings"]
    assert (found["severity"], found["path"], found["line"]) == ("major", "calc.py", 2)
    assert found["text"] == "It multiplies\n\nTotals come out wrong." and found["reproduction"]["reproduced"]
    assert "calc.py:2: Reproduced" in user.reads(report) and "AssertionError: not five" in user.reads(report)
    assert "Major     calc.py:2 It multiplies (reproduced)" in out.json["summary"]
    assert "Not read" not in user.reads(report)


def test_a_line_that_is_not_there_and_a_command_that_passes_go_back_to_the_model(user, branch):
    reports = [finding(SHOWS_IT, "calc.py:9"), finding("python -c 'import calc'"), finding("false")]
    model = user.script(executor=[block("code_review.md", report) for report in reports])
    out = user.types("review", "--base", "main", "--json")
    assert "do not exist: calc.py:9" in model.asked("executor")[1].last
    assert "calc.py:2: Not reproduced" in model.asked("executor")[2].last
    assert "failed before the change too" in user.reads("code_review.md") and "reproduced" not in out.json["summary"]


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("# Review\ncalc.py:2 multiplies.\n", [("warning", 2)]),
        (
            "## Critical\n- `calc.py:2` multiplies.\n  Badly.\n- calc.py, line 1: a low risk.\n",
            [("error", 2), ("warning", 1)],
        ),
        ("### 1. Wrong sum\n- Severity: High\n- Where: calc.py:2\n", [("error", 2)]),
        ("All is well on example.com:8080 at 12:30.\n", []),
    ],
)
def test_findings_are_found_in_a_report_of_any_usual_shape(user, branch, report, expected):
    user.script(executor=block("code_review.md", report))
    results = json.loads(user.types("review", "--base=main", "--format=sarif", "--check=true").out)["runs"][0][
        "results"
    ]
    ours = [result for result in results if result["ruleId"].startswith("audit/")]
    assert [(r["level"], r["locations"][0]["physicalLocation"]["region"]["startLine"]) for r in ours] == expected


@pytest.mark.parametrize(("kind", "score"), [("security", "8.0"), ("review", None)])
def test_only_the_findings_of_a_security_audit_have_a_security_score(user, branch, kind, score):
    report = {"security": "security_report.md", "review": "code_review.md"}[kind]
    user.script(executor=block(report, finding(SHOWS_IT)))
    rules = json.loads(user.types(kind, "--base=main", "--format=sarif").out)["runs"][0]["tool"]["driver"]["rules"]
    [rule] = [rule for rule in rules if rule["id"] == "audit/major"]
    assert rule.get("properties", {}).get("security-severity") == score


def test_the_forms_for_a_pull_request_hold_the_findings_and_no_progress(user, branch):
    user.script(executor=block("code_review.md", finding(SHOWS_IT)))
    assert user.types("review", "--base=main", "--format=github").out.startswith("::error file=calc.py,line=2,")
    page = user.types("review", "--base=main", "--format=markdown").out
    assert page.startswith("### CLI Engineer: ready, not verified") and "**Major** at `calc.py:2`" in page


def test_a_large_change_is_read_in_parts_and_what_did_not_fit_is_named(user, branch):
    files = {f"new{n}.py": "".join(f"value_{n}_{line} = {line}\n" for line in range(200)) for n in range(5)}
    user.has({**files, "huge.py": "y = 1\n" * 9000})
    user.git("rm", "-q", "cart.py")
    model = user.script(executor=lambda r: block("code_review.md", "Fine.\n") if own_step(r) == "report" else "Fine.")
    model.rules = lambda request: error(400, code="context_length_exceeded") if request.tokens > 8000 else None
    assert (user.types("review", "--base=main", "--context-window=8000", "--check=true").code, model.rejected) == (
        0,
        [],
    )
    everything = "".join(request.text for request in model.requests)
    assert all(f"200|+value_{n}_199" in everything for n in range(5)) and "|-total = calc" in everything
    assert user.reads("code_review.md").endswith("1 file not read, or read only in part: huge.py.\n")


def test_a_revision_after_a_resume_runs_nothing_again_and_has_one_evidence_section(user, branch):
    def revised(request):
        return block("code_review.md", user.reads("code_review.md").replace("Totals", "All totals"))

    user.has({"calc.py": BAD})
    user.script(executor=block("code_review.md", finding(SHOWS_IT)), reviewer=[reject("Say more."), error(401)])
    first = user.types("review", "--base=main", "--json", "--max-iterations=1")
    checks = len(first.events("check_completed"))
    user.script(executor=revised, reviewer=APPROVE)
    out = user.types("resume", "--json", "--max-iterations=2")
    assert (out.code, len(out.events("check_completed"))) == (0, checks)
    assert user.reads("code_review.md").count("## Evidence") == 1 and "All totals" in user.reads("code_review.md")
    assert "The change since main: not ready." in out.json["summary"]


@pytest.mark.parametrize(
    ("words", "told"),
    [(["--base=nowhere"], "does not know"), (["--base=HEAD"], "nothing to judge"), (["--format=sarif"], "Add --base")],
)
def test_with_nothing_to_read_no_call_is_made(user, branch, words, told):
    out = user.types("review", *words)
    assert (out.code, user.service.requests) == (2, []) and told in out.err


def test_a_command_that_the_model_stands_by_costs_only_its_own_finding_the_mark(user, branch):
    model = user.script(executor=block("code_review.md", finding(SHOWS_IT) + finding("true", "cart.py:3")))
    out = user.types("review", "--base=main", "--json")
    assert [found["reproduction"]["reproduced"] for found in out.json["assessment"]["findings"]] == [True, False]
    assert len(model.asked("executor")) == 2 and "cart.py:3: Not reproduced" in user.reads("code_review.md")


def test_an_audit_that_failed_does_not_pass_for_a_clean_one(user, branch):
    user.script(executor=error(401))
    out = user.types("security", "--base=main", "--format=markdown", "--sarif=found.sarif")
    assert (out.code, out.out) == (3, "") and not (user.cwd / "found.sarif").exists()
