"""A new project is accounted for, handed over, and taken home."""

import json
import subprocess

import pytest
from support.builds import LOGIC, SERVER, SERVES, blocks, build
from support.replies import ONE, WHOLE, approve, block, command, writing

POINTS = [f"It does thing {number}." for number in range(1, 13)]
LISTS = "Build a tool.\n" + "".join(f"{number}. {point}\n   - a detail\n" for number, point in enumerate(POINTS, 1))


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_the_summary_ends_with_the_place_and_the_commands(user):
    outcome = build(user, LOGIC | {"server.py": SERVER}, start=SERVES)
    assert outcome.json["summary"].partition("\n\n")[2].split("\n") == [
        f"The project is in {outcome.json['workspace']}",
        "`cli-engineer export DIR` copies it out, clean, to be your own.",
        "To test and run it:",
        f"  cd '{outcome.json['workspace']}'",
        "  python3 -m venv .venv && . .venv/bin/activate",
        "  pip install pytest",
        "  python -m pytest -q",
        "  export PORT=8000",
        "  python server.py",
        "It then answers at http://127.0.0.1:8000/",
    ]


def test_each_requirement_is_shown_with_how_it_stands(user):
    answers = [{"id": "R1", "met": True, "tests": ["test_greet.py::test_greet"]}, {"id": "R2", "met": True}]
    answers.append({"id": "R4", "met": False})
    plan = writing(*LOGIC, requirements=["It greets.", "It is short.", "It is <b>kind</b>.", "It waves."])
    user.script(planner=plan, executor=blocks(LOGIC), reviewer=approve(requirements=answers))
    outcome = user.builds("--max-iterations", "1")
    assert outcome.json["summary"].partition("Requirements:\n")[2].split("\n")[:5] == [
        "  proven    R1. It greets.",
        "            by test_greet.py::test_greet",
        "  reviewed  R2. It is short.",
        "  unchecked R3. It is <b>kind</b>.",
        "  unmet     R4. It waves.",
    ]
    assert (outcome.run_dir / "report.html").read_text().count("</b> It is &lt;b&gt;kind") == 1


def test_a_plan_with_no_requirements_gets_one_for_each_point(user):
    assert [wanted["text"] for wanted in build(user, LOGIC, request=LISTS).json["requirements"]] == POINTS


def test_a_plan_is_not_sent_back_over_its_count_of_requirements(user):
    outcome = build(user, LOGIC, request=LISTS, requirements=POINTS[:5])
    assert len(user.service.asked("planner")) == 1 and len(outcome.json["requirements"]) == 5


def test_a_long_list_shows_what_is_not_proven_and_counts_the_rest(user):
    answers = [{"id": f"R{number}", "met": True, "tests": ["test_greet"]} for number in range(1, 12)]
    user.script(
        planner=writing(*LOGIC, requirements=POINTS), executor=blocks(LOGIC), reviewer=approve(requirements=answers)
    )
    assert user.builds().json["summary"].partition("Requirements:\n")[2].split("\n")[:2] == [
        "  unchecked R12. It does thing 12.",
        "  proven    11 more, which the report lists",
    ]


def test_what_the_request_left_open_is_told_to_everyone_at_no_cost(user):
    asked = [{"question": "Is <b>2.5</b> a count?", "assumed": "It is refused."}]
    model = user.script(planner=writing("a.py", questions=[*asked, "What else?"]), executor=WHOLE)
    outcome = user.builds()
    assert outcome.json["questions"] == asked and len(model.requests) == 3
    assert outcome.err.index("left open: Is <b>2.5</b> a count? Assumed: It is refused.") < outcome.err.index("step 1")
    assert all(
        "It is refused." in text for text in (*(ask.text for ask in model.requests[1:]), outcome.json["summary"])
    )
    assert "<li>Is &lt;b&gt;2.5" in (outcome.run_dir / "report.html").read_text()


def test_a_unittest_project_is_not_told_to_install_pytest(user):
    tests = "import unittest\n\nfrom greet import greet\n\n\nclass Greeting(unittest.TestCase):\n"
    tests += "    def test_it(self):\n        self.assertEqual(greet('a'), 'hello a')\n"
    outcome = build(user, {"greet.py": LOGIC["greet.py"], "tests/test_greet.py": tests})
    assert outcome.verdict == (0, True) and "pytest" not in json.dumps(outcome.json["recipe"])
    assert outcome.json["recipe"]["tests"] == ["python -m unittest discover -s tests"]


@pytest.mark.parametrize(
    "words", [("build what spec.md describes", "--new"), ("--spec", "spec.md", "-w", "app")], ids=["named", "flag"]
)
def test_a_specification_in_a_file_reaches_every_role(user, words):
    user.has({"spec.md": LISTS.replace("\n", "\r\n").encode("utf-16"), "README.md": "Another project.\n"})
    model = user.script(planner=ONE, executor=WHOLE)
    outcome = user.types("run", "--json", *words)
    assert len(outcome.json["requirements"]) == 12 and all(POINTS[-1] in request.text for request in model.requests)


def test_a_request_for_a_readme_does_not_send_the_one_that_is_here(user):
    user.has({"README.md": "Another project.\n"})
    build(user, LOGIC, "--new", request="build a tool with a README.md")
    assert "Another project" not in user.service.asked("planner")[0].text


@pytest.mark.parametrize(("content", "told"), [(None, "Cannot read"), (b"", "no text"), (b"%PDF\0\1", "no text")])
def test_a_specification_that_cannot_be_read_is_refused(user, content, told):
    user.has({} if content is None else {"spec": content})
    outcome = user.types("build it", "--spec", "spec")
    assert outcome.code == 2 and told in outcome.err


def test_what_commands_build_is_no_artifact_but_what_the_model_writes_is(user):
    files = LOGIC | {"build/make.py": "print('made')\n"}
    builds = command("mkdir dist; echo 'var a=1' > dist/app.js; cp /bin/true app; touch notes.db notes.csv")
    user.script(planner=writing(*files), executor=[builds, blocks(files)])
    outcome = user.builds()
    assert outcome.json["files"] == sorted([*files, "notes.csv"]) and outcome.code == 0
    assert user.types("export", "mine").code == 0
    assert files_in(user.cwd / "mine") == sorted([*files, "notes.csv", ".gitignore", "README.md"])


def test_a_folder_is_made_for_a_build_and_for_nothing_else(user):
    assert build(user, LOGIC, "-w", "greeter").verdict == (0, True) and files_in(user.cwd / "greeter") == sorted(LOGIC)
    assert user.types("fix the greeting", "-w", "greter").code == 2
    assert user.types("build it", "-w", "no/parent").code == 2
    assert user.types("build it", "-w", "costly", "--max-cost", "1").code == 2
    assert sorted(path.name for path in user.cwd.iterdir()) == ["artifacts", "greeter"]


def test_a_fresh_repository_gets_a_new_project_and_one_with_code_does_not(user):
    user.has({"README.md": "# App\n", "LICENSE": "MIT\n"}, git=True)
    assert build(user, LOGIC, "-w", ".").json["recipe"]["tests"] == ["python -m pytest -q"]
    assert build(user, {"b.py": "import rich\n"}, "-w", ".").json["recipe"] is None


def test_an_export_is_ready_to_commit_and_runs_by_its_readme(user):
    build(user, {"hello.sh": "echo hello $((1 + 1))\n"}, start="sh hello.sh")
    outcome = user.types("export", "my app")
    assert outcome.code == 0 and "Added what it lacked: .gitignore, README.md." in outcome.out
    commands = [line for line in user.reads("my app/README.md").split("\n") if line.startswith("    ")]
    assert subprocess.check_output("\n".join(commands), shell=True, cwd=user.cwd / "my app") == b"hello 2\n"


def test_an_export_overwrites_nothing(user):
    build(user, LOGIC | {".gitignore": "mine\n"})
    user.has({"full/greet.py": "mine\n", "file": "mine\n"})
    assert [user.types("export", name).code for name in ("full", "file", "artifacts")] == [2, 2, 2]
    assert user.reads("full/greet.py") == user.reads("file") == "mine\n"
    (user.cwd / "empty").mkdir()
    assert user.types("export", "small-app", "empty", "--json").code == 0 and user.reads("empty/.gitignore") == "mine\n"


def test_work_in_place_has_nothing_to_export(user):
    user.has({"b.py": ""})
    user.script(planner=ONE, executor=WHOLE)
    user.asks("add a.py")
    outcome = user.types("export", "../mine")
    assert outcome.code == 2 and "in place" in outcome.err and not (user.cwd.parent / "mine").exists()


def test_a_follow_up_works_on_the_export(user):
    built = build(user, LOGIC)
    user.types("export", "mine")
    user.script(planner=writing("NOTES.md"), executor=block("NOTES.md", "Greets.\n"))
    assert user.types("run", "--continue", "add notes").code == 0
    assert user.reads("mine/NOTES.md") == "Greets.\n" and not built.file("NOTES.md").exists()


def test_an_export_that_a_journal_only_claims_is_not_followed(user):
    built = build(user, LOGIC)
    user.has({"other/a.py": ""})
    claim = {"type": "project_exported", "span": "export:1", "time": 1, "path": str(user.cwd / "other")}
    with (built.run_dir / "events.jsonl").open("a") as journal:
        journal.write(json.dumps(claim) + "\n")
    user.script(planner=writing("NOTES.md"), executor=block("NOTES.md", "Greets.\n"))
    assert user.types("run", "--continue", "add notes").code == 0 and built.file("NOTES.md").exists()


def test_a_follow_up_in_the_runs_folder_is_exported_whole(user):
    build(user, LOGIC)
    user.script(planner=writing("NOTES.md"), executor=block("NOTES.md", "Greets.\n"))
    user.types("run", "--continue", "add notes")
    assert {*LOGIC, "NOTES.md"} < set(user.types("export", "mine", "--json").json["files"])


def test_diff_counts_the_lines_of_each_file(user):
    user.has({"a.sql": "-- old\nselect 1;\n"})
    user.script(planner=writing("a.sql"), executor=block("a.sql", "++ new\nselect 1;\nselect 2;\n"))
    user.asks("change a.sql")
    assert user.types("diff", "--stat").out == " a.sql |    3 ++-\n 1 file changed, 2 lines added, 1 removed\n"
