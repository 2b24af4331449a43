"""What the measurements of overhead share: a scratch folder, a scripted model, and the floor to compare with."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from agents import MODEL, OURS, Agent, Job, environment
from scripted import Sample, Service, measure, median

ONE_CALL = f"""import openai
messages = [{{"role": "user", "content": "x"}}]
list(openai.OpenAI().chat.completions.create(model="{MODEL}", messages=messages, stream=True))"""


class Bench:
    """Runs whole processes against the scripted model."""

    def __init__(self, scratch: Path, peers: list[Agent], runs: int, django: Path | None) -> None:
        self.scratch = scratch
        self.peers = peers
        self.runs = runs
        self.django = django
        self.service = Service()
        self.env = environment(scratch / "home", self.service)

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def project(self, files: Mapping[str, str] | None = None) -> Path:
        """A new repository, with these files committed."""
        folder = self.folder()
        for name, text in (files or {}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        self.git(folder, "init", "add -A", "commit --allow-empty -m start")
        return folder

    def git(self, folder: Path, *commands: str) -> None:
        for command in commands:
            subprocess.run(["git", *command.split()], cwd=folder, env=self.env, check=True, capture_output=True)

    def do(self, agent: Agent, job: Job, folder: Path, home: Path, *more: str) -> Sample:
        words, env = agent.prepare(job, home, self.service)
        sample = measure([*words, *more], env, folder, self.service)
        if job.new not in (folder / job.path).read_text():
            sys.exit(f"{agent.name} did not do the job.")
        return sample

    def command(self, folder: Path, *words: str, stdin: str = "") -> Sample:
        return measure([str(OURS.program), *words], self.env, folder, self.service, stdin)

    def build(self, folder: Path, script: object, *words: str) -> Sample:
        """A run of ours, in which the model follows this script."""
        self.service.scripts = {MODEL: script, "summary": "Read some lines."}
        return self.command(folder, "build it", "-w", ".", "-m", MODEL, *words)

    def floor(self, reply: object = "Hello.") -> Sample:
        """A program that imports openai and makes one call."""
        self.service.scripts = {MODEL: reply}
        return measure([sys.executable, "-c", ONE_CALL], self.env, self.scratch, self.service)

    def against_the_floor(self, run: Callable[[], Sample]) -> Sample:
        """Medians, after a warm-up. The floor is taken beside each run, because a shared machine's speed drifts."""
        samples = []
        for _ in range(self.runs + 1):
            floor = self.floor()
            sample = run()
            samples.append(sample._replace(floors=sample.seconds / floor.seconds))
        return median(samples[1:])
