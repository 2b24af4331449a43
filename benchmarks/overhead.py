"""What the agent itself costs, on a scripted model: start-up, memory, characters, scale and parallel steps.

Peers call home, so with --peers this runs only in a network namespace that has nothing but loopback.
docs/benchmarks.md has the commands.
"""

import argparse
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from agents import MODEL, OURS, PEERS, Agent, Job, environment
from scripted import Reply, Request, Sample, Service, measure, median, paced, replies

from cli_engineer.models.tokens import TokenCounter

HELLO = Job("create hello.py that prints hello", "hello.py", 'print("hello")')
SETTING = "DATA_UPLOAD_MAX_NUMBER_FILES"
DJANGO = Job(
    f"in django/conf/global_settings.py set {SETTING} to 200",
    "django/conf/global_settings.py",
    f"{SETTING} = 200",
    f"{SETTING} = 100",
)
ONE_CALL = f"""import openai
messages = [{{"role": "user", "content": "x"}}]
list(openai.OpenAI().chat.completions.create(model="{MODEL}", messages=messages, stream=True))"""


def common_start(one: str, other: str) -> int:
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def is_planning(request: Request) -> bool:
    return request.last.endswith("Give the plan as JSON.")


class Bench:
    def __init__(self, scratch: Path, agents: list[Agent], runs: int, django: Path | None) -> None:
        self.scratch, self.agents, self.runs, self.sdist, self.service = scratch, agents, runs, django, Service()
        self.env = environment(scratch / "home", self.service)

    def git(self, folder: Path, *commands: str) -> None:
        for command in commands:
            subprocess.run(["git", *command.split()], cwd=folder, env=self.env, check=True, capture_output=True)

    def fresh(self) -> Path:
        self.git(folder := Path(tempfile.mkdtemp(dir=self.scratch)), "init")
        return folder

    def do(self, agent: Agent, job: Job, folder: Path, home: Path, *more: str) -> Sample:
        words, env = agent.prepare(job, home, self.service)
        sample = measure([*words, *more], env, folder, self.service)
        if job.new not in (folder / job.path).read_text():
            sys.exit(f"{agent.name} did not do the job.")
        return sample

    def ours(self, script: object, *words: str, files: dict[str, str] | None = None) -> tuple[Sample, Path]:
        self.service.scripts, folder = {MODEL: script, "summary": "Read some lines."}, self.fresh()
        for name, text in (files or {}).items():
            (folder / name).write_text(text)
        return measure(
            [str(OURS.program), "build it", "-w", ".", "-m", MODEL, *words], self.env, folder, self.service
        ), folder

    def repeated(self, words: list[str], folder: Path) -> Sample:
        return median([measure(words, self.env, folder, self.service) for _ in range(self.runs + 1)][1:])

    def small(self) -> None:
        print("| | --help, s | One-file job, s | Peak MB | Characters sent |\n|---|---|---|---|---|")
        for agent in self.agents:
            home = self.scratch / agent.name.replace(" ", "-")
            job = median([self.do(agent, HELLO, self.fresh(), home) for _ in range(self.runs + 1)][1:])
            asked = self.repeated([str(agent.program), "--help"], self.scratch)
            cells = f"{asked.seconds:.2f} | {job.seconds:.2f} | {job.megabytes:.0f} | {job.characters:,.0f}"
            print(f"| {agent.name} | {cells} |")
        self.service.scripts = {MODEL: "Hello."}
        floor = self.repeated([sys.executable, "-c", ONE_CALL], self.scratch)
        print(f"| import openai and make one call | | {floor.seconds:.2f} | {floor.megabytes:.0f} | |\n")
        self.do(OURS, HELLO, folder := self.fresh(), self.scratch / "home")
        for command in ("runs", "show"):
            print(f"{command}: {self.repeated([str(OURS.program), command], folder).seconds:.2f} s")

    def django(self) -> None:
        """Cold: a new home and no cache in the repository. No peer runs tests here, so our check is `true`."""
        if not self.sdist:
            return
        folder = self.fresh()
        subprocess.run(["tar", "xf", self.sdist, "--strip-components=1", "--no-same-owner", "-C", folder], check=True)
        self.git(folder, "add -A", "commit -m start", "tag start")
        for agent in [*self.agents, None]:
            if agent is None:
                self.git(folder, "reset --hard start", "clean -fdx")
                sources = [path for path in folder.iterdir() if path.is_dir() and path.name != ".git"]
                for copy, source in ((n, source) for n in range(9) for source in sources):
                    shutil.copytree(source, folder / f"copy{copy}" / source.name, copy_function=os.link)
                self.git(folder, "add -A", "commit -m tenfold", "tag -f start")
            samples = []
            for _ in range(3 if agent in (OURS, None) else 1):
                self.git(folder, "reset --hard start", "clean -fdx")
                home = Path(tempfile.mkdtemp(dir=self.scratch))
                samples.append(
                    self.do(agent or OURS, DJANGO, folder, home, *["--check", "true"] * (agent in (OURS, None)))
                )
            cold, tokens = median(samples), TokenCounter().count([self.service.requests[0].text])
            name = agent.name if agent else "CLI Engineer, ten times the files"
            first = f"first request at {cold.first_request:.2f} s, {tokens:,} tokens"
            print(f"Django, {name}: {cold.seconds:.2f} s, {cold.megabytes:.0f} MB; {first}")

    def parallel(self) -> None:
        """The best that one conversation can do is a single reply with every file, and no time of its own."""
        code = "".join(f"def function_{n}(value):\n    return value * {n} + len(str(value))\n\n\n" for n in range(40))
        blocks = {f"m{n}.py": replies.block(f"m{n}.py", code) for n in range(8)}
        plan = replies.plan(*(replies.step(name, name) for name in blocks))

        def answer(request: object) -> Reply:
            return paced(blocks.get(replies.own_step(request)) or (plan if is_planning(request) else replies.APPROVE))

        self.service.scripts = {MODEL: lambda _: paced("".join(blocks.values()))}
        one = measure([sys.executable, "-c", ONE_CALL], self.env, self.scratch, self.service)
        reply_alone = one.seconds - one.first_request
        for jobs in ("4", "8"):
            seconds = self.ours(answer, "--jobs", jobs)[0].seconds
            rival = f"in one reply {reply_alone:.1f} s ({reply_alone / seconds:.2f}x)"
            print(f"Eight files of {len(code):,} characters, --jobs {jobs}: {seconds:.1f} s; {rival}")

    def caching(self) -> None:
        self.thirty_calls(steps=2)
        self.thirty_calls(steps=7)

    def thirty_calls(self, steps: int) -> None:
        """A plan, a review, and steps that read a new file of 100 lines in each turn but their last."""
        turns = 28 // steps
        files = {f"n{n}.py": "".join(f"value_{n}_{line} = {line}\n" for line in range(100)) for n in range(28)}
        plan = replies.plan(*(replies.step(str(n), f"m{n}.py") for n in range(steps)))

        def answer(request: object) -> object:
            if not (step := replies.own_step(request)).isdigit():
                return plan if is_planning(request) else replies.APPROVE
            reading = replies.call("read_file", path=f"n{int(step) * turns + request.turn - 1}.py")
            return reading if request.turn < turns else replies.block(f"m{step}.py", "")

        self.ours(answer, files=files)
        texts = [request.text for request in self.service.requests]
        repeated = sum(max((common_start(t, old) for old in texts[:n]), default=0) for n, t in enumerate(texts))
        read = sum(len(request.last) for request in self.service.requests if request.turn > 1)
        total = sum(map(len, texts))
        print(f"{len(texts)} calls in {steps} steps: {repeated / total:.0%} of characters repeat a prefix,", end=" ")
        print(f"{read / total:.0%} are tool results sent for the first time")

    def growth(self) -> None:
        def report(what: str, sample: Sample, folder: Path) -> None:
            journal = next(folder.glob("artifacts/*/events.jsonl")).stat().st_size
            print(f"{what}: {sample.seconds:.1f} s, {sample.megabytes:.0f} MB, journal {journal / 1e6:.2f} MB")

        self.env["CLI_ENGINEER_MAX_TURNS"] = "2000"
        for turns in (250, 500, 1000):
            reads = [
                replies.call("read_file", path="n.txt", start_line=n + 1, end_line=n + 1) for n in range(turns - 1)
            ]
            script = [replies.ONE, *reads, replies.WHOLE, replies.APPROVE]
            report(
                f"{turns} turns",
                *self.ours(
                    script,
                    "--context-window",
                    "8000",
                    "--summary-model",
                    "summary",
                    files={"n.txt": "words " * 20 + "\n" * 1000},
                ),
            )
        for megabytes in (1, 5, 10):
            reply = Reply("Plain words of a reply.\n" * (megabytes * 10**6 // 24) + replies.WHOLE, piece=200)
            report(f"a {megabytes} MB reply", *self.ours([replies.ONE, reply, replies.APPROVE]))


def main() -> None:
    cases = ["small", "django", "parallel", "caching", "growth"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=cases, default=cases)
    parser.add_argument("--peers", type=Path, help=f"a folder that holds {', '.join(PEERS.values())}")
    parser.add_argument("--django", type=Path, help="Django's source distribution")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    if options.peers and [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("with --peers, run this in a network namespace that has only loopback")
    peers = [Agent(name, options.peers.resolve() / path) for name, path in PEERS.items()] if options.peers else []
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), [OURS, *peers], options.runs, options.django and options.django.resolve())
        for case in options.only:
            getattr(bench, case)()
            print(flush=True)


if __name__ == "__main__":
    main()
