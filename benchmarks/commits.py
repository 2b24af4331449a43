"""A real project's checkout and its commits, for `verdict.py`."""

import os
import re
import signal
import subprocess
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

LANGUAGES = {".py": "Python", ".go": "Go", ".rs": "Rust", ".c": "C"}
LANGUAGES |= dict.fromkeys((".js", ".mjs", ".cjs", ".ts"), "JS/TS")
SHAPES = ("code+tests", "code", "tests", "other")

_MOST_FILES = 20
_TIME_LIMIT = 600
_PASSED_ON = ("PATH", "HOME", "LANG", "PYENV_ROOT", "RUSTUP_HOME", "CARGO_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME")
_TEST = re.compile(
    r"^(?!\.)(.*/)?((tests?|__tests__|testdata)/|test_[^/]*$|([^/]+_)?test\.\w+$|[^/]*\.(test|test-d|tst|spec)\.)"
)
_NOT_THE_PRODUCT = re.compile(r"^(docs?|examples?|bench\w*|scripts|fuzz\w*|\.\w+)[/.]|\.config\.\w+$")
_RUST_TESTS = "#[cfg(test)]\nmod "
_REFACTORS = re.compile(r"(?!.*\bfix).*(refactor|simplif|clean.?up|tidy|\bperf\b|optimi[sz]|speed.?up)", re.IGNORECASE)
_OLD_RANGE = re.compile(r"^@@ -(\d+)(?:,(\d+))?", re.MULTILINE)

Place = tuple[str, int]
Files = dict[str, str | None]
"""The text that each path should have, or None for no file."""


class Checkout:
    """A scratch clone, which is reset and cleaned many times."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def git(self, *words: str) -> str:
        return subprocess.run(["git", *words], cwd=self.root, check=True, capture_output=True).stdout.decode()

    def text(self, revision: str, path: str) -> str | None:
        try:
            return self.git("cat-file", "blob", f"{revision}:{path}")
        except subprocess.CalledProcessError:
            return None

    @cached_property
    def language(self) -> str:
        suffixes = [PurePosixPath(path).suffix for path in self.git("ls-files").splitlines()]
        return Counter(LANGUAGES[suffix] for suffix in suffixes if suffix in LANGUAGES).most_common(1)[0][0]

    def reset(self, revision: str, files: Files | None = None) -> None:
        self.git("checkout", "-qf", revision)
        self.git("clean", "-qfd")
        for name, text in (files or {}).items():
            path = self.root / name
            if text is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(text.encode())

    def run(self, words: list[str], stdin: str = "", **variables: str) -> subprocess.CompletedProcess[str]:
        """With none of the caller's keys. At the time limit, the process group that it started is ended."""
        env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        env |= {"PYTHONDONTWRITEBYTECODE": "1", **variables}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(words, cwd=self.root, env=env, errors="replace", start_new_session=True, **pipes) as job:
            try:
                output = job.communicate(stdin, _TIME_LIMIT)
            except subprocess.TimeoutExpired:
                os.killpg(job.pid, signal.SIGKILL)
                output = job.communicate()
        return subprocess.CompletedProcess(words, job.returncode, *output)

    def latest(self, wanted: Counter[str]) -> list[str]:
        """The newest commits of each shape that are no merges, are all text, and are not huge."""
        picked = []
        for sha in self.git("rev-list", "--min-parents=1", "--max-parents=1", "-300", "HEAD").split():
            commit = Commit(self, sha)
            try:
                if +wanted and 0 < len(commit.paths) <= _MOST_FILES and wanted[commit.shape] > 0:
                    wanted[commit.shape] -= 1
                    picked.append(sha)
            except UnicodeDecodeError:
                continue
        return picked

    def refactorings(self, count: int) -> list[str]:
        """The newest commits that change only code, and whose first line calls that a refactoring or the like."""
        commits = [Commit(self, sha) for sha in self.latest(Counter({"code": 100}))]
        return [commit.sha for commit in commits if commit.subject and _REFACTORS.match(commit.message)][:count]

    def later_fixed(self, count: int) -> dict[str, set[Place]]:
        """Commits with tests, each with its lines that a later commit, which is called a fix and has tests, changed."""
        found: dict[str, set[Place]] = {}
        for fix in (Commit(self, sha) for sha in self._recent_with_tests):
            if not fix.subject or not re.search(r"\b(fix|revert)", fix.message.partition("\n")[0], re.IGNORECASE):
                continue
            diff = self.git("diff", "-U0", fix.parent, fix.sha, "--", fix.subject)
            ranges = [f"-L{start},+{length or 1}" for start, length in _OLD_RANGE.findall(diff) if length != "0"]
            blame = self.git("blame", "-lfns", *ranges, fix.parent, "--", fix.subject) if ranges else ""
            for sha, path, line in re.findall(r"^(\w{40}) (\S+) +(\d+)", blame, re.MULTILINE):
                if sha in found or (len(found) < count and sha in self._recent_with_tests):
                    found.setdefault(sha, set()).add((path, int(line)))
        return found

    @cached_property
    def _recent_with_tests(self) -> list[str]:
        return self.latest(Counter({"code+tests": 40}))


def halves(path: str, text: str | None) -> tuple[str | None, str | None]:
    """What of a file is not tests, and what is. Rust keeps both in one file."""
    if _TEST.search(path):
        return None, text
    if text and path.endswith(".rs") and _RUST_TESTS in text:
        start = text.index(_RUST_TESTS)
        return text[:start], text[start:]
    return text, None


@dataclass
class Commit:
    """One commit, with the text of its files before and after."""

    checkout: Checkout
    sha: str

    @property
    def parent(self) -> str:
        return f"{self.sha}^"

    @cached_property
    def message(self) -> str:
        return self.checkout.git("log", "-1", "--format=%B", self.sha).strip()

    @cached_property
    def paths(self) -> list[str]:
        return self.checkout.git("diff", "-z", "--name-only", "--no-renames", self.parent, self.sha).split("\0")[:-1]

    @cached_property
    def before(self) -> Files:
        return {path: self.checkout.text(self.parent, path) for path in self.paths}

    @cached_property
    def after(self) -> Files:
        return {path: self.checkout.text(self.sha, path) for path in self.paths}

    @cached_property
    def code(self) -> list[str]:
        sources = [path for path in self._changed(half=0) if PurePosixPath(path).suffix in LANGUAGES]
        return [path for path in sources if not _NOT_THE_PRODUCT.search(path)]

    @cached_property
    def tests(self) -> list[str]:
        return self._changed(half=1)

    @property
    def shape(self) -> str:
        return "+".join(["code"] * bool(self.code) + ["tests"] * bool(self.tests)) or "other"

    @property
    def subject(self) -> str | None:
        """The source file that takes a comment or a flaw."""
        kept = [path for path in self.code if self.before[path] and self.after[path]]
        return min(kept, key=lambda path: path.endswith(".d.ts"), default=None)

    def _changed(self, half: int) -> list[str]:
        return [
            path for path in self.paths if halves(path, self.before[path])[half] != halves(path, self.after[path])[half]
        ]
