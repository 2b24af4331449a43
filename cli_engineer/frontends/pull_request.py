"""An Assessment as Markdown, workflow commands or SARIF. What a model wrote stays text, and mentions nobody."""

import json
import re
from pathlib import PurePosixPath
from urllib.parse import quote

from cli_engineer import __version__
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.checks import CheckResult
from cli_engineer.core.records.findings import About
from cli_engineer.core.records.lines import how_many_to_read
from cli_engineer.core.records.proof import Assessment, AuditFinding, Level, Remark
from cli_engineer.core.text import clip, counted, joined, one_line, printable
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

_SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_SECURITY_SCORES = {"critical": "9.5", "major": "8.0", "minor": "3.0"}
_ABOUT_THE_RULES: dict[str, tuple[str, str]] = {
    About.REGRESSION: ("A test fails in a way that it did not before the change.", "Fix the code, or else the test."),
    About.CHECK: ("A command that has to pass fails.", "Run the command, and fix what it reports."),
    About.GATE: ("A linter, a type checker or the build has a new complaint.", "Fix what it reports."),
    About.NOT_RUN: ("Tests that bear on the change did not run.", "Remove the cause that the message names."),
    About.FAIL_TO_PASS: ("No test needs the change.", "Add a test that fails without it."),
    About.LINE: ("No test runs this line, or none minds if it is broken.", "Add a test that does, or read it closely."),
    About.DIFFERENCE: ("The old and the new code differ on this call.", "Check that the change is meant to do that."),
    About.COVERAGE: ("It is not known what the tests make of this change.", "Read it closely."),
    About.STRENGTH: ("The tests still pass when the changed code is broken.", "Make a test demand the exact result."),
    About.TEST_DROPPED: ("A test no longer runs.", "Put it back, unless the change calls for that."),
    About.EXPECTATION: ("An existing test demands something else now.", "Check that the change calls for that."),
    "audit": ("A model has found this by reading the change.", "Check it, with its command if it has one."),
}
_ABOUT_ANY_OTHER_RULE = ("Something puts the change in doubt.", "Run `cli-engineer verify` for the whole receipt.")


def markdown(assessment: Assessment) -> str:
    proof = assessment.proof
    scope = f"{counted(len(proof.files), 'changed file')}, judged against {code(assessment.base)}."
    parts = [
        f"### CLI Engineer: {proof.verdict}",
        joined([scope, how_many_to_read(proof.lines)], " "),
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
    rules = [_rule(name, assessment) for name in sorted({remark.rule for remark in remarks})]
    run = {
        "tool": {"driver": {"name": "CLI Engineer", "version": __version__, "rules": rules}},
        "results": [_result(remark, project) for remark in remarks],
        "properties": {"verdict": assessment.proof.verdict, "base": assessment.base},
    }
    return json.dumps({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(name: str, assessment: Assessment) -> Json:
    """GitHub requires all three texts, and counts a rule as one of security only if it has a score."""
    kind, _, severity = name.partition("/")
    description, help_text = _ABOUT_THE_RULES.get(kind, _ABOUT_ANY_OTHER_RULE)
    rule: Json = {
        "id": name,
        "shortDescription": {"text": re.sub(r"[_/]", " ", name).capitalize()},
        "fullDescription": {"text": description},
        "help": {"text": help_text},
    }
    if assessment.is_about_security and severity in _SECURITY_SCORES:
        rule["properties"] = {"tags": ["security"], "security-severity": _SECURITY_SCORES[severity]}
    return rule


def _result(remark: Remark, project: PurePosixPath) -> Json:
    """Code scanning shows a result on a pull request only if it is on a line that has changed."""
    own_place = _place(remark.path, remark.line, project)
    result: Json = {
        "ruleId": remark.rule,
        "level": remark.level,
        "message": {"text": _without_links(printable(remark.message))},
        "locations": [_place(*remark.cause, project) if remark.cause else own_place],
    }
    if remark.cause:
        result["relatedLocations"] = [{"id": 1, **own_place, "message": {"text": "Where it shows."}}]
    return result


def _place(path: str, line: int, project: PurePosixPath) -> Json:
    uri = quote(str(project / on_disk(path)), errors="surrogateescape")
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}}


def _without_links(text: str) -> str:
    """Even in plain text, SARIF reads `[words](target)` as a link."""
    return text.replace("](", "] (")
