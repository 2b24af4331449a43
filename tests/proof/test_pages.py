"""A new project's pages are loaded in a real browser."""

import shutil

import pytest
from support.builds import LOGIC, PAGE, blocks, build
from support.replies import edit, writing

from cli_engineer.proof.app import starting

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")]

STRICT = """<meta http-equiv=Content-Security-Policy content="default-src 'none'"><p>Hello</p>"""
CANVAS = "<canvas id=c></canvas><script>setTimeout(() => c.getContext('2d').fillRect(0, 0, 9, 9), 900)</script>"


def test_each_page_is_pictured_for_the_report_and_the_reviewer(user):
    files = {
        "index.html": PAGE + "<a href=help/more.html>More</a>",
        "help/more.html": "<h1>Help</h1>",
        "b.html": "<p>B",
    }
    outcome = build(user, files)
    pages = outcome.json["pages"]
    assert outcome.code == 0 and sorted(page["path"] for page in pages) == ["/", "/b.html", "/help/more.html"]
    assert all((outcome.run_dir / page["picture"]).read_bytes().startswith(b"\x89PNG") for page in pages)
    assert (outcome.run_dir / "report.html").read_text().count('<img src="data:image/png;base64,') == 3
    assert user.service.asked("reviewer")[0].text.count("data:image/png;base64,") == 3


@pytest.mark.parametrize(
    ("page", "told"),
    [
        (PAGE.replace("score.text", "points.text"), "throws ReferenceError: points is not defined"),
        (PAGE + "<script>Promise.reject(new Error('no data'))</script>", "throws Error: no data"),
        (PAGE + "<link rel=stylesheet href=style.css>", "lacks /style.css (404)"),
        (PAGE + "<a href=about.html>About</a>", "lacks /about.html (404)"),
        ("<body style='background: navy'><div id=root></div><p hidden>Hello</p>", "stays blank"),
    ],
    ids=["error", "rejection", "resource", "link", "blank"],
)
def test_a_page_that_does_not_work_blocks(user, page, told):
    outcome = build(user, {"index.html": page})
    assert outcome.code == 1 and f"The page / {told}" in outcome.json["summary"] and outcome.json["pages"]


@pytest.mark.parametrize(
    "page",
    [CANVAS, STRICT, PAGE + "<img src=http://pictures.invalid/a.png><script>console.error('only a message')</script>"],
    ids=["drawn late, with no text", "a strict policy", "a picture from elsewhere"],
)
def test_an_unusual_page_that_works_is_verified(user, page):
    assert build(user, LOGIC | {"index.html": page}).verdict == (0, True)


def test_the_model_is_told_where_the_error_is(user):
    files = {"index.html": "<p id=score></p><script src=app.js></script>", "app.js": "\npoints.textContent = 1\n"}
    repair = edit("app.js", ("points.textContent = 1", "score.textContent = 1"))
    model = user.script(planner=writing(*files), executor=[blocks(files), repair])
    assert user.builds().code == 0 and "/app.js:2" in model.asked("executor")[1].last


def test_a_script_from_another_host_is_no_fault_of_the_page(user):
    page = "<script src=http://scripts.invalid/chart.js></script><script>new Chart()</script>"
    outcome = build(user, LOGIC | {"index.html": page})
    assert outcome.verdict == (0, False) and "needs scripts.invalid" in outcome.json["summary"]


def test_a_template_is_not_taken_for_a_page(user):
    outcome = build(user, LOGIC | {"templates/index.html": "{% block body %}<script src=x.js></script>"})
    assert outcome.verdict == (0, True) and not outcome.json["pages"]


def test_with_no_browser_the_receipt_names_the_extra(user, monkeypatch):
    monkeypatch.setattr(starting, "_NAMES_OF_CHROMIUM", ())
    outcome = build(user, LOGIC | {"index.html": PAGE})
    assert outcome.verdict == (0, False) and "pip install '.[browser]'" in outcome.json["summary"]


def test_doctor_tries_the_browser(user):
    user.script(planner="OK", executor="OK")
    assert user.types("doctor", "--json").json["browser"].endswith("shows a page")
