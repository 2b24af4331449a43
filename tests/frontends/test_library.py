"""The public API, the user's own tools, MCP, the report and OpenTelemetry."""

import os
import runpy
import shutil
import sqlite3
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from support.replies import ADDS, APPROVE, BAD, GOOD, ONE, WHOLE, block, call, plan, reject, step, writing
from support.service import Reply

import cli_engineer

EXAMPLES = Path(__file__).parents[2] / "examples"
SERVER = """
from mcp.server import MCPServer
from mcp.types import EmbeddedResource, TextResourceContents
server = MCPServer("sums")

@server.tool()
def divide(a: int, b: int) -> float:
    "Divide a by b."
    return a / b

@server.tool(structured_output=False)
def table() -> EmbeddedResource:
    "The times table."
    return EmbeddedResource(type="resource", resource=TextResourceContents(uri="sums://table", text="7 x 8 = 56"))

server.run()
"""


def test_a_typed_function_becomes_a_tool_and_its_faults_go_to_the_model(user):
    def days_until(day: date, inclusive: bool = False) -> dict:
        """Count the days."""
        return {"days": 10 // (day - date(2030, 1, 1)).days}

    calls = [call("days_until", day=day, inclusive=None) for day in ("2030-01-03", "soon", "2030-01-01")]
    model = user.script(planner=ONE, executor=[*calls, WHOLE])
    assert cli_engineer.run("build it", tools=[cli_engineer.tool(days_until)]).status is cli_engineer.Status.READY
    first, *later = model.asked("executor")
    offered = first.body["tools"][-2]["function"]
    assert (offered["description"], offered["parameters"]["required"]) == ("Count the days.", ["day"])
    assert all(
        text in r.last for text, r in zip(('{"days":5}', "Wrong arguments: day", "ZeroDivision"), later, strict=True)
    )


def test_bad_input_to_the_library_is_a_usage_error(user):
    with pytest.raises(cli_engineer.UsageError, match="max_iterations"):
        cli_engineer.run("build it", max_iteration=2)


def test_a_real_mcp_server_adds_its_tools(user):
    user.has({"server.py": SERVER})
    calls = [call("sums_divide", a=6, b=4), call("sums_divide", a=1, b=0), call("sums_table")]
    model = user.script(planner=ONE, executor=[*calls, WHOLE])
    assert cli_engineer.run("build it", mcp={"sums": {"command": sys.executable, "args": ["server.py"]}}).files == (
        "a.py",
    )
    first, second, third, fourth = model.asked("executor")
    assert "Divide a by b." in first.text and second.last.endswith("1.5") and "Error:" in third.last
    assert fourth.last.endswith("7 x 8 = 56")
    with pytest.raises(cli_engineer.UsageError, match="`broken` did not start"):
        cli_engineer.run("build it", mcp={"broken": {"command": "false"}})


def test_the_spans_are_exported_over_otlp(user):
    bodies = []
    user.script(planner=ONE, executor=WHOLE).pages["/v1/traces"] = bodies.append
    cli_engineer.run("build it", otel_endpoint=user.service.root)
    spans = [
        s for body in bodies for s in ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0].spans
    ]
    names = {span.span_id: span.name for span in spans}
    parents = {span.name: names.get(span.parent_span_id) for span in spans}
    assert (parents["run"], parents["step 1: Write a.py"], parents["call to executor"]) == (
        None,
        "iteration 1",
        "turn 1",
    )


def test_in_a_browser_the_report_shows_model_text_as_text(user, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    markup = "</title></pre></svg><script>document.title='ran'</script><img src=x>"
    replies = [Reply(block("calc.py", f'{BAD}x = "{markup}"\n'), reasoning=markup), block("calc.py", GOOD)]
    user.script(planner=plan(step(markup, "calc.py", description=markup)), executor=replies)
    page = user.types(f"build {markup}", "--json", "--check", ADDS).run_dir / "report.html"
    words = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    words += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path}/browser", "--dump-dom"]
    dom = subprocess.run(
        [browser, *words, *["--no-sandbox"] * (os.geteuid() == 0), page.as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    ).stdout
    assert "<script" not in dom and "<img" not in dom and "&lt;script&gt;" in dom
    order = [
        "ready, verified",
        "Evidence",
        "Iteration 1",
        "<svg",
        "What was wrong",
        "sum_is_wrong",
        "+    return a + b",
        "Trace",
    ]
    assert [dom.index(text) for text in order] == sorted(dom.index(text) for text in order)


@pytest.fixture
def example(user, capfdbinary):
    def run(name):
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capfdbinary.readouterr().out.decode()

    return run


def test_the_subscriber_example(user, example):
    user.script(planner=ONE, executor=WHOLE)
    assert "new file: a.py" in example("subscriber")


def test_the_chain_example(user, example):
    model = user.script(executor=["RAM is 16 GB.", block("specs.json", '{"memory": "16 GB"}\n')])
    out = example("chain")
    assert (
        "RAM is 16 GB." in model.asked("executor")[1].text
        and '"memory"' in out
        and "run/iteration:1/step:json/turn:1/call" in out
    )


def test_the_refine_example(user, example):
    quick = "def fib(n):\n    a, b = 0, 1\n    for _ in range(n):\n        a, b = b, a + b\n    return a\n"
    naive = "def fib(n):\n    return n if n < 2 else fib(n - 1) + fib(n - 2)\n"
    user.script(
        planner=writing("fib.py"),
        executor=[block("fib.py", naive), block("fib.py", quick)],
        reviewer=[reject("exponential"), APPROVE],
    )
    out = example("refine")
    assert out.index("exponential") < out.index("ready, verified") < out.index("a, b = b, a + b")


def test_the_scheduler_example(user, example):
    tomorrow = date.today() + timedelta(days=1)
    first = [
        call("appointments_on", day=f"{tomorrow}"),
        call("book", start=f"{tomorrow}T18:00", title="Dinner"),
        "Booked.",
    ]
    second = [call("delete", number=1), call("book", start=f"{tomorrow}T21:45", title="Dinner"), "Moved."]
    model = user.script(executor=first + second)
    assert "Moved." in example("scheduler")
    assert "Booked as number 1" in model.requests[3].text and f"{date.today()}" in model.requests[3].text
    assert sqlite3.connect("appointments.db").execute("select start from appointments").fetchall() == [
        (f"{tomorrow} 21:45",)
    ]
