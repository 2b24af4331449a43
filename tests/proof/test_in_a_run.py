"""What a run adds to the proof: the plan's intent, the reviewer's answers, a second chance, and the journal."""

import hashlib
import json

import pytest
from support.replies import ADDS, BAD, FIX, GOOD, TEST, approve, block, edit, writing
from support.service import error

ONCE = ("--max-iterations", "1")
ZERO = TEST.replace("add(2, 2) == 4", "add(2, 0) == 2").replace("test_add", "test_zero")
GREEN = {"calc.py": BAD, "test_zero.py": ZERO}
FAIL_TO_PASS = block("test_calc.py", TEST)


def test_the_receipt_is_in_the_summary_in_show_and_in_the_report(user):
    user.has(GREEN)
    user.script(planner=writing("calc.py", "test_calc.py"), executor=FIX + FAIL_TO_PASS)
    out = user.asks("fix add")
    shown = "test_calc.py::test_add fails before the change and passes after"
    assert out.json["summary"].split("\n")[:3] == [
        "Ready, verified. Tests hold the changed line. Fine.",
        f"  Shown     {shown}",
        "  Held      2 tests",
    ]
    assert shown in user.types("show").out and f"<dd>{shown}</dd>" in (out.run_dir / "report.html").read_text()
    proof = json.loads((out.run_dir / "proof.json").read_text())
    assert proof["verified"] and proof["hashes"]["calc.py"] == hashlib.sha256(GOOD.encode()).hexdigest()
    assert proof["checks"][0]["check"]["command"] == "python -m pytest -q"


def test_work_without_a_witness_is_sent_back_for_one(user):
    user.has(GREEN)
    model = user.script(planner=writing("calc.py"), executor=[FIX, FAIL_TO_PASS])
    out = user.asks("fix add")
    assert (out.verdict, out.json["iterations"]) == ((0, True), 2)
    assert "No test fails without this change" in model.asked("executor")[1].text
    assert len(model.asked("planner")) == len(model.asked("reviewer")) == 1


def test_it_is_not_sent_back_again_if_that_did_not_help(user):
    user.has(GREEN)
    user.script(planner=[writing("calc.py"), writing("notes.md")], executor=[FIX, block("notes.md", "It adds.\n")])
    out = user.asks("fix add")
    assert (out.verdict, out.json["iterations"]) == ((0, False), 2)


def test_a_fault_that_the_review_finds_after_a_round_of_tests_is_not_put_down_to_them(user):
    user.has(GREEN)
    wanted = writing("calc.py", requirements=[{"id": "R1", "text": "It has a docstring."}])
    reviews = [approve(requirements=[{"id": "R1", "met": met}]) for met in (False, True)]
    documents = edit("calc.py", ("    return a + b", '    """The sum."""\n    return a + b'))
    model = user.script(planner=wanted, executor=[FIX, FAIL_TO_PASS, documents], reviewer=reviews)
    assert user.asks("fix add").json["iterations"] == 3
    assert "before tests were added" not in model.asked("executor")[-1].text


def test_a_wrong_test_does_not_cost_the_ready_work(user):
    user.has(GREEN)
    wrong = block("test_calc.py", TEST.replace("4", "5"))
    user.script(planner=[writing("calc.py"), writing("test_calc.py")], executor=[FIX, wrong])
    out = user.asks("fix add", "--max-iterations", "2")
    assert (out.verdict, out.json["files"], user.reads("calc.py")) == ((0, False), ["calc.py"], GOOD)
    assert "did not work out" in out.json["summary"] and "test_calc.py::test_add" in out.json["summary"]
    assert json.loads((out.run_dir / "proof.json").read_text())["files"] == ["calc.py"]


@pytest.mark.parametrize("expect", ["same_behaviour", "no_code"])
def test_a_later_plan_cannot_lower_the_bar(user, expect):
    user.has(GREEN)
    plans = [writing("calc.py"), writing("calc.py", expect=expect)]
    user.script(planner=plans, executor=[FIX, "NO CHANGE NEEDED"])
    assert user.asks("fix add").findings("witness")[0]["weight"] == "doubts"


def test_unverified_work_is_neither_accepted_nor_committed_if_verified_is_required(user):
    user.has(GREEN, git=True)
    user.script(planner=writing("calc.py"), executor=FIX)
    out = user.asks("fix add", "--require-verified", "--commit", *ONCE)
    assert (out.verdict, out.json["status"], user.git("status", "--porcelain")) == ((1, False), "ready", " M calc.py\n")


@pytest.mark.parametrize(
    ("must_pass", "verdict"),
    [(None, (0, False)), ([], (0, True)), (["test_old.py"], (1, False)), (["test_imagined.py"], (0, False))],
)
def test_the_plan_says_which_red_tests_are_the_task(user, must_pass, verdict):
    user.has({**GREEN, "test_old.py": "def test_old():\n    assert False\n"})
    user.script(planner=writing("calc.py", "test_calc.py", must_pass=must_pass), executor=FIX + FAIL_TO_PASS)
    out = user.asks("Corrige la suma", *ONCE)
    assert out.verdict == verdict and "test_old" in out.json["summary"]


@pytest.mark.parametrize(
    ("answer", "status", "verdict"),
    [
        ([{"id": "R1", "met": True, "tests": ["test_calc.py::test_add"]}], "proven", (0, True)),
        ([{"id": "R1", "met": True, "tests": ["test_made_up"]}], "reviewed", (0, False)),
        ([], "unchecked", (0, False)),
        ([{"id": "R1", "met": False}], "unmet", (1, False)),
    ],
)
def test_a_requirement_stands_on_a_test_that_ran(user, answer, status, verdict):
    user.has(GREEN)
    wanted = ["add adds", {"id": "R2", "text": "it reads well", "testable": False}]
    plan = writing("calc.py", "test_calc.py", requirements=wanted)
    model = user.script(planner=plan, executor=FIX + FAIL_TO_PASS, reviewer=approve(requirements=answer))
    out = user.asks("fix add", *ONCE)
    assert (out.verdict, out.json["requirements"][0]["status"]) == (verdict, status)
    assert "R1: add adds" in model.asked("reviewer")[0].text


@pytest.mark.parametrize(("justified", "verdict"), [(True, (0, True)), (None, (1, False))])
def test_a_repair_of_the_tests_alone_is_put_to_the_reviewer(user, justified, verdict):
    user.has({"calc.py": GOOD, "test_calc.py": TEST.replace("4", "5")})
    repair = edit("test_calc.py", ("== 5", "== 4"))
    plan = writing("test_calc.py", expect="tests_only")
    model = user.script(planner=plan, executor=repair, reviewer=approve(test_changes_justified=justified))
    assert user.asks("test_add is wrong", *ONCE).verdict == verdict
    assert "went green through changes to test_calc.py alone" in model.asked("reviewer")[0].text


def test_the_plans_checks_run_beside_the_projects(user):
    user.has(GREEN)
    user.script(planner=writing("calc.py", "test_calc.py", checks=["test -f CHANGES"]), executor=FIX + FAIL_TO_PASS)
    out = user.asks("fix add", *ONCE)
    assert (out.code, [result["outcome"] for result in out.json["checks"]]) == (1, ["passed", "failed"])


def test_the_same_bytes_are_not_tried_twice(user):
    user.has(GREEN)
    not_yet = json.dumps({"ready_to_deploy": False, "summary": "Look again."})
    replies = [FIX + FAIL_TO_PASS, "NO CHANGE NEEDED"]
    user.script(planner=writing("calc.py", "test_calc.py"), executor=replies, reviewer=[not_yet, error(401)])
    assert user.asks("fix add").code == 3
    user.script()
    out = user.types("resume", "--json")
    assert out.verdict == (0, True)
    assert not [event for event in out.events("check_completed") if "iteration:2" in event["span"]]


def test_a_suite_that_passes_only_in_place_still_has_its_witness(user):
    where = f"import os\nassert os.getcwd() == {str(user.cwd)!r}\n"
    user.has({"calc.py": BAD, "test_calc.py": where + TEST})
    user.script(planner=writing("calc.py"), executor=FIX)
    assert user.asks("fix add", *ONCE).verdict == (0, True)


@pytest.mark.parametrize(("check", "verified"), [("python -c 'import calc'", False), (ADDS, True)])
def test_the_project_is_copied_only_for_a_check_that_could_show_the_change(user, check, verified):
    user.has({"calc.py": BAD, "test_calc.py": TEST})
    user.script(planner=writing("calc.py"), executor=FIX)
    out = user.asks("fix calc.py", "--check", check, "--max-iterations", "1")
    phases = {event["phase"] for event in out.events("check_completed")}
    assert out.verdict == (0, verified) and ("control" in phases) == verified


SIGN = "def sign(n):\n    if n < 0:\n        return -1\n    if n == 0:\n        return 0\n    return 1\n"


def sign_tests(*cases):
    asserts = "".join(f"    assert sign({given}) == {wanted}\n" for given, wanted in cases)
    return block("test_sign.py", f"from sign import sign\n\n\ndef test_sign():\n{asserts}")


def test_the_gaps_go_back_while_that_helps_and_twice_at_most(user):
    user.has(GREEN)
    more = [sign_tests((5, 1), (-5, -1)), sign_tests((5, 1), (-5, -1), (-1, -1), (1, 1)), "Unasked."]
    model = user.script(planner=writing("sign.py"), executor=[block("sign.py", SIGN) + sign_tests((5, 1)), *more])
    out = user.asks("add sign")
    assert (out.verdict, out.json["iterations"], len(model.asked("reviewer"))) == ((0, False), 3, 1)
    told = model.asked("executor")[1].last
    assert "sign.py:3 no test runs it\n    return -1" in told and "sign.py:2 tests pass with `<=` for `<`" in told
    page = (out.run_dir / "report.html").read_text()
    assert page.index("to read") < page.index("untested</b>") < page.index("all of it") < page.index("sent back for")


def test_a_new_test_that_finds_a_fault_has_the_code_put_right(user):
    user.has(GREEN)
    wrong = block("sign.py", SIGN.replace("return -1", "return 1")) + sign_tests((5, 1))
    thorough = sign_tests((5, 1), (1, 1), (0, 0), (-1, -1))
    model = user.script(planner=writing("sign.py"), executor=[wrong, thorough, block("sign.py", SIGN)])
    assert user.asks("add sign").verdict == (0, True) and user.reads("sign.py") == SIGN
    assert "The request decides" in model.asked("executor")[2].last and len(model.asked("planner")) == 1


def test_a_writer_that_is_stuck_on_the_tests_does_not_cost_the_work(user):
    user.has(GREEN)
    model = user.script(planner=writing("calc.py"), executor=[FIX, "BLOCKED: I cannot write tests."])
    out = user.asks("fix add")
    assert (out.verdict, user.reads("calc.py")) == ((0, False), GOOD)
    assert "I cannot write tests" in out.json["summary"] and "did not work out" in model.asked("reviewer")[0].text
    assert "The replay matches" in user.types("replay", "--json").json["summary"]


def test_mutants_are_journalled_briefly_and_not_tried_again_after_a_kill(user):
    user.has(GREEN)
    thorough = sign_tests((5, 1), (1, 1), (0, 0), (-1, -1))
    user.script(planner=writing("sign.py"), executor=block("sign.py", SIGN) + thorough)
    user.is_killed_at("mutants_tried:1", "add sign", "-w", ".")
    out = user.types("resume", "--json")
    tried = [name for event in out.events("mutants_tried") for name in event["results"]]
    assert out.verdict == (0, True) and len(tried) == len(set(tried)) == out.json["mutants"]["total"]
    assert len(json.dumps(out.events("mutants_tried"))) < 200 * len(tried)
