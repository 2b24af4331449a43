"""A script: `landlock_exec.py ORDERS COMMAND...` confines itself and then becomes the command."""

import ctypes
import fcntl
import json
import os
import signal
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from landlockpy import AccessFS, AccessNet, Ruleset, Scope

_NEW_MOUNTS, _NEW_USERS, _NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 1, 32, 4096, 16384, 1 << 18
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_DROP_CAPABILITY, _FILE_CAPABILITIES = 24, {1, 3}  # DAC_OVERRIDE and FOWNER
_READ = AccessFS.READ_FILE | AccessFS.EXECUTE
_ON_FILES = _READ | AccessFS.WRITE_FILE | AccessFS.TRUNCATE | AccessFS.IOCTL_DEV
_ALL = AccessFS(sum(AccessFS)) & ~(AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK)
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/ptmx", "/dev/shm")

_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _enter_namespaces(network: bool) -> None:
    user, group = os.geteuid(), os.getegid()
    _checked(_libc.unshare(_NEW_MOUNTS | (_NEW_USERS if user else 0) | (0 if network else _NEW_NETWORK)))
    if user:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            Path("/proc/self", name).write_text(text)
    _checked(_libc.mount(None, b"/", None, _RECURSIVE | _PRIVATE, None))
    if not network:
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def _lay_read_only(source: str, target: str) -> None:
    _checked(_libc.mount(os.fsencode(source), os.fsencode(target), None, _BIND, None))
    locked = os.statvfs(target).f_flag & 0b1110  # nosuid, nodev and noexec may not be dropped
    _checked(_libc.mount(None, os.fsencode(target), None, _REMOUNT | _BIND | _READ_ONLY | locked, None))


def _own_terminals() -> list[str]:
    """Tests may open terminals, but not the user's. Returns what has become safe to write."""
    if _libc.mount(b"devpts", b"/dev/pts", b"devpts", 0, b"newinstance,ptmxmode=0666"):
        return []
    _libc.mount(b"/dev/pts/ptmx", b"/dev/ptmx", None, _BIND, None)
    return ["/dev/pts"]


def _all_but(folder: Path, hidden: list[Path]) -> Iterator[Path]:
    """Landlock can only allow, so hiding a path means allowing each of its neighbours."""
    if not any(path.is_relative_to(folder) for path in hidden):
        yield folder
    elif folder not in hidden:
        with suppress(PermissionError):
            for child in folder.iterdir():
                if not child.is_symlink():
                    yield from _all_but(child, hidden)


def _restrict(writable: list[str], hidden: list[Path], closes_low_ports: bool) -> None:
    outgoing = AccessNet.CONNECT_TCP | AccessNet.CONNECT_SEND_UDP if closes_low_ports else AccessNet.NONE
    with Ruleset(handled_net=outgoing, scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET) as rules:
        rules.allow_path("/", AccessFS.READ_DIR)
        for path in _all_but(Path("/"), hidden):
            with suppress(OSError):
                rules.allow_path(path, _READ)
        for name in filter(os.path.exists, [*writable, *_DEVICES]):
            rules.allow_path(name, _ALL if os.path.isdir(name) else _ON_FILES)
        # A test's own server may be on any high port, and Landlock cannot tell loopback from the world.
        for port in range(1024, 65536) if rules.handled_net else ():
            rules.allow_port(port, outgoing)
        rules.restrict()


def _drop_capabilities() -> None:
    """Root keeps its reach over files. Its other powers would let it read our environment, and more."""
    for capability in set(range(64)) - _FILE_CAPABILITIES:
        _libc.prctl(_DROP_CAPABILITY, capability, 0, 0, 0)


def main() -> None:
    orders, command = json.loads(sys.argv[1]), sys.argv[2:]
    hidden = [Path(path) for path in orders["hidden"]]
    if orders["namespaces"]:
        _enter_namespaces(orders["network"])
        for target, source in ({path: path for path in orders["protected"]} | orders["hidden"]).items():
            _lay_read_only(source, target)
        hidden = []
        orders["writable"] += _own_terminals()
    _restrict(orders["writable"], hidden, not orders["network"] and not orders["namespaces"])
    _drop_capabilities()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvp(command[0], command)


if __name__ == "__main__":
    main()
