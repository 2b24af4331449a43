"""The parts as a library: a caller's own stages inside a run, and each part on its own."""

import json
import subprocess
import sys

import pytest
from support.replies import ADDS, BAD, GOOD, ONE, WHOLE, block, writing
from support.user import journal

import cli_engineer
from cli_engineer import Issue, Plan, ReviewResult, Step, StepResult


class OneStepPlanner:
    def __init__(self):
        self.calls = 0

    def plan(self, context):
        self.calls += 1
        return Plan(steps=(Step(id="1", description=context.task.description, files=("calc.py",)),))


class PlainExecutor:
    """Writes with plain file operations, one draft an iteration."""

    def __init__(self, *drafts):
        self.drafts = drafts
        self.calls = 0

    def execute(self, context, plan):
        self.calls += 1
        (context.workspace / "calc.py").write_text(self.drafts[min(context.number, len(self.drafts)) - 1])
        return [StepResult(step=step, state="done", text="Written.") for step in plan.steps]


class SumReviewer:
    def __init__(self):
        self.calls = 0

    def review(self, context, attempt):
        self.calls += 1
        adds = all("a + b" in (context.workspace / path).read_text() for path in attempt.files)
        return ReviewResult(ready_to_deploy=adds, issues=() if adds else (Issue(description="It must add."),))


class Unavailable:
    def review(self, context, attempt):
        raise ConnectionRefusedError("the review service is down")


class Crash(BaseException):
    pass


def test_an_own_reviewer_is_journalled_reaches_the_planner_and_its_run_is_undone(user):
    user.has({"calc.py": "def add(a, b):\n    return 0\n"})
    model = user.script(planner=writing("calc.py"), executor=[block("calc.py", BAD), block("calc.py", GOOD)])
    result = cli_engineer.run("fix add", workspace=".", reviewer=SumReviewer())
    assert (result.status, result.iterations, model.asked("reviewer")) == ("ready", 2, [])
    assert "It must add." in model.asked("planner")[1].text
    reviews = [event["review"] for event in journal(result.run_dir) if event["type"] == "review_completed"]
    assert [review["ready_to_deploy"] for review in reviews] == [False, True]
    assert user.types("undo").code == 0
    assert user.reads("calc.py") == "def add(a, b):\n    return 0\n"


def test_an_own_reviewer_cannot_approve_a_failing_check(user):
    user.script(planner=writing("calc.py"), executor=block("calc.py", GOOD))
    reviewer = SumReviewer()
    result = cli_engineer.run("build add", reviewer=reviewer, check="false", max_iterations=1)
    assert (result.status, reviewer.calls) == ("not_ready", 0)


def test_a_resume_needs_the_same_stages_and_pays_for_nothing_twice(user):
    user.script(planner=writing("calc.py"), executor=block("calc.py", GOOD))
    stopped = cli_engineer.run("build add", reviewer=Unavailable())
    assert stopped.status == "failed" and "review service is down" in stopped.summary

    model = user.script()
    refused = user.types("resume")
    assert refused.code == 2 and f"cli_engineer.resume('{stopped.run_dir.name}', reviewer=...)" in refused.err
    assert "own reviewer" in user.types("replay").err
    result = cli_engineer.resume(stopped.run_dir, reviewer=SumReviewer())
    assert (result.status, result.run_dir, model.requests) == ("ready", stopped.run_dir, [])


def test_a_run_of_the_standard_stages_resumes_from_python_with_new_settings(user):
    user.script(planner=writing("calc.py"), executor=[block("calc.py", BAD), block("calc.py", GOOD)])
    assert cli_engineer.run("build add", check=ADDS, max_iterations=1).status == "not_ready"
    with pytest.raises(cli_engineer.UsageError, match="standard stages"):
        cli_engineer.resume(reviewer=SumReviewer())
    assert cli_engineer.resume(max_iterations=2).verified


def test_three_own_stages_need_no_model_and_are_checked_tracked_and_undone(user):
    user.has({"calc.py": "mine\n"})
    user.sets(OPENAI_API_KEY=None, OPENAI_BASE_URL=None)
    user.sets(**{f"CLI_ENGINEER_{role}MODEL": None for role in ("", "PLANNER_", "REVIEWER_", "SUMMARY_")})
    stages = {"planner": OneStepPlanner(), "executor": PlainExecutor(BAD, GOOD), "reviewer": SumReviewer()}
    result = cli_engineer.run("fix add", workspace=".", check=ADDS, **stages)
    assert (result.verified, result.iterations, result.files, result.usage.calls) == (True, 2, ("calc.py",), 0)
    manifest = json.loads((result.run_dir / "manifest.json").read_text())
    assert [artifact["path"] for artifact in manifest["artifacts"]] == ["calc.py"]
    assert user.types("undo").code == 0 and user.reads("calc.py") == "mine\n"


def test_own_stages_that_had_finished_are_not_called_again_on_resume(user):
    stages = {"planner": OneStepPlanner(), "executor": PlainExecutor(GOOD)}
    assert cli_engineer.run("build add", reviewer=Unavailable(), **stages).status == "failed"
    assert cli_engineer.resume(reviewer=SumReviewer(), **stages).files == ("calc.py",)
    assert (stages["planner"].calls, stages["executor"].calls) == (1, 1)


def test_an_own_executor_that_crashed_is_called_again_and_all_its_work_is_undone(user):
    class Crashing:
        def execute(self, context, plan):
            (context.workspace / "half.txt").write_text("half\n")
            raise Crash

    user.has({"calc.py": BAD})
    user.script(planner=writing("calc.py"))
    with pytest.raises(Crash):
        cli_engineer.run("fix add", workspace=".", executor=Crashing())
    assert cli_engineer.resume(executor=PlainExecutor(GOOD)).files == ("calc.py", "half.txt")
    assert user.types("undo").code == 0
    assert user.reads("calc.py") == BAD and not (user.cwd / "half.txt").exists()


def test_a_step_that_an_own_executor_leaves_out_is_not_done(user):
    class Forgetful:
        def execute(self, context, plan):
            return []

    user.script(planner=ONE)
    result = cli_engineer.run("build it", executor=Forgetful(), max_iterations=1)
    assert result.status == "not_ready" and "gave no result" in result.summary


def test_a_run_with_an_own_planner_is_replayed(user):
    user.script(executor=block("calc.py", GOOD))
    cli_engineer.run("build add", planner=OneStepPlanner())
    assert "replay matches" in user.types("replay").out


@pytest.mark.parametrize("reviewer", [SumReviewer, lambda context, attempt: None])
def test_a_wrong_stage_is_refused_before_anything_is_spent(user, reviewer):
    model = user.script(planner=ONE, executor=WHOLE)
    with pytest.raises(cli_engineer.UsageError, match="`review` method"):
        cli_engineer.run("build it", reviewer=reviewer)
    assert not model.requests and not list(user.cwd.iterdir())


@pytest.mark.parametrize(
    ("drafts", "max_iterations", "ready", "reason"),
    [([BAD, GOOD], 5, True, ""), ([BAD], 1, False, "Issues remain"), ([BAD], 9, False, "No progress")],
)
def test_the_loop_runs_on_its_own_and_returns_its_ending(user, tmp_path, drafts, max_iterations, ready, reason):
    artifacts = cli_engineer.ArtifactManager(user.cwd, tmp_path / "records")

    class BlockExecutor:
        def execute(self, context, plan):
            assert not artifacts.apply(block("calc.py", drafts[min(context.number, len(drafts)) - 1]))
            return [StepResult(step=step, state="done", text="") for step in plan.steps]

    loop = cli_engineer.AgenticLoop(
        planner=OneStepPlanner(), executor=BlockExecutor(), reviewer=SumReviewer(), artifacts=artifacts
    )
    ending = loop.run(cli_engineer.Interpreter().interpret("build add"), max_iterations)
    assert ending.ready == ready and ending.reason.startswith(reason)


def test_the_artifact_manager_does_not_undo_over_a_later_edit(user, tmp_path):
    artifacts = cli_engineer.ArtifactManager(".", tmp_path / "records")
    assert artifacts.apply(WHOLE) == []
    user.has({"a.py": "MINE = 1\n"})
    with pytest.raises(cli_engineer.EngineerError, match=r"a\.py"):
        artifacts.undo()
    assert artifacts.undo(force=True) == ["a.py"]


def test_the_context_manager_keeps_the_prompt_and_the_latest_turn():
    context = cli_engineer.ContextManager("Keep the name parse_row.", window=2000)
    turns = 0
    while not context.is_full:
        turns += 1
        context.add(f"reply {turns} " + "word " * 100, "Go on.")
    passages_given = []
    context.compress(lambda passages, budget: passages_given.extend(passages) or "It is going well.")
    assert not context.is_full and context.tokens < 500
    assert all(text in context.text for text in ("Keep the name parse_row.", "It is going well.", f"reply {turns} "))
    assert "reply 1 " in "".join(passages_given) and "reply 1 " not in context.text


def test_every_public_name_can_be_imported_and_none_is_loaded_early():
    script = "import sys, cli_engineer; assert 'pydantic' not in sys.modules; from cli_engineer import *; EventBus()"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_misspelled_field_is_no_approval():
    with pytest.raises(ValueError, match="issue"):
        ReviewResult(ready_to_deploy=True, issue=[Issue(description="It is wrong.")])


def test_the_loop_on_its_own_is_not_ready_if_the_executor_gives_no_results(user, tmp_path):
    class Idle:
        def execute(self, context, plan):
            return []

    artifacts = cli_engineer.ArtifactManager(user.cwd, tmp_path / "records")
    loop = cli_engineer.AgenticLoop(
        planner=OneStepPlanner(), executor=Idle(), reviewer=SumReviewer(), artifacts=artifacts
    )
    assert not loop.run(cli_engineer.Interpreter().interpret("build add"), 1).ready
