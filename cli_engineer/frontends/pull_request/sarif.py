"""SARIF 2.1.0, which code scanning and many editors read."""

import json
import re
from pathlib import PurePosixPath
from urllib.parse import quote

from cli_engineer import __version__
from cli_engineer.core.records.assessment import Assessment, Remark
from cli_engineer.core.records.base import Json
from cli_engineer.core.text import printable
from cli_engineer.workspace.names import on_disk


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
