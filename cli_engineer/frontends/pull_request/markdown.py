"""Markdown for a comment or a job's summary. Whatever a test or a model wrote stays text, and mentions nobody."""

import re

from cli_engineer.core.records.assessment import Assessment, AuditFinding
from cli_engineer.core.records.checks import CheckResult
from cli_engineer.core.text import clip, counted, one_line, printable
from cli_engineer.proof.receipt import receipt

_LONGEST_LINE = 1500
_LONGEST_OUTPUT = 4000
_MOST_OUTPUTS = 5
_AFTER_A_WORD = r"[.,;:?!)]*(?=\s|$)"
_TOKEN = re.compile(rf"(?P<opening>\(?)(?:`(?P<code>[^`]+)`|(?P<word>\S+?))(?P<closing>{_AFTER_A_WORD})")
_PLAIN_WORD = re.compile(r"[^\W_]+(?:['’,-][^\W_]+)*")  # noqa: RUF001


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
