"""The Sandbox protocol, its back ends, and the choice of one that really starts here."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from cli_engineer.config.settings import Settings
from cli_engineer.errors import UsageError
from cli_engineer.workspace.sandbox.policy import Policy

_WHOLE = "writes only in the workspace; .git and run folders read-only; no outside network; credential files hidden"


class Sandbox(Protocol):
    @property
    def protects_within(self) -> bool:
        """Whether it can keep paths inside the workspace read-only."""
        ...

    def wrap(self, command: list[str], policy: Policy) -> list[str]: ...

    def __str__(self) -> str:
        """Its name and what holds."""
        ...


class Bubblewrap:
    protects_within = True

    def wrap(self, command: list[str], policy: Policy) -> list[str]:
        words = ["bwrap", "--die-with-parent", "--unshare-pid", "--unshare-ipc", "--ro-bind", "/", "/"]
        words += ["--dev", "/dev", "--proc", "/proc", *([] if policy.network else ["--unshare-net"])]
        if os.geteuid() == 0:  # root keeps its reach over files, but must not remount its way out
            words += ["--cap-drop", "ALL", "--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER"]
        # These two hold the sockets of agents and daemons, so they are replaced and what is needed is put back.
        words += ["--tmpfs", "/run", "--bind", str(policy.temp), "/tmp"]
        mounts = [("--ro-bind", path, path) for path in _needed_from_replaced(policy)]
        mounts += [("--bind", path, path) for path in policy.all_writable]
        mounts += [("--ro-bind", path, path) for path in policy.protected]
        mounts += [("--ro-bind", blank_for(path, policy), path) for path in policy.hidden]
        words += [str(word) for mount in mounts for word in mount]
        return [*words, "--chdir", str(policy.workspace), "--", *command]

    def __str__(self) -> str:
        return f"bubblewrap: {_WHOLE}"


def _needed_from_replaced(policy: Policy) -> list[Path]:
    settings = [part for value in os.environ.values() for part in value.split(os.pathsep) if part.startswith("/")]
    wanted = [policy.workspace, Path.cwd(), Path(sys.prefix), Path(sys.base_prefix), Path(__file__)]
    wanted.append(Path("/etc/resolv.conf").resolve())
    wanted += [path for path in map(Path, settings) if os.path.isdir(path) and not path.is_relative_to("/run/user")]
    tops = {Path(*path.parts[:3]) for path in wanted if path.parts[1:2] in (("tmp",), ("run",)) and path.parts[2:]}
    return sorted(tops - {policy.temp})


def blank_for(path: Path, policy: Policy) -> Path:
    """An empty file or folder to lay over `path`."""
    blank = policy.temp / (".blank-folder" if path.is_dir() else ".blank-file")
    blank.mkdir(exist_ok=True) if path.is_dir() else blank.touch()
    return blank


@dataclass(frozen=True)
class Landlock:
    protects_within: bool
    """Landlock alone cannot; it can where the kernel also lets us have mount and network namespaces."""

    def wrap(self, command: list[str], policy: Policy) -> list[str]:
        orders = {
            "namespaces": self.protects_within,
            "network": policy.network,
            "writable": policy.all_writable,
            "protected": policy.protected,
            "hidden": {str(path): blank_for(path, policy) for path in policy.hidden},
        }
        script = Path(__file__).with_name("landlock_exec.py")
        return [sys.executable, "-I", str(script), json.dumps(orders, default=str), *command]

    def __str__(self) -> str:
        if self.protects_within:
            return f"Landlock with namespaces: {_WHOLE}"
        return (
            "Landlock alone: writes only in the workspace; credential files outside it hidden; ports below 1024 closed "
            "(Linux 6.7+), higher ones open; git's settings and hooks and the journal are put back after each command"
        )


class Seatbelt:
    protects_within = True

    def wrap(self, command: list[str], policy: Policy) -> list[str]:
        def rule(verdict: str, paths: list[Path]) -> list[str]:
            return [f"({verdict} (subpath {json.dumps(str(path.resolve()), ensure_ascii=False)}))" for path in paths]

        rules = ["(version 1)", "(allow default)", "(deny file-write*)"]
        rules += rule("allow file-write*", [Path("/dev"), *policy.all_writable])
        rules += rule("deny file-write*", list(policy.protected)) + rule("deny file-read*", list(policy.hidden))
        if not policy.network:
            rules += ["(deny network-outbound)", '(allow network-outbound (remote ip "localhost:*"))']
        return ["sandbox-exec", "-p", "\n".join(rules), *command]

    def __str__(self) -> str:
        return f"sandbox-exec (untested by this project): {_WHOLE}"


class Unconfined:
    protects_within = False

    def wrap(self, command: list[str], policy: Policy) -> list[str]:
        return command

    def __str__(self) -> str:
        return "none: commands can do whatever you can"


def choose(settings: Settings, temp: Path) -> Sandbox:
    if settings.no_sandbox:
        return Unconfined()
    candidates: list[tuple[str, Sandbox]] = [
        ("bubblewrap", Bubblewrap()),
        ("landlock", Landlock(protects_within=True)),
        ("landlock", Landlock(protects_within=False)),
        ("seatbelt", Seatbelt()),
    ]
    for name, sandbox in candidates:
        if settings.sandbox in ("auto", name) and starts(sandbox, temp):
            return sandbox
    if settings.sandbox != "auto":
        raise UsageError(f"The {settings.sandbox} sandbox does not start here. Set `sandbox` to auto.")
    return Unconfined()


def starts(sandbox: Sandbox, temp: Path) -> bool:
    words = sandbox.wrap(["true"], Policy(temp, temp, protected=(temp,)))
    return (
        bool(shutil.which(words[0])) and not subprocess.run(words, cwd=temp, capture_output=True, input=b"").returncode
    )
