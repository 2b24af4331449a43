"""What each role is told, and what it is spared."""

from support.replies import BAD, FIX, ONE, TEST, WHOLE, block, edit, writing

from cli_engineer.core.records.checks import Check, Source
from cli_engineer.proof.checks.runner import read_result
from cli_engineer.sandbox.process import Finished
from cli_engineer.toolchains.reports import read_tap

LONG = "".join(f"constant_{n} = {n}\n" for n in range(4000))


def test_the_repair_planner_sees_an_edit_deep_in_a_long_file_and_the_reviewer_no_stale_failure(user):
    user.has({"calc.py": LONG + BAD, "test_calc.py": TEST.replace("2, 2", "1, 3")})
    wrong = edit("calc.py", ("    return a - b", "    return a * b"))
    model = user.script(planner=writing("calc.py"), executor=[wrong, "NO CHANGE NEEDED", FIX.replace("a - b", "a * b")])
    assert user.asks("fix add").verdict == (0, True)
    assert "-    return a - b\n+    return a * b" in model.asked("planner")[1].text
    assert "assert 3 == 4" in model.asked("planner")[1].text and "assert 3 == 4" not in model.asked("reviewer")[0].text


def test_a_check_of_the_plan_that_does_not_run_is_named(user):
    user.has({"calc.py": BAD, "test_calc.py": TEST})
    model = user.script(planner=writing("calc.py", checks=["pytest", "no-such-linter ."]), executor=FIX)
    (note,) = [note for note in user.asks("fix add").json["notes"] if "`no-such-linter .` did not run" in note]
    assert note in model.asked("reviewer")[0].text


def test_the_planner_hears_of_the_network_and_of_the_real_indentation(user):
    user.has({"b.py": "class B:\n\n    def f(self):\n        return 1\n"})
    model = user.script(planner=ONE, executor=WHOLE)
    user.asks("add a.py", "--allow-network")
    assert "may use the network" in model.requests[0].text and "indents with 4 spaces" in model.requests[0].text


def test_line_numbers_copied_into_a_search_are_pointed_out(user):
    user.has({"calc.py": BAD})
    model = user.script(
        planner=writing("calc.py"), executor=[FIX.replace("    return a - b", "2|     return a - b"), FIX]
    )
    assert user.asks("fix add").code == 0 and "line numbers" in model.asked("executor")[1].last


def test_passing_tests_are_counted_but_not_repeated():
    output = "ok 1 adds\nnot ok 2 divides\n  expected: 2\n1..2\n"
    result = read_result(
        Check(command="npm test", source=Source.PROJECT), Finished(1, output, 0), list(read_tap(output))
    )
    assert (result.tests, result.output) == ({"adds": True, "divides": False}, output.removeprefix("ok 1 adds\n"))


def test_a_review_reads_source_first_and_no_changelog(user):
    user.has(dict.fromkeys(("CHANGELOG", "a.md", "tests/test_z.py", "z.py"), LONG[:3000]))
    user.script(executor=lambda request: block("code_review.md", "Fine.\n"))
    steps = user.types("review", "--json", "--context-window", "4000").events("plan_created")[0]["plan"]["steps"]
    assert [step["files"] for step in steps] == [["z.py"], ["tests/test_z.py"], ["a.md"], ["code_review.md"]]


def test_a_bug_report_that_ends_in_its_request_is_about_the_project(user):
    user.has({"a.py": "x = 0\n"}, git=True)
    user.script(planner=ONE, executor=WHOLE)
    assert user.types("If I dump -1.5, I get --2.5. Please fix it.", "--json").json["workspace"] == str(user.cwd)
