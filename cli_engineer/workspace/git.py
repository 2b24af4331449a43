"""Asks git about a folder. Only `Git.commit` and `Branches` write to the user's repository."""

import hashlib
import io
import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cli_engineer.core.records.files import Version, deletions_first
from cli_engineer.core.text import listed, one_line
from cli_engineer.errors import Refusal
from cli_engineer.workspace.paths import on_disk

SUBMODULE = "160000"
"""The mode that a submodule has in the index."""
LINK = "120000"

# A repository can name programs for git to run, and those would run outside the sandbox.
_GIT = ("git", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")
_WITH_AN_INDEX_OF_OURS = ("-c", "core.splitIndex=false")  # or half of it would be written into the repository
_LEADS_ELSEWHERE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # as git sets them for its hooks
_MARKS_OF_AN_OPERATION = ("rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG")
_SETTINGS_THAT_NAME_A_FILE = ("core.excludesfile", "core.attributesfile", "core.hookspath")
_NOTES_OF_A_LEFT_BRANCH = (
    "rebase-merge/head-name",
    "rebase-apply/head-name",
    "rebase-merge/update-refs",
    "BISECT_START",
)
_NOT_IGNORED = 1  # the exit code of `git check-ignore`
_SHA1_LENGTH = 40

Contents = Mapping[str, tuple[Version, bytes] | None]
"""By path, each changed file's version and its bytes, or None for one that is deleted."""

_HEADS = "refs/heads/"


class IndexEntry(NamedTuple):
    """What git's index says about a path."""

    mode: str
    object_id: str


def mode_in_git(version: Version | None) -> str:
    """Git knows only whether a file is a link, and whether it can be run."""
    if version and version.is_link:
        return LINK
    return "100755" if version and version.mode & stat.S_IXUSR else "100644"


def blob_id(data: bytes, algorithm: str = "sha1") -> str:
    hasher = hashlib.new(algorithm, b"blob %d\0" % len(data), usedforsecurity=False)
    hasher.update(data)
    return hasher.hexdigest()


def is_object_of(object_id: str, data: bytes) -> bool:
    """Whether a blob with this id holds exactly this data."""
    return blob_id(data, "sha1" if len(object_id) == _SHA1_LENGTH else "sha256") == object_id


def repository_top(folder: Path) -> Path | None:
    """The top of the repository that the folder lies in."""
    for candidate in (folder, *folder.parents):
        if (candidate / ".git").exists():
            return candidate
    return None


@dataclass(frozen=True)
class Git:
    """Git commands run in `root`, which may be a subfolder of the repository. Paths are relative to it."""

    root: Path
    index_file: Path | None = None
    """Takes the place of the repository's own index."""

    @classmethod
    def at(cls, root: Path) -> "Git | None":
        """None unless git tracks this folder. One that its repository ignores is on its own."""
        top = repository_top(root)
        if top is None or not shutil.which("git"):
            return None
        git = cls(root)
        if top == root:
            is_tracked = git.run("rev-parse").returncode == 0
        else:
            is_tracked = git.run("check-ignore", ".").returncode == _NOT_IGNORED
        return git if is_tracked else None

    def objection(self) -> str:
        """Why git refuses to work here, as it does in another user's repository. Empty if it does not."""
        return self.run("rev-parse").stderr.decode(errors="replace") if shutil.which("git") else "it is not installed"

    def paths(self, *options: str) -> list[str]:
        """What `git ls-files` lists with these options, each once."""
        output = self.run("ls-files", "-z", "--exclude-standard", *options).stdout
        entries = os.fsdecode(output).split("\0")[:-1]
        return list(dict.fromkeys(entries))

    def index(self) -> dict[str, IndexEntry]:
        index = {}
        for entry in self.paths("--stage"):
            details, _, path = entry.partition("\t")
            mode, object_id, _stage = details.split(" ")
            index[path] = IndexEntry(mode, object_id)
        return index

    def overlooked(self) -> list[str]:
        """The files that git has been told not to look at. A sparse checkout leaves such files out."""
        return [entry[2:] for entry in self.paths("-v") if entry[0] == "S" or entry[0].islower()]

    def not_checked_out(self) -> dict[str, IndexEntry]:
        missing = [path for path in self.overlooked() if not os.path.lexists(self.root / path)]
        index = self.index() if missing else {}
        return {path: index[path] for path in missing}

    def paths_in(self, commit: str) -> set[str]:
        return set(os.fsdecode(self.run("ls-tree", "-r", "-z", "--name-only", commit).stdout).split("\0")[:-1])

    def is_in_the_middle_of_something(self) -> bool:
        """Such as a rebase or a merge, whose abort would take a new commit with it."""
        return any((folder / name).exists() for folder in self.folders()[:1] for name in _MARKS_OF_AN_OPERATION)

    def objects(self, object_ids: Iterable[str]) -> dict[str, bytes]:
        """The raw content of those objects that git has."""
        answer = io.BytesIO(self.run("cat-file", "--batch", given="\n".join(object_ids).encode()).stdout)
        objects = {}
        for heading in answer:
            match heading.decode().split():
                case [object_id, "blob", size]:
                    objects[object_id] = answer.read(int(size))
        return objects

    def commit_of(self, name: str) -> str | None:
        return self._answer("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")

    def current_branch(self) -> str | None:
        return self._answer("branch", "--show-current") or None

    def merge_base(self, commit: str) -> str | None:
        """The latest commit that HEAD shares with this one."""
        return self._answer("merge-base", commit, "HEAD")

    def commits_since(self, *commits: str) -> list[str]:
        """HEAD's own line of commits that none of these has, the latest first."""
        excluded = "".join(f"^{commit}\n" for commit in commits).encode()
        listed_commits = self.run("rev-list", "--first-parent", "--ignore-missing", "--stdin", "HEAD", given=excluded)
        return listed_commits.stdout.decode().split()

    def branch_tips(self) -> dict[str, str]:
        """The commit of each local and remote branch, by its full name."""
        lines = self._answer("for-each-ref", "--format=%(refname) %(objectname)", _HEADS, "refs/remotes/") or ""
        return dict(line.split(" ") for line in lines.split("\n") if line)

    def upstream(self) -> str | None:
        """The full name of the branch that the current one tracks."""
        return self._answer("rev-parse", "--symbolic-full-name", "@{upstream}")

    def worktrees(self) -> list[Path]:
        lines = (self._answer("worktree", "list", "--porcelain") or "").splitlines()
        return [Path(line.removeprefix("worktree ")) for line in lines if line.startswith("worktree ")]

    def is_ancestor(self, commit: str, of: str) -> bool:
        return self.run("merge-base", "--is-ancestor", commit, of).returncode == 0

    def last_commit_before(self, moment: float) -> str | None:
        """The latest one in HEAD's history that was made in an earlier second."""
        return self._answer("rev-list", "-1", "--first-parent", f"--min-age={int(moment) - 1}", "HEAD") or None

    def last_committed(self, path: str) -> int:
        """When a commit last touched the file, in whole seconds, or 0 if none has."""
        return int(self._answer("log", "-1", "--format=%ct", "--", path) or 0)

    def is_shallow(self) -> bool:
        return self._answer("rev-parse", "--is-shallow-repository") == "true"

    def is_partial(self) -> bool:
        """Whether it would go to the network for a file that is not checked out."""
        return bool(self._answer("config", "--get-regexp", r"^remote\..*\.promisor$"))

    def differing_from(self, commit: str) -> dict[str, IndexEntry | None]:
        """The tracked files that may not be as this commit has them, each with the commit's entry if it has one."""
        output = self.run(
            "diff-index", "--raw", "-z", "--no-renames", "--relative", "--ignore-submodules=none", commit, "--"
        ).stdout
        fields = os.fsdecode(output).split("\0")
        entries: dict[str, IndexEntry | None] = {}
        for details, path in zip(fields[::2], fields[1::2], strict=False):
            old_mode, _new_mode, old_id, *_ = details.removeprefix(":").split(" ")
            entries[path] = IndexEntry(old_mode, old_id) if int(old_mode) else None
        return entries

    def folders(self) -> list[Path]:
        """Where the repository itself lies. For a linked worktree or a package, that is outside `root`."""
        lines = os.fsdecode(self.run("rev-parse", "--git-dir", "--git-common-dir").stdout).splitlines()
        return [(self.root / line).resolve() for line in lines]

    def files_it_needs(self) -> Iterator[Path]:
        """The repository's folders, the files of git's settings, and the files that those name."""
        if not shutil.which("git"):
            return
        yield from self.folders()
        fields = os.fsdecode(self.run("config", "--list", "--show-origin", "-z").stdout).split("\0")
        for origin, setting in zip(fields[::2], fields[1::2], strict=False):
            name, _, value = setting.partition("\n")
            if origin.startswith("file:"):
                yield self.root / origin.removeprefix("file:")
                if name in _SETTINGS_THAT_NAME_A_FILE:
                    yield self.root / os.path.expanduser(value)

    def hooks_folder(self) -> Path:
        """If it is relative, it counts from the top of the working tree."""
        *set_by_the_user, _ours = self.require("config", "--type=path", "--get-all", "core.hooksPath").split("\n")
        return Path(set_by_the_user[-1]) if set_by_the_user else self.folders()[-1] / "hooks"

    def content(self, object_name: str, path: str) -> bytes | None:
        """An object as it would be checked out at `path`, or None if git does not have it."""
        top = repository_top(self.root) or self.root
        path_from_top = self.root.relative_to(top) / path
        found = self.run("cat-file", "--filters", f"--path={path_from_top}", object_name)
        return found.stdout if found.returncode == 0 else None

    def has_committed(self, path: str, data: bytes) -> bool:
        """Whether HEAD has this content there, as it is or after the filters that convert line ends and the like."""
        committed = self._answer("rev-parse", "--verify", "--quiet", f"HEAD:./{path}")
        as_added = self.run("hash-object", "--stdin", f"--path={path}", given=data).stdout.decode().strip()
        return committed is not None and (committed == as_added or is_object_of(committed, data))

    def commit(self, paths: Sequence[str], message: str) -> None:
        """Commit these paths alone. Whatever else is staged stays staged, and a refusal leaves the index as it was."""
        index = self.index()
        names = [on_disk(path) for path in paths]
        new = [name for name in names if name not in index and os.path.lexists(self.root / name)]
        try:
            self._change(["add", "--intent-to-add"], new)
            self._change(["commit", "--only", "-m", message], names)
        except Refusal as refusal:
            with suppress(Refusal):
                self._change(["rm", "--cached", "--force", "--ignore-unmatch"], new)
            raise Refusal(f"git would not take {listed(paths)}: {refusal}") from None

    def require(self, *arguments: str, given: bytes = b"") -> str:
        """The command's output. Raises Refusal if it fails."""
        done = self.run(*arguments, given=given)
        if done.returncode != 0:
            raise Refusal(one_line((done.stderr or done.stdout).decode(errors="replace"), 200))
        return os.fsdecode(done.stdout).removesuffix("\n")

    def run(self, *arguments: str, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        env = {name: value for name, value in os.environ.items() if name not in _LEADS_ELSEWHERE}
        env["GIT_OPTIONAL_LOCKS"] = "0"  # or even a question would rewrite the index
        if self.index_file:
            env["GIT_INDEX_FILE"] = str(self.index_file)
            arguments = (*_WITH_AN_INDEX_OF_OURS, *arguments)
        return subprocess.run([*_GIT, *arguments], cwd=self.root, env=env, input=given, capture_output=True)

    def _change(self, command: list[str], names: Sequence[str]) -> None:
        if names:
            self.require("--literal-pathspecs", *command, "--", *names)

    def _answer(self, *arguments: str) -> str | None:
        done = self.run(*arguments)
        return os.fsdecode(done.stdout).strip() if done.returncode == 0 else None


def cannot_both_exist(name: str, other: str) -> bool:
    """Git keeps a branch as a file, so `night` rules out `night/a`."""
    return f"{name}/".startswith(f"{other}/") or other.startswith(f"{name}/")


@dataclass(frozen=True)
class Branches:
    """The branches of one repository. What git will not do raises Refusal."""

    git: Git

    def tip(self, name: str) -> str | None:
        return self.git.commit_of(_HEADS + name)

    def is_a_valid_name(self, name: str) -> bool:
        is_well_formed = name.isprintable() and self.git.run("check-ref-format", _HEADS + name).returncode == 0
        return is_well_formed and not name.startswith("-") and name not in ("HEAD", "@")

    def in_the_way_of(self, name: str) -> str | None:
        """An existing branch that keeps one of this name from being made."""
        existing = self.git.require("for-each-ref", "--format=%(refname:strip=2)", _HEADS).splitlines()
        return next((other for other in existing if cannot_both_exist(name, other)), None)

    def is_checked_out(self, name: str) -> bool:
        """In any of the repository's working trees, where a rebase or a bisection may have left it for now."""
        if f"branch {_HEADS}{name}" in self.git.require("worktree", "list", "--porcelain").split("\n"):
            return True
        common = self.git.folders()[-1]
        notes = [folder / note for folder in (common, *common.glob("worktrees/*")) for note in _NOTES_OF_A_LEFT_BRANCH]
        named = [line for note in notes if note.is_file() for line in os.fsdecode(note.read_bytes()).split("\n")]
        return name in named or _HEADS + name in named

    def holding(self, commit: str) -> list[str]:
        """The local branches that have the commit, and HEAD if it is on none and has it."""
        names = self.git.run("for-each-ref", "--format=%(refname:strip=2)", f"--contains={commit}", _HEADS).stdout
        is_detached = self.git.current_branch() is None and not self.git.is_in_the_middle_of_something()
        return [
            *os.fsdecode(names).split("\n")[:-1],
            *["HEAD"] * (is_detached and self.git.is_ancestor(commit, "HEAD")),
        ]

    def knows_the_author(self) -> bool:
        return all(self.git.run("var", who).returncode == 0 for who in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"))

    def tree_with(self, contents: Contents, start: str) -> str:
        """Store the tree of the commit `start` with these files changed, and return its id."""
        prefix = self.git.require("rev-parse", "--show-prefix")
        with tempfile.TemporaryDirectory() as folder:
            git = Git(self.git.root, index_file=Path(folder) / "index")
            git.require("read-tree", start)
            _refuse_paths_in_submodules(contents, git)
            entries = [
                f"{self._entry(path, contents[path], start)}\t{prefix}{on_disk(path)}\0"
                for path in deletions_first(contents)
            ]
            git.require("update-index", "-z", "--index-info", given=os.fsencode("".join(entries)))
            return git.require("write-tree")

    def commit(self, tree: str, parent: str, message: str) -> str:
        """Store a commit that no branch holds yet, and return its id."""
        return self.git.require("commit-tree", tree, "-p", parent, given=message.encode(errors="replace"))

    def holds(self, commit: str, tree: str, parent: str) -> bool:
        """Whether the commit is this very tree on top of this parent."""
        return self.git.run("rev-parse", f"{commit}^{{tree}}", f"{commit}^").stdout.decode().split() == [tree, parent]

    def move(self, name: str, old: str | None, new: str | None) -> None:
        """Only if it is still at `old`. None stands for a branch that is not there."""
        change = [_HEADS + name, new, old or ""] if new else ["-d", _HEADS + name, old or ""]
        self.git.require("update-ref", "-m", "cli-engineer", *change)

    def _entry(self, path: str, content: tuple[Version, bytes] | None, any_id: str) -> str:
        """A mode and an object's id. The bytes pass through the repository's filters, as with `git add`."""
        if content is None:
            return f"0 {any_id}"
        version, data = content
        filters = "--no-filters" if version.is_link else f"--path={on_disk(path)}"
        object_id = self.git.require("hash-object", "-w", "--stdin", filters, given=data)
        return f"{mode_in_git(version)} {object_id}"


def _refuse_paths_in_submodules(contents: Contents, git: Git) -> None:
    submodules = tuple(f"{path}/" for path, entry in git.index().items() if entry.mode == SUBMODULE)
    if inside := [path for path in contents if on_disk(path).startswith(submodules)]:
        raise Refusal(f"a branch cannot hold changes inside a submodule, such as {listed(inside, 3)}")
