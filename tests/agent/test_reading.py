"""The tools that read, as a model uses them."""

import base64
import json

import pytest
from support.replies import ONE, WHOLE, call

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def answers(user, *calls, workspace="."):
    model = user.script(planner=ONE, executor=[*calls, WHOLE])
    assert user.types("add a.py", "-w", workspace).code == 0
    return [request.body["messages"][-1]["content"] for request in model.asked("executor")[1:]]


def test_a_range_is_read_with_its_line_numbers(user):
    user.has({"list.txt": "".join(f"item {n}\n" for n in range(1, 100))})
    part, beyond = answers(
        user,
        call("read_file", path="list.txt", start_line=41, end_line=42),
        call("read_file", path="list.txt", start_line=500),
    )
    assert "41| item 41\n42| item 42\n" in part and "item 43" not in part and "only 99 lines" in beyond


def test_a_very_long_line_neither_floods_the_window_nor_hides_a_match(user):
    user.has({"bundle.js": f"{'a;' * 200_000}needle(){'b;' * 200_000}\nlast();\n"})
    read, found = answers(user, call("read_file", path="bundle.js"), call("search", pattern="needle"))
    assert len(read) < 20_000 and "2| last();" in read and len(found) < 400 and "a;needle()b;" in found


@pytest.mark.parametrize(
    ("glob", "listed"),
    [
        ("**/*.{ts,tsx}", ["app/[id]/page.tsx", "main.ts"]),
        ("app/[id]/*.tsx", ["app/[id]/page.tsx"]),
        ("app/[id]", ["app/[id]/page.tsx"]),
        ("v[12].md", ["v1.md"]),
    ],
)
def test_globs_may_have_braces_and_brackets(user, glob, listed):
    user.has(dict.fromkeys(["app/[id]/page.tsx", "main.ts", "v1.md", "v3.md"], "x\n"))
    assert answers(user, call("list_files", path=glob)) == ["\n".join(listed)]


def test_a_search_shows_the_lines_around_a_match(user):
    user.has({"list.txt": "one\ntwo\nthree\nfour\nfive\n"})
    assert answers(user, call("search", pattern="three", context=1)) == ["list.txt:\n2: two\n3: three\n4: four"]


def test_an_ignored_file_is_read_only_if_it_is_named(user):
    user.has({".gitignore": "logs/\n", "logs/app.log": "disk full\n", "logs/.env": "KEY=disk-4711\n"}, git=True)
    everywhere, named, read = answers(
        user,
        call("search", pattern="disk"),
        call("search", pattern="disk", path="logs"),
        call("read_file", path="logs/app.log"),
    )
    assert "No matches" in everywhere and named == "logs/app.log:1: disk full" and "disk full" in read


def test_the_rest_of_a_monorepo_can_be_read_but_not_written(user):
    user.has({"packages/app/main.py": "", "packages/core/money.py": "CENTS = 100\n"}, git=True)
    (user.cwd.parent / "private.txt").write_text("not-the-projects\n")
    found, read, written, outside = answers(
        user,
        call("search", pattern="CENTS", path=".."),
        call("read_file", path="../core/money.py"),
        call("edit_file", path="../core/money.py", old="100", new="1"),
        call("read_file", path="../../../private.txt"),
        workspace="packages/app",
    )
    assert found == "../core/money.py:1: CENTS = 100" and "CENTS = 100" in read
    assert written.startswith("Error") and user.reads("packages/core/money.py") == "CENTS = 100\n"
    assert outside.startswith("Error") and "not-the-projects" not in outside


def test_a_picture_reaches_the_model_as_a_picture(user):
    user.has({"logo.png": PIXEL})
    [[*_, picture]] = answers(user, call("read_file", path="logo.png"))
    assert picture["image_url"]["url"] == f"data:image/png;base64,{base64.b64encode(PIXEL).decode()}"


def test_the_users_picture_is_shown_to_every_role(user):
    user.has({"mockup.png": PIXEL, "fake.png": "just text"})
    model = user.script(planner=ONE, executor=WHOLE)
    refused = user.builds("--image", "fake.png")
    assert refused.code == 2 and "fake.png" in refused.err and model.requests == []
    assert user.builds("--image", "mockup.png").code == 0
    assert [base64.b64encode(PIXEL).decode() in request.text for request in model.requests] == [True] * 3


def test_a_notebook_is_read_and_edited_as_its_cells(user):
    plot = {"output_type": "display_data", "metadata": {}, "data": {"image/png": "QUJD" * 9000}}
    cell = {"cell_type": "code", "metadata": {}, "execution_count": 1, "outputs": [plot]}
    notebook = {"cells": [cell | {"source": ["rate = 5\n", "plot(rate)"]}], "metadata": {}, "nbformat": 4}
    saved = json.dumps(notebook, indent=1) + "\n"
    user.has({"study.ipynb": saved})
    read, _ = answers(
        user, call("read_file", path="study.ipynb"), call("edit_file", path="study.ipynb", old="= 5", new="= 7")
    )
    assert "2| rate = 5\n3| plot(rate)" in read and "QUJD" not in read
    assert user.reads("study.ipynb") == saved.replace("= 5", "= 7")


def test_a_search_with_too_many_matches_shows_those_in_code(user):
    user.has({"CHANGELOG.md": "utils\n" * 200, "package-lock.json": "utils\n" * 200, "src/a.ts": "// utils\n"})
    [found] = answers(user, call("search", pattern="utils"))
    assert found.startswith("src/a.ts:1: // utils\nCHANGELOG.md:1:") and "301 more matches" in found
