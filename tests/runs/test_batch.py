import json
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.replies import BAD, GOOD, ONE, TEST, WHOLE, block, edit, writing
from support.service import error
from support.user import KEY


def tasks(*names, **fields):
    return "".join(json.dumps({"id": name, "request": f"build thing-{name}", **fields}) + "\n" for name in names)


def test_one_failure_stops_nothing_and_a_second_run_does_only_the_rest(user):
    user.has(
        {
            "t.jsonl": "\ufeff"
            + (tasks("a", check=["grep -q 'x = 1' a.py"]) + "\n" + tasks("b", "c")).replace("\n", "\r\n")
        }
    )
    user.script(planner=ONE, executor=lambda r: error(401) if "thing-b" in r.text else WHOLE)
    out = user.types("batch", "t.jsonl")
    assert out.code == 1 and re.search(r"a +ready, verified.*\nb +failed.*\nc +ready, not tested", out.out)
    model = user.script(planner=ONE, executor=WHOLE)
    assert user.types("batch", "t.jsonl").code == 0 and [r.body["model"] for r in model.requests] == [
        "executor",
        "reviewer",
    ]
    rows = [
        json.loads(line) for line in next(user.cwd.glob("artifacts/batch-*/results.jsonl")).read_text().splitlines()
    ]
    assert [row["id"] for row in rows] == ["a", "b", "c"] and len(user.types("runs", "--json").json) == 3


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("{broken", "not JSON"),
        ('{"id": "z"}', "request"),
        (tasks("a"), "twice"),
        (tasks("z", workspace="absent"), "not a folder"),
        (tasks("z", chek=[]), "chek"),
    ],
)
def test_a_bad_line_is_named_before_anything_is_spent(user, line, told):
    user.has({"t.jsonl": tasks("a") + "\n" + line})
    out = user.types("batch", "t.jsonl")
    assert (out.code, user.service.requests) == (2, []) and "line 3" in out.err and told in out.err


def test_the_budget_is_shared_and_can_be_raised(user):
    user.has({"t.jsonl": tasks(*"abcdef")})
    model = user.script(planner=ONE, executor=WHOLE)
    out = user.types("batch", "t.jsonl", "--json", "--max-tokens", "6000")
    assert out.code == 1 and 3000 < out.json["usage"]["total_tokens"] <= 6000
    assert user.types("batch", "t.jsonl", "--max-tokens", "100000").code == 0 and len(model.requests) == 18


def test_tasks_that_share_a_workspace_take_turns(user):
    user.has({"t.jsonl": tasks("a", "b", workspace="w"), "w/a.py": ""})
    user.script(planner=ONE, executor=WHOLE)
    assert user.types("batch", "t.jsonl", "--check", "test -s a.py").code == 0


@pytest.mark.slow
def test_a_cluster_survives_a_killed_worker_and_keys_stay_with_the_workers(user):
    user.has({"t.jsonl": tasks("a", "b", "c"), "b.py": ""}, git=True)
    workers, first = {}, threading.Lock()

    def write(request):
        if first.acquire(blocking=False):  # each worker has its own key, which tells whose request this is
            workers[request.headers["authorization"].removeprefix("Bearer ")].send_signal(signal.SIGKILL)
        return WHOLE

    model = user.script(planner=ONE, executor=write)
    with ExitStack() as cleanup:

        def launch(module, *words, **variables):
            command = [
                sys.executable,
                "-m",
                f"distributed.cli.{module}",
                "--host",
                "127.0.0.1",
                "--no-dashboard",
                *words,
            ]
            process = cleanup.enter_context(
                subprocess.Popen(command, env=os.environ | variables, stderr=subprocess.PIPE, text=True)
            )
            cleanup.callback(process.kill)
            return process

        scheduler = launch("dask_scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0")
        address = next(found[0] for line in scheduler.stderr if (found := re.search(r"tcp://127\S+", line)))
        for key in (f"{KEY}1", f"{KEY}2"):
            workers[key] = launch(
                "dask_worker",
                address,
                "--nthreads",
                "1",
                "--no-nanny",
                "--dashboard-address",
                "127.0.0.1:0",
                OPENAI_API_KEY=key,
            )
        user.sets(OPENAI_API_KEY=None)
        out = user.types("batch", "t.jsonl", "--scheduler", address, "--branch", "night")
        assert out.code == 0 and sorted(str(worker.poll()) for worker in workers.values()) == ["-9", "None"]
    assert (len(model.asked("planner")), len(model.asked("executor"))) == (3, 4)
    assert [user.git("show", f"night/{name}:a.py") for name in "abc"] == ["x = 1\n"] * 3


def test_a_task_that_was_undone_is_done_again(user):
    user.has({"a.py": "x = 0\n", "t.jsonl": '{"id": "a", "request": "fix a.py", "workspace": "."}'})
    user.script(planner=ONE, executor=WHOLE)
    assert [user.types(*words).code for words in (["batch", "t.jsonl"], ["undo"], ["batch", "t.jsonl"])] == [0, 0, 0]
    assert user.reads("a.py") == "x = 1\n"


def test_tasks_on_one_repository_go_side_by_side_and_end_in_branches(user):
    lines = [
        {"id": "the sum", "request": "fix add in calc.py"},
        {"id": "<b>doc</b>", "request": "document calc.py", "branch": "docs"},
        {"id": "wrong", "request": "break calc.py"},
    ]
    user.has({"calc.py": BAD, "test_calc.py": TEST, "t.jsonl": "\n".join(map(json.dumps, lines))}, git=True)
    all_are_working = threading.Barrier(3, timeout=60)
    replies = {
        "fix add": block("calc.py", GOOD),
        "document calc": edit("calc.py", ("def add(a, b):", "def add(a, b):  # sums")),
        "break calc": block("calc.py", "def add(a, b):\n    return 5\n"),
    }

    def write(request):
        all_are_working.wait()
        return next(reply for words, reply in replies.items() if words in request.text)

    def plan_for(request):
        return writing("calc.py", must_pass=[] if "document calc" in request.text else ["test_add"])

    model = user.script(planner=plan_for, executor=write)
    out = user.types("batch", "t.jsonl", "--branch", "night", "--max-iterations", "1")
    assert out.code == 1 and user.git("status", "--porcelain") == ""
    assert re.search(r"the sum +ready, verified +night/the-sum .*\n.* docs .*\nwrong +not ready +- .*pytest", out.out)
    assert "calc.py: night/the-sum, docs" in out.out and user.git("show", "night/the-sum:calc.py") == GOOD

    calls = len(model.requests)
    user.git("branch", "-D", "docs")  # as after a merge
    again = user.types("batch", "t.jsonl", "--json").json
    assert len(model.requests) == calls and again["overlaps"][0]["files"] == ["calc.py"]
    page = Path(again["report"])
    assert "&lt;b&gt;doc" in page.read_text()
    assert [(page.parent / link).is_file() for link in re.findall(r'href="(.*?)"', page.read_text())] == [True] * 3


@pytest.mark.parametrize(
    ("lines", "told"),
    [
        (tasks("a", "taken"), "Task 'taken': There is a branch night/taken already"),
        (tasks("a b", "a-b"), "cannot both have their branches"),
        (tasks("a") + tasks("b", branch="night"), "cannot both have their branches"),
        (tasks("a") + tasks("b", workspace=".."), "Task 'b': A branch needs a git repository"),
    ],
)
def test_a_branch_that_could_not_be_made_stops_the_batch_before_any_call(user, lines, told):
    user.has({"t.jsonl": lines}, git=True)
    user.git("branch", "night/taken")
    out = user.types("batch", "t.jsonl", "--branch", "night")
    assert (out.code, user.service.requests) == (2, []) and told in out.err
