"""A script: `landlock_exec.py RULES COMMAND...` confines itself with Landlock, and then becomes the command.

RULES is the JSON that the Landlock back end in `backends.py` makes of a policy.
"""

import ctypes
import fcntl
import json
import os
import signal
import socket
import stat
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from landlockpy import AccessFS, AccessNet, Ruleset, Scope

# These have the names that they have in Linux's headers.
CLONE_NEWNS = 0x20000
CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
MS_RDONLY = 1
MS_REMOUNT = 32
MS_BIND = 4096
MS_REC = 16384
MS_PRIVATE = 1 << 18
MS_NOSUID_NODEV_NOEXEC = 0b1110
SIOCSIFFLAGS = 0x8914
IFF_UP = 1
PR_CAPBSET_DROP = 24
CAP_DAC_OVERRIDE = 1
CAP_FOWNER = 3

_READ = AccessFS.READ_FILE | AccessFS.EXECUTE
_WRITE_FILE = _READ | AccessFS.WRITE_FILE | AccessFS.TRUNCATE | AccessFS.IOCTL_DEV
_WRITE_FOLDER = AccessFS(sum(AccessFS)) & ~(AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK)
_WRITABLE_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/ptmx", "/dev/shm")
_HIGH_PORTS = range(1024, 65536)

_libc = ctypes.CDLL(None, use_errno=True)


def main() -> None:
    rules = json.loads(sys.argv[1])
    command = sys.argv[2:]
    if rules["mounts"] is not None:
        _enter_namespaces(rules["network"])
        _make_mounts(rules["mounts"], rules["blank_file"])
        os.chdir(rules["workspace"])  # or `..` would lead under the mounts
        _restrict([*rules["writable"], *_mount_own_terminals()], [Path("/")], close_low_ports=False)
    else:
        readable = _readable([Path(path) for path in rules["readable"]], [Path(path) for path in rules["hidden"]])
        _restrict(rules["writable"], readable, close_low_ports=not rules["network"])
    _drop_capabilities()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that
    os.execvp(command[0], command)


def _enter_namespaces(network: bool) -> None:
    user = os.geteuid()
    group = os.getegid()
    flags = CLONE_NEWNS
    if user != 0:
        flags |= CLONE_NEWUSER
    if not network:
        flags |= CLONE_NEWNET
    _raise_on_error(_libc.unshare(flags))
    if user != 0:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    _raise_on_error(_libc.mount(None, b"/", None, MS_REC | MS_PRIVATE, None))
    if not network:
        _bring_loopback_up()


def _bring_loopback_up() -> None:
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def _make_mounts(mounts: list[list[str]], blank_file: str) -> None:
    """Every source is opened first, since one mount may cover the source of the next."""
    handles = {source: os.open(source, os.O_PATH | os.O_NOFOLLOW) for _, source, _ in mounts if os.path.lexists(source)}
    blank = os.open(blank_file, os.O_PATH)
    emptied = []
    for access, source, target in (mount for mount in mounts if mount[1] in handles):
        handle = handles[source]
        mode = os.fstat(handle).st_mode
        if access in ("read", "write"):
            _show(handle, target, is_writable=access == "write")
        elif stat.S_ISDIR(mode):
            _raise_on_error(_libc.mount(b"tmpfs", os.fsencode(target), b"tmpfs", 0, b"mode=0755"))
            emptied.append(target)
        else:
            _show(blank, target, is_writable=False)
    for target in emptied:
        _make_read_only(target)


def _show(handle: int, target: str, is_writable: bool) -> None:
    """The target is missing if it lies in a folder that has been emptied."""
    mode = os.fstat(handle).st_mode
    os.makedirs(target if stat.S_ISDIR(mode) else os.path.dirname(target), exist_ok=True)
    if stat.S_ISLNK(mode):
        os.symlink(os.readlink("", dir_fd=handle), target)
        return
    if not os.path.exists(target):
        Path(target).touch()
    _raise_on_error(_libc.mount(b"/proc/self/fd/%d" % handle, os.fsencode(target), None, MS_BIND | MS_REC, None))
    if not is_writable:
        _make_read_only(target)


def _make_read_only(target: str) -> None:
    locked_flags = os.statvfs(target).f_flag & MS_NOSUID_NODEV_NOEXEC  # a remount may not drop these
    _raise_on_error(_libc.mount(None, os.fsencode(target), None, MS_REMOUNT | MS_BIND | MS_RDONLY | locked_flags, None))


def _mount_own_terminals() -> list[str]:
    """Tests may open terminals, but not the user's. Returns the paths that have become safe to write."""
    if _libc.mount(b"devpts", b"/dev/pts", b"devpts", 0, b"newinstance,ptmxmode=0666") != 0:
        return []
    _libc.mount(b"/dev/pts/ptmx", b"/dev/ptmx", None, MS_BIND, None)
    return ["/dev/pts"]


def _restrict(writable: list[str], readable: Iterable[Path], close_low_ports: bool) -> None:
    outgoing = AccessNet.NONE
    if close_low_ports:
        outgoing = AccessNet.CONNECT_TCP | AccessNet.CONNECT_SEND_UDP
    with Ruleset(handled_net=outgoing, scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET) as ruleset:
        ruleset.allow_path("/", AccessFS.READ_DIR)
        for path in readable:
            with suppress(OSError):
                ruleset.allow_path(path, _READ)
        for name in filter(os.path.exists, [*writable, *_WRITABLE_DEVICES]):
            ruleset.allow_path(name, _WRITE_FOLDER if os.path.isdir(name) else _WRITE_FILE)
        if ruleset.handled_net:
            # A test's own server may be on any high port, and Landlock cannot tell loopback from the world.
            for port in _HIGH_PORTS:
                ruleset.allow_port(port, outgoing)
        ruleset.restrict()


def _readable(shown: list[Path], hidden: list[Path]) -> Iterator[Path]:
    for top in (Path("/"), *shown):
        if not top.is_symlink():
            yield from _everything_but(hidden, top)


def _everything_but(hidden: list[Path], folder: Path) -> Iterator[Path]:
    """Landlock can only allow, so hiding a path means allowing each of its neighbours."""
    if not any(path.is_relative_to(folder) for path in hidden):
        yield folder
    elif folder not in hidden:
        with suppress(PermissionError):
            for child in folder.iterdir():
                if not child.is_symlink():
                    yield from _everything_but(hidden, child)


def _drop_capabilities() -> None:
    """Root keeps its reach over files. Its other powers would let it read our environment, and more."""
    for capability in range(64):
        if capability not in (CAP_DAC_OVERRIDE, CAP_FOWNER):
            _libc.prctl(PR_CAPBSET_DROP, capability, 0, 0, 0)


def _raise_on_error(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


if __name__ == "__main__":
    main()
