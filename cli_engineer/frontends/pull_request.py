"""An Assessment as Markdown, workflow commands or SARIF. What a model wrote stays text, and mentions nobody."""

import json
import re
from pathlib import PurePosixPath
from urllib.parse import quote

from cli_engineer import __version__
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.checks import CheckResult
from cli_engineer.core.records.proof import Assessment, AuditFinding, Level, Remark
from cli_engineer.core.text import clip, counted, one_line, printable
from cli_engineer.proof.receipt import receipt
from cli_engineer.workspace.paths import on_disk

_LONGEST_LINE = 1500
_LONGEST_OUTPUT = 4000
_MOST_OUTPUTS = 5
_AFTER_A_WORD = r"[.,;:?!)]*(?=\s|$)"
_TOKEN = re.compile(rf"(?P<opening>\(?)(?:`(?P<code>[^`]+)`|(?P<word>\S+?))(?P<closing>{_AFTER_A_WORD})")
_PLAIN_WORD = re.compile(r"[^\W_]+(?:['’,-][^\W_]+)*")  # noqa: RUF001

_COMMANDS = {Level.ERROR: "error", Level.WARNING: "warning", Level.NOTE: "notice"}
_IN_A_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_A_PROPERTY = _IN_A_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
_STARTS_A_COMMAND = re.compile(r"^([^\S\n]*):(?=:)|(#)#(?=\[)", re.MULTILINE)


def markdown(assessment: Assessment) -> str:
    proof = assessment.proof
    parts = [
        f"### CLI Engineer: {proof.verdict}",
        f"{counted(len(proof.files), 'changed file')}, judged against {code(assessment.base)}.",
        "\n".join(f"- **{line.label}:** {inline(line.text)}" for line in receipt(proof.findings)),
        *map(_output, proof.failing[:_MOST_OUTPUTS]),
    ]
    if assessment.findings is not None:
        parts.append(f"### The model's reading: {counted(len(assessment.findings), 'finding')}")
        parts += map(_finding, assessment.findings)
    return "\n\n".join(parts) + "\n"


def inline(text: str) -> str:
    """One line, in which every word that is not a plain one is set as code."""

    def rendered(token: re.Match[str]) -> str:
        word = token["word"] or ""
        shown = word if _PLAIN_WORD.fullmatch(word) else code(token["code"] or word)
        return f"{token['opening']}{shown}{token['closing']}"

    return _TOKEN.sub(rendered, one_line(printable(text), _LONGEST_LINE))


def code(text: str) -> str:
    text = one_line(printable(text), _LONGEST_LINE)
    ticks = _more_backticks_than_in(text, at_least=1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def fenced(text: str, language: str = "text") -> str:
    text = printable(text).strip("\n")
    fence = _more_backticks_than_in(text, at_least=3)
    return f"{fence}{language}\n{text}\n{fence}"


def _output(result: CheckResult) -> str:
    shown = fenced(f"$ {result.check}\n{clip(result.output.strip(), _LONGEST_OUTPUT)}")
    return f"<details><summary>Output of a check that {result.outcome.words}</summary>\n\n{shown}\n\n</details>"


def _finding(finding: AuditFinding) -> str:
    place = code(f"{finding.path}:{finding.line}")
    text = f"**{finding.severity.capitalize()}** at {place}: {inline(finding.text)}"
    if finding.reproduction is None:
        return text
    return f"{text}\n\n{inline(str(finding.reproduction))}\n\n{fenced(finding.reproduction.command)}"


def _more_backticks_than_in(text: str, at_least: int) -> str:
    longest = max(map(len, re.findall(r"`+", text)), default=0)
    return "`" * max(longest + 1, at_least)


def workflow_command(remark: Remark, project: PurePosixPath) -> str:
    """`project` is the project's folder in its repository."""
    properties = {
        "file": str(project / remark.path),
        "line": str(remark.line),
        "title": f"CLI Engineer ({remark.rule})",
    }
    spelled = ",".join(f"{name}={value.translate(_IN_A_PROPERTY)}" for name, value in properties.items())
    return f"::{_COMMANDS[remark.level]} {spelled}::{as_log_text(remark.message).translate(_IN_A_MESSAGE)}"


def as_log_text(text: str) -> str:
    """The runner obeys a line that starts with `::` or has `##[` in it, so a space is put into those."""
    return _STARTS_A_COMMAND.sub(lambda found: f"{found[0]} ", printable(text))


def sarif(assessment: Assessment, project: PurePosixPath) -> str:
    """`project` is the project's folder in its repository."""
    remarks = assessment.all_remarks
    rules = [_rule(name) for name in sorted({remark.rule for remark in remarks})]
    run = {
        "tool": {"driver": {"name": "CLI Engineer", "version": __version__, "rules": rules}},
        "results": [_result(remark, project) for remark in remarks],
        "properties": {"verdict": assessment.proof.verdict, "base": assessment.base},
    }
    return json.dumps({"version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(name: str) -> Json:
    return {"id": name, "shortDescription": {"text": re.sub(r"[_/]", " ", name).capitalize()}}


def _result(remark: Remark, project: PurePosixPath) -> Json:
    uri = quote(str(project / on_disk(remark.path)), errors="surrogateescape")
    place = {"artifactLocation": {"uri": uri}, "region": {"startLine": remark.line}}
    return {
        "ruleId": remark.rule,
        "level": remark.level,
        "message": {"text": _without_links(printable(remark.message))},
        "locations": [{"physicalLocation": place}],
    }


def _without_links(text: str) -> str:
    """Even in plain text, SARIF reads `[words](target)` as a link."""
    return text.replace("](", "] (")
