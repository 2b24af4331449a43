"""The report and the OpenTelemetry export."""

import os
import shutil
import subprocess

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from support.replies import ADDS, BAD, GOOD, ONE, WHOLE, block, command, plan, step
from support.service import Reply

import cli_engineer


def test_the_spans_are_exported_over_otlp(user):
    bodies = []
    user.script(planner=ONE, executor=[command("echo private-words"), WHOLE]).pages["/v1/traces"] = bodies.append
    user.sets(HTTP_PROXY="http://127.0.0.1:1")
    cli_engineer.run("build it", check=["true private-words"], otel_endpoint=user.service.root)
    spans = [
        s for body in bodies for s in ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0].spans
    ]
    names = {span.span_id: span.name for span in spans}
    parents = {span.name: names.get(span.parent_span_id) for span in spans}
    assert (parents["run"], parents["step"], parents["chat executor"]) == (None, "iteration", "turn")
    assert "execute_tool run_command" in parents and b"private-words" not in b"".join(bodies)
    told = {
        pair.key: pair.value.string_value for span in spans if span.name == "chat executor" for pair in span.attributes
    }
    assert (told["gen_ai.operation.name"], told["gen_ai.provider.name"]) == ("chat", "openai")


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
        "+    return a + b",
        "Evidence",
        "Iteration 1",
        "<svg",
        "What was wrong",
        "sum_is_wrong",
        "Trace",
    ]
    assert [dom.index(text) for text in order] == sorted(dom.index(text) for text in order)
