"""The small-model profile, against a scripted llama-server."""

import pytest
from support.replies import APPROVE, reject
from support.service import Reply

RIGHT, WRONG = "def add(a, b):\n    return a + b", "def add(a, b):\n    return a - b"
FILES = '{"files": ["calc.py", "calc_test.py", "main.py"]}'


def test_replies_are_started_for_it_and_its_tests_import_the_code(user, llama):
    rambling = Reply("_add():\n    assert add(2, 2) == 4\n\ndef test_more():\n    assert add(1", at_limit=True)
    model = llama(FILES, RIGHT, rambling, APPROVE)
    out = user.builds()
    assert (out.verdict, out.json["files"]) == ((0, True), ["calc.py", "test_calc.py"])
    assert (
        model.requests[2].last.endswith("from calc import add\n\n\ndef test")
        and "\n```" in model.requests[2].body["stop"]
    )
    assert (
        max(request.tokens for request in model.requests) < 150
        and "test_more" not in out.file("test_calc.py").read_text()
    )


def test_a_summary_that_the_schema_cut_off_ends_at_its_last_whole_clause(user, llama):
    llama(
        FILES,
        RIGHT,
        "_a():\n    assert add(1, 1) == 2",
        APPROVE.replace("Fine.", "It adds, in calc.py and a ".ljust(120, "b")),
    )
    assert user.builds().json["summary"].startswith("Ready, verified. Tests hold the changed line. It adds.\n")


@pytest.mark.parametrize(("review", "code"), [('{"ready_to_deploy": false}', 0), (reject("It is slow."), 1), ("?", 1)])
def test_only_a_bare_no_gives_way_to_the_checks(user, llama, review, code):
    llama(FILES, RIGHT, "_a():\n    assert add(1, 1) == 2", review)
    out = user.builds("--max-iterations", "1")
    assert out.code == code and ("named no fault" in out.json["summary"]) == (code == 0)


def test_a_test_that_redefines_its_subject_is_sampled_again(user, llama):
    model = llama(
        FILES, RIGHT, f"_a():\n    assert add(1, 1) == 2\n{RIGHT}", "_a():\n    assert add(1, 1) == 2", APPROVE
    )
    assert user.builds().verdict == (0, True) and len(model.requests) == 5


def test_when_the_users_examples_hold_the_models_own_tests_are_suspected(user, llama):
    llama(RIGHT, "_a():\n    assert add(1, 1) == 3", "_a():\n    assert add(1, 1) == 2", APPROVE)
    out = user.types("build calc.py with tests; add(2, 3) returns 5", "--json")
    assert out.verdict == (0, True) and [event["path"] for event in out.events("artifact_updated")] == ["test_calc.py"]


def test_a_users_file_is_shown_whole_and_still_guarded(user, llama):
    user.has({"calc.py": f"{WRONG}\n\n\ndef keep():\n    pass\n"})
    llama(RIGHT, f"{RIGHT}\n\n\ndef keep():\n    pass", APPROVE)
    assert user.asks("fix calc.py").code == 0 and user.reads("calc.py") == f"{RIGHT}\n\n\ndef keep():\n    pass\n"


def test_a_specification_or_a_framework_is_not_taken_for_the_file_to_write(user, llama):
    user.has({"spec.md": "It adds."})
    llama(FILES, RIGHT, "_a():\n    assert add(1, 1) == 2", APPROVE)
    out = user.types("build what spec.md describes, without Vue.js", "--new", "--json")
    assert out.json["files"] == ["calc.py", "test_calc.py"]


def test_markdown_keeps_its_own_code_blocks(user, llama):
    text = "# Calc\n\n```sh\ncalc\n```\n\nThat is all."
    model = llama(text, APPROVE)
    assert user.types("write README.md", "--new", "--json").file("README.md").read_text() == f"{text}\n"
    assert model.requests[0].body["stop"] == ["\n````"]


@pytest.mark.parametrize("files", [{"calc.js": "exports.a = 1\n"}, {"calc.py": RIGHT, "test_calc.py": "# Mine.\n"}])
def test_a_request_for_tests_rewrites_neither_the_code_nor_the_users_tests(user, llama, files):
    user.has(files)
    llama("x")
    out = user.asks(f"write tests for {next(iter(files))}")
    assert (out.code, out.json["files"]) == (1, []) and "Choose a larger one" in out.json["summary"]


def test_it_adds_a_test_for_the_lines_that_are_left_and_a_wrong_one_never_lands(user, llama):
    code = "def clamp(n):\n    if n < 0:\n        return 0\n    return n"
    tests = ["_a():\n    assert clamp(3) == 3", " clamp(-1) == -1", " clamp(-1) == 0"]
    model = llama('{"files": ["calc.py"]}', code, *tests, APPROVE)
    out = user.builds("--max-iterations", "2")
    assert "calc.py:3 `return 0`: no test runs it" in model.requests[3].text
    written = out.file("test_calc.py").read_text()
    assert "clamp(3) == 3" in written and "clamp(-1) == 0" in written and "== -1" not in written
    assert out.code == 0 and "untested" not in [line["status"] for line in out.json["lines"]]
