"""The work that the fixtures hold, and a model for it that answers from the request alone, so that it can take over."""

import hashlib
import json
import os
import shutil
import time
from pathlib import Path

from support.replies import BAD, FENCE, GOOD, TEST, block, command, edit, writing

FIXTURES = Path(__file__).parents[1] / "fixtures"
WHERE_IT_WAS_WRITTEN = Path("/project")

PROJECT = {"calc.py": BAD, "test_calc.py": TEST}
REQUEST = "fix add in calc.py"
TASKS = "".join(json.dumps({"id": name, "request": REQUEST}) + "\n" for name in ("a", "b"))
REPORT = f"""# Review

## [major] calc.py:2 It multiplies

Totals come out wrong.

{FENCE}sh reproduce
python -c 'from calc import add; assert add(2, 3) == 5'
{FENCE}
"""


def fixer(request):
    """Runs a command, makes a wrong fix, and corrects it when the checks send it back."""
    if "The checks found" in request.last:
        return edit("calc.py", ("    return a + b + 1", "    return a + b"))
    if "exit code 0" in request.last:
        return edit("calc.py", ("    return a - b", "    return a + b + 1"))
    return command("echo made >> made.txt")


FIXES = {"planner": writing("calc.py"), "executor": fixer}
BUILDS = {"planner": writing(*PROJECT), "executor": block("calc.py", GOOD) + block("test_calc.py", TEST)}
AUDITS = {"executor": block("code_review.md", REPORT)}


def lay_out(name, user):
    """Puts a fixture in the user's folder, as if its release had just written it there."""
    source = FIXTURES / name
    shutil.copytree(source / "config", Path.home() / ".config/cli-engineer")
    shutil.copytree(source / "project", user.cwd, dirs_exist_ok=True)
    for file in [path for path in user.cwd.rglob("*") if path.is_file()]:
        file.chmod(0o644)  # a checkout gives it whatever the umask says
        if file.suffix in (".json", ".jsonl"):
            file.write_bytes(file.read_bytes().replace(os.fsencode(WHERE_IT_WAS_WRITTEN), os.fsencode(user.cwd)))
    if (history := source / "history.fast-export").exists():
        user.git("init", "-qb", "main")
        user.git("fast-import", "--quiet", input=history.read_bytes())
        user.git("reset", "-q")
    journals = list(user.cwd.rglob("events.jsonl"))
    for journal in journals:
        journal.with_name("objects").mkdir(exist_ok=True)  # git keeps no empty folder
    _move_to_the_present(journals)


def _move_to_the_present(journals):
    """Otherwise each file would seem to have been edited since. The events keep their order."""
    events = {journal: list(map(json.loads, journal.read_text().splitlines())) for journal in journals}
    for event in sorted((event for some in events.values() for event in some), key=lambda event: event["time"]):
        time.sleep(1e-6)
        event["time"] = time.time()
    for journal, some in events.items():
        journal.write_text("".join(json.dumps(event) + "\n" for event in some))


def rename_the_batch(user):
    """Its folder is named after the tasks' file, and the pointer to each run after its task. Both hold a path."""

    def hashed(text, project):
        return hashlib.sha256(text.replace("PROJECT", str(project)).encode()).hexdigest()

    [folder] = user.cwd.glob("artifacts/batch-*")
    folder = folder.rename(folder.with_name(f"batch-tasks-{hashed('PROJECT/tasks.jsonl', user.cwd)[:6]}"))
    for name in ("a", "b") if (folder / "branch-prefix").exists() else ():
        task = f'{{"id":"{name}","request":"{REQUEST}","workspace":"PROJECT","check":[],"branch":"night/{name}"}}'
        old, new = (folder / "runs" / hashed(task, project)[:16] for project in (WHERE_IT_WAS_WRITTEN, user.cwd))
        old.rename(new)
