"""A script: runs a command, and ends all that it started when it ends or when our standard input closes.

The parent holds that pipe, so this also works when the parent is killed outright. It imports little, as it
starts once for every command.
"""

import _thread
import ctypes
import os
import sys

_SET_CHILD_SUBREAPER, _KILL, _PIPE = 36, 9, 13


def _kill(pid: int) -> None:
    try:  # noqa: SIM105
        os.kill(pid, _KILL)
    except (ProcessLookupError, PermissionError):
        pass


def _end_with_parent(group: int) -> None:
    os.read(0, 1)
    _kill(-group)


def _parent_of(pid: str) -> int:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return int(file.read().rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return 0


def _end_orphans() -> None:
    """Daemons leave the process group, but as their subreaper we inherit them."""
    while orphans := [int(pid) for pid in os.listdir("/proc") if pid.isdigit() and _parent_of(pid) == os.getpid()]:
        for pid in orphans:
            _kill(pid)
            os.waitpid(pid, 0)


def main(command: list[str]) -> int:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    closed_stdin = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)]
    child = os.posix_spawnp(command[0], command, os.environ, file_actions=closed_stdin, setpgroup=0, setsigdef=[_PIPE])
    _thread.start_new_thread(_end_with_parent, (child,))
    while (ended := os.wait())[0] != child:
        pass
    _kill(-child)
    if sys.platform == "linux":
        _end_orphans()
    code = os.waitstatus_to_exitcode(ended[1])
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    os._exit(main(sys.argv[1:]))
