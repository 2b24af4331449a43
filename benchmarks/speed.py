"""How long small jobs take, as multiples of the floor."""

import json
import os
import shutil
import statistics
import subprocess
from functools import partial
from pathlib import Path

from agents import OURS, Agent, Job
from bench import Bench
from scripted import Reply, Request, Sample, paced, replies

HELLO = Job("create hello.py that prints hello", "hello.py", 'print("hello")')
SETTING = "DATA_UPLOAD_MAX_NUMBER_FILES"
DJANGO = Job(
    f"in django/conf/global_settings.py set {SETTING} to 200",
    "django/conf/global_settings.py",
    f"{SETTING} = 200",
    f"{SETTING} = 100",
)


def one_file(bench: Bench) -> None:
    def job(agent: Agent, home: Path) -> Sample:
        return bench.do(agent, HELLO, bench.project(), home)

    for agent in [OURS, *bench.peers]:
        sample = bench.against_the_floor(partial(job, agent, bench.folder()))
        print(f"One file, {agent.name}: {sample}, {sample.characters:,.0f} characters")


def quick_commands(bench: Bench) -> None:
    folder = bench.project({"README.md": "Hello.\n"})
    bench.do(OURS, HELLO, folder, bench.folder())
    for command in ("--help", "runs", "show"):
        print(f"{command}: {bench.against_the_floor(partial(bench.command, folder, command))}")

    def hook(event: str) -> Sample:
        return bench.command(folder, "verify", "--hook", stdin=json.dumps({"hook_event_name": event}))

    hook("UserPromptSubmit")
    print(f"The hook, with nothing changed: {bench.against_the_floor(partial(hook, 'Stop'))}")


def django(bench: Bench) -> None:
    """Cold is with a new home and no earlier run. No peer runs tests here, so our check is `true`."""
    if not bench.django:
        return
    folder = bench.project()
    subprocess.run(["tar", "xf", bench.django, "--strip-components=1", "--no-same-owner", "-C", folder], check=True)
    bench.git(folder, "add -A", "commit -m django", "tag start")

    def edit(agent: Agent, warm_home: Path | None = None) -> Sample:
        bench.git(folder, "reset --hard start")
        if warm_home is None:
            bench.git(folder, "clean -fdx")
        more = ["--check", "true"] if agent is OURS else []
        return bench.do(agent, DJANGO, folder, warm_home or bench.folder(), *more)

    for agent in [OURS, *bench.peers]:
        print(f"Django, cold, {agent.name}: {bench.against_the_floor(partial(edit, agent))}")
    print(f"Django, warm, {OURS.name}: {bench.against_the_floor(partial(edit, OURS, bench.folder()))}")


def ignored_data(bench: Bench) -> None:
    """The same run, with one command and a check, in a project without and with 2 GB that git ignores."""

    def run(folder: Path) -> Sample:
        (folder / "a.py").unlink(missing_ok=True)
        plan, block = replies.writing("a.py"), replies.block("a.py", "x = 1\n")
        script = [plan, replies.command("ls"), block, replies.APPROVE]
        return bench.build(folder, script, "--check", "test -f a.py")

    without = bench.project({".gitignore": "data\n", "old.py": ""})
    for files in (4, 2000):
        folder = bench.project({".gitignore": "data\n", "old.py": ""})
        (folder / "data").mkdir()
        for number in range(files):
            (folder / f"data/{number}.bin").write_bytes(os.urandom(1_000_000) * (2000 // files))
        os.sync()
        ratios = [run(folder).seconds / run(without).seconds for _ in range(bench.runs)]
        print(f"2 GB of ignored data in {files} files: {statistics.median(ratios):.2f} times as long as without")
        shutil.rmtree(folder)


def parallel(bench: Bench) -> None:
    """The best that one conversation can do is a single reply with every file, and no time of its own."""
    code = "".join(f"def function_{n}(value):\n    return value * {n} + len(str(value))\n\n\n" for n in range(40))
    blocks = {f"m{n}.py": replies.block(f"m{n}.py", code) for n in range(8)}
    plan = replies.plan(*(replies.step(name, name) for name in blocks))

    def answer(request: Request) -> Reply:
        if len(bench.service.requests) == 1:
            return paced(plan)
        return paced(blocks.get(replies.own_step(request), replies.APPROVE))

    whole = bench.floor(lambda _: paced("".join(blocks.values())))
    in_one_reply = whole.seconds - whole.first_request
    seconds = bench.build(bench.project(), answer).seconds
    print(
        f"Eight files of {len(code):,} characters: {seconds:.1f} s, against {in_one_reply:.1f} s in one reply", end=""
    )
    print(f" ({in_one_reply / seconds:.1f} times faster)")
