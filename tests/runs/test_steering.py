"""What is said to a run while it works, and stopping it from another thread."""

import pytest
from support.replies import APPROVE, ONE, WHOLE, approve, block, call, plan, reject, step, writing
from support.service import error
from support.user import journal

import cli_engineer

ADDITION = "call it y"


@pytest.fixture
def steering():
    return cli_engineer.Steering()


def after_saying(steering, reply, message=ADDITION):
    return lambda request: (steering.say(message), reply)[-1]


def test_it_is_heard_once_at_the_next_turn_and_the_reviewer_is_told(user, steering):
    model = user.script(planner=ONE, executor=[after_saying(steering, call("list_files")), call("list_files"), WHOLE])
    result = cli_engineer.run("build it", steering=steering)
    first, second, third = model.asked("executor")
    assert ADDITION not in first.text and ADDITION in second.last and third.text.count(ADDITION) == 1
    assert "Added to the request" in model.asked("reviewer")[0].last and ADDITION in model.asked("reviewer")[0].last
    assert [event["text"] for event in journal(result.run_dir) if event["type"] == "request_extended"] == [ADDITION]
    assert result.status == "ready" and not result.unheard


def test_a_step_that_meant_to_stop_goes_on_and_a_replay_does_the_same(user, steering):
    user.script(planner=ONE, executor=[after_saying(steering, WHOLE), block("a.py", "y = 1\n")])
    result = cli_engineer.run("build it", steering=steering)
    assert (result.workspace / "a.py").read_text() == "y = 1\n" and result.iterations == 1
    assert "The replay matches" in user.types("replay", "--json").json["summary"]


def test_a_review_is_held_again_and_the_new_plan_is_not_bound_by_the_old_checks(user, steering):
    plans = [writing("a.py", checks=["grep -q x a.py"]), writing("a.py", checks=["grep -q y a.py"])]
    reviews = [after_saying(steering, APPROVE), reject("It is not called y."), approve(test_changes_justified=True)]
    model = user.script(planner=plans, executor=[WHOLE, block("a.py", "y = 1\n")], reviewer=reviews)
    result = cli_engineer.run("build it", steering=steering)
    assert result.status == "ready" and [ran.check.command for ran in result.checks] == ["grep -q y a.py"]
    assert ADDITION in model.asked("planner")[1].text


@pytest.mark.parametrize(
    "bar", [{"checks": ["grep -q x a.py"]}, {"requirements": [{"id": "R1", "text": "It has x.", "testable": False}]}]
)
def test_a_message_about_something_else_does_not_lower_the_bar(user, steering, bar):
    reviews = [after_saying(steering, APPROVE), reject("No."), approve(test_changes_justified=False), APPROVE]
    writes = [WHOLE, block("a.py", "y = 1\n"), block("a.py", "y = x = 1\n")]
    model = user.script(
        planner=[writing("a.py", **bar), writing("a.py"), writing("a.py")], executor=writes, reviewer=reviews
    )
    result = cli_engineer.run("build it", steering=steering)
    assert "the plan no longer demands" in model.asked("reviewer")[2].text
    demands = [*(ran.check.command for ran in result.checks), *(one.text for one in result.requirements)]
    assert result.iterations == 3 and demands in (["grep -q x a.py"], ["It has x."])


def test_without_a_word_from_the_user_a_check_still_cannot_be_dropped(user):
    plans = [writing("a.py", checks=["grep -q x a.py"]), writing("a.py", supersedes=True)]
    user.script(planner=plans, executor=[WHOLE, block("a.py", "y = 1\n")], reviewer=[reject("No."), APPROVE])
    assert cli_engineer.run("build it", max_iterations=2).status == "not_ready"


def test_it_survives_a_failure_and_nothing_is_paid_for_twice(user, steering):
    user.script(planner=ONE, executor=[after_saying(steering, call("list_files")), error(401)])
    assert cli_engineer.run("build it", steering=steering).unheard == (ADDITION,)
    model = user.script(executor=WHOLE)
    assert cli_engineer.resume().status == "ready"
    assert [request.text.count(ADDITION) for request in model.requests] == [1, 1] and model.requests[0].turn == 2


def test_it_survives_compression(user, steering):
    user.has({f"{n}.txt": f"{n} word\n" * 600 for n in range(6)})
    reads = [call("read_file", path=f"{n}.txt") for n in range(6)]
    model = user.script(planner=ONE, executor=[after_saying(steering, reads[0]), *reads[1:], WHOLE])
    cli_engineer.run("add a.py", workspace=".", steering=steering, context_window=6000)
    assert model.asked("summary") and all(ADDITION in request.text for request in model.asked("executor")[1:])


def test_one_that_comes_too_late_is_named(user, steering):
    user.script(planner=ONE, executor=WHOLE)
    late = lambda event: event.type == "iteration_completed" and steering.say(ADDITION)  # noqa: E731
    result = cli_engineer.run("build it", steering=steering, on_event=late)
    assert result.unheard == (ADDITION,) and f"came too late: {ADDITION}" in result.summary


def test_every_attempt_and_every_parallel_step_hears_it(user, steering):
    steering.say(ADDITION)
    model = user.script(planner=plan(step("1", "a.py"), step("2", "b.py")), executor="NO CHANGE NEEDED")
    result = cli_engineer.run("build it", steering=steering, attempts=2, max_iterations=1)
    assert [request.text.count(ADDITION) for request in model.requests] == [1] * 6 and not result.unheard


def test_a_stage_of_the_callers_own_finds_it_in_the_task_and_so_does_the_commit(user, steering):
    class Reviewer:
        def review(self, context, attempt):
            return cli_engineer.ReviewResult(ready_to_deploy=ADDITION in context.task.description)

    user.has({"README.md": "x\n"}, git=True)
    user.script(planner=ONE, executor=[after_saying(steering, WHOLE), "Done."])
    result = cli_engineer.run("add a.py", workspace=".", steering=steering, reviewer=Reviewer(), commit=True)
    assert result.status == "ready" and ADDITION in user.git("log", "-1")


def test_a_small_model_plans_anew_for_what_was_added(user, llama, steering):
    addition = "put a constant y in b.py as well"
    llama(after_saying(steering, "x = 1", addition), "x = 1", "x = 1", "y = 2", APPROVE)
    result = cli_engineer.run("write a.py", steering=steering, check=["test -f b.py"], max_iterations=2)
    assert "b.py" in result.files


def test_a_cancelled_run_keeps_its_work_and_can_be_resumed(user, steering):
    user.script(planner=ONE, executor=WHOLE)
    stop = lambda event: event.type == "step_completed" and steering.cancel()  # noqa: E731
    result = cli_engineer.run("build it", steering=steering, on_event=stop)
    assert result.status == "interrupted" and result.files == ("a.py",)
    model = user.script()
    assert cli_engineer.resume(steering=steering).status == "ready" and len(model.requests) == 1


def test_a_cancelled_turn_of_a_chat_is_an_error_and_the_next_knows_of_it(user, steering):
    def reply(request):
        steering.say("in French")
        steering.cancel()
        return call("list_files")

    model = user.script(executor=[reply, "Voilà."])
    with cli_engineer.open_chat(steering=steering) as chat:
        with pytest.raises(cli_engineer.EngineerError, match="Stopped"):
            chat.say("list the files")
        assert chat.say("go on") == "Voilà."
    assert all(words in model.requests[-1].text for words in ("list the files", "in French", "go on"))
