"""Someone in a scratch folder with an empty home, who types commands."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from cli_engineer.frontends.cli.main import main
from cli_engineer.runs.store.journal import Journal
from support.replies import APPROVE

KEY = "sk-dummy-0123456789abcdef0123456789"
ROLES = {"model": "executor", "planner_model": "planner", "reviewer_model": "reviewer", "summary_model": "summary"}
PROGRAM = [sys.executable, "-m", "cli_engineer"]

FORKS = multiprocessing.get_context("forkserver")
"""Real processes that have done their imports already."""
FORKS.set_forkserver_preload([__name__, "openai", "cli_engineer.frontends.cli.commands.work"])


def _die_at(event, words, folder, variables):
    kind, _, number = event.rpartition(":")
    left, append = [int(number)], Journal.append

    def dying(journal, event):
        append(journal, event)
        left[0] -= kind in ("", event.type)
        if not left[0]:
            os.kill(os.getpid(), signal.SIGKILL)

    Journal.append = dying
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    sys.argv = ["cli-engineer", *words]
    main()


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def alive(pattern):
    """Whether any process has this in its command line."""
    command_lines = map(str, Path("/proc").glob("[0-9]*/cmdline"))
    return bool(subprocess.run(["grep", "-lsa", pattern, *command_lines], capture_output=True).stdout)


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def verdict(self):
        return self.code, self.json["verified"]

    @property
    def run_dir(self):
        return Path(self.json["run_dir"])

    def findings(self, kind):
        return [finding for finding in self.json["findings"] if finding["kind"] == kind]

    def file(self, name):
        return Path(self.json["workspace"]) / name

    def events(self, kind=None):
        return [event for event in journal(self.run_dir) if kind in (None, event["type"])]


def journal(run_dir):
    return [json.loads(line) for line in (run_dir / "events.jsonl").read_bytes().split(b"\n")[:-1]]


class User:
    def __init__(self, cwd, service, monkeypatch, capture):
        self.cwd, self.service, self._monkeypatch, self._capture = cwd, service, monkeypatch, capture

    def sets(self, **variables):
        for name, value in variables.items():
            self._monkeypatch.delenv(name, raising=False) if value is None else self._monkeypatch.setenv(name, value)

    def has(self, files, git=False):
        for name, content in files.items():
            (self.cwd / name).parent.mkdir(parents=True, exist_ok=True)
            (self.cwd / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "start"]) if git else ():
            self.git(*words)

    def reads(self, name):
        return (self.cwd / name).read_text()

    def git(self, *words, **options):
        return subprocess.run(["git", *words], cwd=self.cwd, check=True, capture_output=True, **options).stdout.decode()

    def script(self, **scripts):
        self.service.scripts = {"reviewer": APPROVE, "summary": "ok", **scripts}
        self.service.requests.clear()
        return self.service

    def types(self, *words):
        """Runs the command in this process, which is quicker; `spawns` starts a real one."""
        self._monkeypatch.setattr(sys, "argv", ["cli-engineer", *map(str, words)])
        self._capture.readouterr()
        try:
            main()
        except SystemExit as ending:
            out, err = self._capture.readouterr()
            return Outcome(ending.code or 0, out.decode(errors="surrogateescape"), err.decode())
        raise AssertionError("the command did not exit")

    def spawns(self, *words, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([*PROGRAM, *words], **pipes | options)

    def is_killed_at(self, event, *words):
        """Kills the command once it has journalled this event, such as `9` or `plan_created:2`. Returns its code."""
        process = FORKS.Process(target=_die_at, args=(str(event), words, os.getcwd(), dict(os.environ)))
        process.start()
        process.join()
        return process.exitcode

    def builds(self, *words):
        return self.types("build a small thing", "--json", "--new", *words)

    def verifies(self, *words):
        return self.types("verify", "--json", *words)

    def asks(self, request, *words):
        return self.types(request, "--json", "-w", ".", *words)
