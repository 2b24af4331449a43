"""Scenarios as a check: how they are started, and what they leave to be looked at."""

import json
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cli_engineer.artifacts.scenarios import FOLDER_NAME
from cli_engineer.core.records.checks import Check, CheckResult, Scenario, Source, Start
from cli_engineer.core.storage import digest, write_atomically
from cli_engineer.core.text import clip
from cli_engineer.toolchains.project_files import SCENARIOS_IN_A_PROJECT
from cli_engineer.toolchains.python.checks import SCRIPTS
from cli_engineer.toolchains.reports import Recording, json_object

FIXTURES = Path(__file__).parents[1] / "app/scenario_fixtures.py"
PATIENCE_FOR_OTHER_CODE = 3
"""The seconds that a page gets on old or mutated code, where many a wait is in vain, and in the control for those."""

_RUNNER = [sys.executable, "-E", "-P", "-m", "cli_engineer.proof.app.scenario_runner"]
_LONGEST_TRANSCRIPT = 3000


@dataclass(frozen=True)
class ScenarioSuite:
    """Some scenarios, and all else that is needed to run them."""

    files: Mapping[str, str]
    """The run's own. There are none if the project keeps them."""
    start: Start | None
    chromium: str | None
    run_folder: Path | None
    """Where pictures are kept."""
    shows_those_that_pass: bool = False

    @cached_property
    def check(self) -> Check:
        content = json.dumps([self.files, self._start, bool(self.chromium), self.shows_those_that_pass])
        command = f"pytest {self._folder}"
        return Check(
            command=command, source=Source.SCENARIO, title="scenarios", scenarios=digest(content.encode())[:16]
        )

    def launch(self, recording: Recording, is_for_a_mutant: bool) -> tuple[str, dict[str, str]]:
        """The command, and further variables. A mutant that merely crashes the program is not caught by that."""
        root = recording.reports if self.files else recording.seen_at
        for name, text in {**self.files, "conftest.py": FIXTURES.read_text("utf-8")}.items() if self.files else ():
            write_atomically(root / FOLDER_NAME / Path(name).name, text.encode(errors="replace"), durably=False)
        settings = {**self._start, "chromium": self.chromium, "is_in_a_copy": True, "minds_errors": not is_for_a_mutant}
        if recording.only_tests:
            settings["patience"] = PATIENCE_FOR_OTHER_CODE
        words = [*_RUNNER, str(SCRIPTS), str(root), self._folder, "-rP" if self.shows_those_that_pass else "-rN"]
        return shlex.join(words), {"SCENARIO_SETTINGS": json.dumps(settings)}

    def ends_in(self, recording: Recording, without_secrets: Callable[[str], str]) -> Iterator[Scenario]:
        """Each that got as far as its own code, with its picture and its transcript. Its status is not known here."""
        for file in recording.reports.glob("end-*.json"):
            end = json_object(recording.text(file.name))
            picture = file.with_suffix(".png")
            has_a_picture = picture.is_file() and not picture.is_symlink()
            yield Scenario(
                name=str(end.get("name")),
                status="failed",
                picture=keep_a_picture(picture.read_bytes(), self.run_folder) if has_a_picture else "",
                transcript=clip(without_secrets(str(end.get("transcript"))), _LONGEST_TRANSCRIPT),
            )

    @property
    def _folder(self) -> str:
        return FOLDER_NAME if self.files else SCENARIOS_IN_A_PROJECT

    @property
    def _start(self) -> dict[str, object]:
        return self.start.model_dump() if self.start else {}


def scenarios_of(result: CheckResult, ends: Sequence[Scenario]) -> Iterator[Scenario]:
    by_name = {end.name: end for end in ends}
    for name, has_passed in result.tests.items():
        scenario = by_name.get(name) or Scenario(name=name, status="failed")
        yield scenario.but(status="passed") if has_passed else scenario


def keep_a_picture(png: bytes, run_folder: Path | None) -> str:
    """Returns its path in the run's folder, or nothing if there is no run."""
    if run_folder is None:
        return ""
    path = f"pages/{digest(png)[:12]}.png"
    write_atomically(run_folder / path, png)
    return path
