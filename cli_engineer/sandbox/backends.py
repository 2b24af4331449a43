"""The Sandbox protocol, its back ends, and the choice of one that really starts here."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from cli_engineer.config.settings import Settings
from cli_engineer.errors import UsageError
from cli_engineer.sandbox.policy import FULL_PROTECTION, Access, Mount, Policy, Rule

# Whatever is not allowed is denied. That includes the services that would start a program outside the sandbox.
_WHAT_ANY_PROGRAM_NEEDS = (
    "(allow process-exec process-fork)",
    "(allow signal process-info* (target same-sandbox))",
    "(allow file-read* file-read-data file-map-executable)",
    "(allow sysctl-read user-preference-read)",
    '(allow sysctl-write (sysctl-name "kern.grade_cputype"))',  # Java reads the processor's type so
    '(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))',
    "(allow ipc-posix-sem ipc-posix-shm pseudo-tty system-socket)",
    '(allow file-write* file-ioctl (subpath "/dev"))',
)
_SYSTEM_SERVICES = (
    "system.opendirectoryd.libinfo", "system.opendirectoryd.membership", "system.notification_center", "logd",
    "system.logger", "bsd.dirhelper", "PowerManagement.control", "FSEvents",
)  # fmt: skip
_NETWORK_SERVICES = (
    "SystemConfiguration.configd", "SystemConfiguration.DNSConfiguration", "networkd", "trustd.agent", "ocspd",
    "SecurityServer",
)  # fmt: skip
_LOOPBACK = (
    '(allow network-bind network-inbound (local ip "*:*"))',
    '(allow network-outbound (remote ip "localhost:*"))',
)
_THE_NETWORK = (
    '(allow network-outbound (remote ip "*:*"))',
    '(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))',
)


class Sandbox(Protocol):
    """A way of confining a command."""

    @property
    def protects_within(self) -> bool:
        """Whether it can keep paths inside the workspace read-only."""
        ...

    @property
    def can_mount(self) -> bool:
        """Whether it can show a folder at another path, as a `StandIn` needs."""
        ...

    @property
    def can_seal(self) -> bool:
        """Whether it can also keep a command from the workspace, from all ports and from other processes."""
        ...

    def wrap(self, command: list[str], policy: Policy) -> list[str]:
        """The command line that runs `command` under the policy."""
        ...

    def __str__(self) -> str:
        """Its name and what it guarantees, for `doctor`."""
        ...


class Bubblewrap:
    """Linux namespaces, set up by the `bwrap` program."""

    protects_within = True
    can_mount = True
    can_seal = True

    def wrap(self, command: list[str], policy: Policy) -> list[str]:
        arguments: list[str | Path] = ["bwrap", "--die-with-parent", "--unshare-pid", "--unshare-ipc"]
        arguments += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        if not policy.network:
            arguments.append("--unshare-net")
        if os.geteuid() == 0:  # root keeps its reach over files, but must not remount its way out
            arguments += ["--cap-drop", "ALL", "--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER"]
        # /run and /tmp hold the sockets of agents and daemons, so they are replaced and what is needed is put back.
        arguments += ["--tmpfs", "/run", "--bind", policy.temp, "/tmp"]
        for path in _needed_from_run_and_tmp(policy):
            arguments += ["--ro-bind", path, path]
        mounts = policy.mounts
        for mount in mounts:
            arguments += self._arguments_for(mount, policy)
        for mount in mounts:
            if mount.is_blank and mount.source.is_dir():  # only now, as other mounts have been made in it
                arguments += ["--remount-ro", mount.target]
        arguments += ["--chdir", policy.workspace, "--", *command]
        return [str(argument) for argument in arguments]

    @staticmethod
    def _arguments_for(mount: Mount, policy: Policy) -> list[str | Path]:
        if mount.is_blank and mount.source.is_dir():
            return ["--tmpfs", mount.target]
        if mount.is_blank:
            return ["--ro-bind", _blank_file(policy), mount.target]
        if mount.source.is_symlink():
            return ["--symlink", mount.source.readlink(), mount.target]
        return ["--bind" if mount.access is Access.WRITE else "--ro-bind-try", mount.source, mount.target]

    def __str__(self) -> str:
        return f"bubblewrap: {FULL_PROTECTION}"


@dataclass(frozen=True)
class Landlock:
    """The Linux kernel's own access control, which needs no other program. `landlock_exec.py` applies it."""

    protects_within: bool
    """Landlock alone cannot. It can where the kernel also lets us have mount and network namespaces."""
    can_seal = False

    @property
    def can_mount(self) -> bool:
        return self.protects_within

    def wrap(self, command: list[str], policy: Policy) -> list[str]:
        rules = {
            "workspace": policy.workspace,
            "network": policy.network,
            "writable": policy.paths_with(Access.WRITE),
            "readable": policy.paths_with(Access.READ),
            "hidden": policy.paths_with(Access.HIDDEN),
            "mounts": policy.mounts if self.protects_within else None,
            "blank_file": _blank_file(policy),
        }
        script = Path(__file__).with_name("landlock_exec.py")
        return [sys.executable, "-I", str(script), json.dumps(rules, default=str), *command]

    def __str__(self) -> str:
        if self.protects_within:
            return f"Landlock with namespaces: {FULL_PROTECTION}"
        return (
            "Landlock alone: writes only in the workspace; files in the home unreadable; ports below 1024 closed "
            "(Linux 6.7+), higher ones open; git's settings and hooks and the run's records are put back"
        )


class Unconfined:
    """No sandbox at all."""

    protects_within = False
    can_mount = False
    can_seal = False

    def wrap(self, command: list[str], policy: Policy) -> list[str]:
        return command

    def __str__(self) -> str:
        return "none: commands can do whatever you can"


class Seatbelt:
    """The sandbox of macOS. It builds a profile for each command, in which a later rule overrides an earlier one."""

    protects_within = True
    can_mount = False
    can_seal = False

    def wrap(self, command: list[str], policy: Policy) -> list[str]:
        rules = ["(version 1)", "(deny default)", *_WHAT_ANY_PROGRAM_NEEDS, *_services(_SYSTEM_SERVICES), *_LOOPBACK]
        if policy.network:
            rules += [*_THE_NETWORK, *_services(_NETWORK_SERVICES)]
        for rule in policy.in_force:
            rules += self._lines_for(rule, policy)
        return ["sandbox-exec", "-p", "\n".join(rules), *command]

    @staticmethod
    def _lines_for(rule: Rule, policy: Policy) -> list[str]:
        place = _place(rule.path)
        if rule.access is Access.HIDDEN:
            return [f"(deny file-read-data file-write* {place})"]
        # Tools list the folders above their own, in search of settings.
        on_the_way = [folder for folder in rule.path.parents if policy.access_to(folder) is Access.HIDDEN]
        lines = [f"(allow file-read-data {_place(folder, 'literal')})" for folder in on_the_way]
        lines.append(f"(allow file-read-data {place})")
        if rule.access is not Access.WRITE:
            return [*lines, f"(deny file-write* {place})"]
        return [
            *lines,
            f"(allow file-write* {place})",
            f"(deny file-write-unlink {_place(rule.path, 'literal')})",
            # A Unix socket counts as network. Those elsewhere belong to agents and daemons, and stay closed.
            f"(allow network-bind network-inbound (local unix-socket {place}))",
            f"(allow network-outbound (remote unix-socket {place}))",
        ]

    def __str__(self) -> str:
        return f"sandbox-exec (untested by this project): {FULL_PROTECTION}"


_BEST_FIRST: tuple[tuple[str, Sandbox], ...] = (
    ("bubblewrap", Bubblewrap()),
    ("landlock", Landlock(protects_within=True)),
    ("landlock", Landlock(protects_within=False)),
    ("seatbelt", Seatbelt()),
)


def choose(settings: Settings, temp: Path) -> Sandbox:
    if settings.no_sandbox:
        return Unconfined()
    for name, sandbox in _BEST_FIRST:
        if settings.sandbox in ("auto", name) and starts(sandbox, temp):
            return sandbox
    if settings.sandbox != "auto":
        raise UsageError(f"The {settings.sandbox} sandbox does not start here. Set `sandbox` to auto.")
    return Unconfined()


def starts(sandbox: Sandbox, temp: Path) -> bool:
    """Whether the sandbox can run a command. Being installed is not enough, as containers often forbid it."""
    trial = sandbox.wrap(["true"], Policy(temp, temp, (Rule(Access.WRITE, temp),)))
    if not shutil.which(trial[0]):
        return False
    return subprocess.run(trial, cwd=temp, capture_output=True, input=b"").returncode == 0


def command_line(sandbox: Sandbox, command: list[str], policy: Policy) -> list[str]:
    """What runs the command in the sandbox, with the policy's services and ports."""
    ports = [
        port for port in policy.open_ports if port not in policy.services and has_its_own_loopback(sandbox, policy)
    ]
    if not policy.services and not ports:
        return sandbox.wrap(command, policy)
    script = [sys.executable, "-I", "-S", str(Path(__file__).with_name("loopback.py"))]
    job = json.dumps({"services": dict(policy.services), "ports": ports})
    confined = sandbox.wrap([*script, "inside", job, *command], policy)
    return [*script, "outside", job, *confined] if ports else confined


def has_its_own_loopback(sandbox: Sandbox, policy: Policy) -> bool:
    """Those that can mount have namespaces."""
    return sandbox.can_mount and not policy.network


def _needed_from_run_and_tmp(policy: Policy) -> list[Path]:
    """The entries of /run and /tmp that hold the project, our own code, or a folder that a variable names."""
    needed = [policy.workspace, Path.cwd(), Path(sys.prefix), Path(sys.base_prefix), Path(__file__)]
    needed += [rule.path for rule in policy.rules if rule.access is Access.READ]
    needed.append(Path("/etc/resolv.conf").resolve())
    for value in os.environ.values():
        for part in value.split(os.pathsep):
            if part.startswith("/") and os.path.isdir(part) and not Path(part).is_relative_to("/run/user"):
                needed.append(Path(part))

    entries = set()
    for path in needed:
        match path.parts:
            case ("/", "tmp" | "run" as top, entry, *_):
                entries.add(Path("/", top, entry))
    return sorted(entries - {policy.temp})


def _blank_file(policy: Policy) -> Path:
    """To lay over a hidden one."""
    blank = policy.temp / ".blank-file"
    blank.touch()
    return blank


def _services(names: Iterable[str]) -> list[str]:
    return [f'(allow mach-lookup (global-name "com.apple.{name}"))' for name in names]


def _place(path: Path, reach: str = "subpath") -> str:
    return f"({reach} {json.dumps(str(path), ensure_ascii=False)})"
