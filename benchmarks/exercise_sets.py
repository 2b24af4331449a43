"""Reads exercises from HumanEval, from QuixBugs, or from a folder in the style of Exercism."""

import ast
import gzip
import json
import random
from pathlib import Path

from bug_fixes import holds_bug_fixes, load_bug_fixes
from exercise import Exercise

TEST_COMMANDS = {
    ".py": "python -m pytest -q",
    ".rs": "cargo test -- --include-ignored",
    ".go": "go test ./...",
    ".js": "sed -i.bak 's/\\bxtest(/test(/' *.spec.js && npm install && npm test",
    ".java": "find src/test -name '*.java' -exec sed -i.bak '/@Disabled/d' {} + && sh gradlew test",
    ".cpp": "cmake -B build -DEXERCISM_RUN_ALL_TESTS=1 && cmake --build build",
}


def load(source: Path) -> list[Exercise]:
    if holds_bug_fixes(source):
        return load_bug_fixes(source)
    if source.is_dir():
        return [_exercism(found.parents[1], source) for found in sorted(source.rglob(".meta/config.json"))]
    data = source.read_bytes()
    lines = (gzip.decompress(data) if source.suffix == ".gz" else data).decode("utf-8-sig").splitlines()
    return [exercise for line in lines if line.strip() and (exercise := _humaneval(json.loads(line)))]


def sample(exercises: list[Exercise], size: int | None, skip: int = 0) -> list[Exercise]:
    """A slice of one fixed shuffle, so `skip` gives tasks that the reported sample does not hold."""
    return random.Random(0).sample(exercises, len(exercises))[skip:][:size]


def _humaneval(task: dict[str, str]) -> Exercise | None:
    """None for a task with too few plain assertions to show two and still hide some."""
    name = task["entry_point"]
    check = next(node for node in ast.parse(task["test"]).body if getattr(node, "name", "") == "check")
    tests = [ast.unparse(node.test) for node in ast.iter_child_nodes(check) if isinstance(node, ast.Assert)]
    plain = [f"assert {test.replace('candidate', name)}" for test in tests if test.startswith("candidate(")]
    if len(plain) < 4:
        return None
    shown = plain[:2]
    request = f"Implement this function in solution.py:\n\n```python\n{task['prompt'].strip()}\n```\n\nIt must pass:\n"
    # The task's helpers are loaded first because some tests call them, and an answer need not repeat them.
    hidden = f"{task['prompt']}\nfrom solution import {name}\n{task['test']}\ncheck({name})\n"
    return Exercise(
        id=task["task_id"].replace("/", "-"),
        request=request + "\n".join(shown),
        solution=["solution.py"],
        hidden={"hidden_check.py": hidden.encode()},
        command="python hidden_check.py",
        shown=shown,
    )


def _exercism(folder: Path, root: Path) -> Exercise:
    named = json.loads((folder / ".meta/config.json").read_text("utf-8-sig"))["files"]
    paths = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    files = {
        path.as_posix(): (folder / path).read_bytes()
        for path in paths
        if path.parts[0] not in (".meta", ".docs", ".approaches", ".articles")
    }
    docs = [folder / ".docs" / name for name in ("introduction.md", "instructions.md", "instructions.append.md")]
    instructions = "\n\n".join(doc.read_text("utf-8-sig") for doc in docs if doc.exists())
    return Exercise(
        id="-".join(folder.relative_to(root).parts) or folder.name,
        request=f"Implement this in {', '.join(named['solution'])}, keeping the names there.\n\n{instructions}",
        solution=named["solution"],
        hidden={name: files[name] for name in named["test"]},
        command=TEST_COMMANDS[Path(named["test"][0]).suffix],
        starter={name: content for name, content in files.items() if name not in named["test"]},
    )
