"""Where neither flags nor the folder settle the place of work, the summary model is asked once."""

import json

import pytest
from support.replies import ONE, WHOLE
from support.service import error

PROJECT = {"README.md": "A shop.\n", "api/pyproject.toml": "", "api/main.py": "", "web/package.json": "{}"}
GERMAN = "Erstelle ein Dockerfile"


def answer(place, kind="change"):
    return json.dumps({"place": place, "kind": kind})


def place_of(user, request, *words):
    workspace = user.types(request, "--json", *words).json["workspace"]
    return "new" if "/artifacts/" in workspace else workspace.removeprefix(str(user.cwd))


@pytest.mark.parametrize(("place", "found"), [("here", ""), ("new", "new"), ("api", "/api"), ("./api/", "/api")])
def test_the_models_answer_decides(user, place, found):
    user.has(PROJECT, git=True)
    model = user.script(summary=answer(place), planner=ONE, executor=WHOLE)
    assert place_of(user, GERMAN) == found
    [asked] = model.asked("summary")
    assert all(text in asked.text for text in (GERMAN, "A shop.", "api/main.py"))


@pytest.mark.parametrize("reply", [answer(".."), answer("/tmp"), answer("nowhere"), answer("link"), "Hm.", error(400)])
def test_without_a_usable_answer_the_keywords_decide(user, reply):
    user.has(PROJECT, git=True)
    (user.cwd / "link").symlink_to("../home")
    user.script(summary=reply, planner=ONE, executor=WHOLE)
    assert place_of(user, "fix the login") == "" and place_of(user, "build a calculator") == "new"


@pytest.mark.parametrize(("files", "words"), [({}, ()), (PROJECT, ("--new",)), (PROJECT, ("-w", "api"))])
def test_nobody_is_asked_what_is_settled(user, files, words):
    user.has(files)
    model = user.script(planner=ONE, executor=WHOLE)
    place_of(user, GERMAN, *words)
    assert model.asked("summary") == []


def test_the_question_is_paid_for_as_part_of_the_run_and_not_asked_again(user):
    user.has(PROJECT, git=True)
    user.script(summary=answer("here"), planner=error(401))
    stopped = user.types(GERMAN, "--json")
    assert [event["model"] for event in stopped.events("api_call_completed")] == ["summary"]
    model = user.script(planner=ONE, executor=WHOLE)
    assert user.types("resume").code == 0 and model.asked("summary") == []
