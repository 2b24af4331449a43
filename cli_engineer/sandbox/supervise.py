"""A script: runs a command, and ends all that it started when it exits or when our standard input closes.

The parent holds that pipe, so this also works when the parent is killed outright. The script starts once for
every command, so it does without the slower imports: `signal`, `threading` and `contextlib`.
"""

import _thread
import ctypes
import os
import sys

PR_SET_CHILD_SUBREAPER = 36
SIGKILL = 9
SIGPIPE = 13


def main(command: list[str]) -> int:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    closed_stdin = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)]
    child = os.posix_spawnp(
        command[0], command, os.environ, file_actions=closed_stdin, setpgroup=0, setsigdef=[SIGPIPE]
    )
    _thread.start_new_thread(_kill_group_when_stdin_closes, (child,))
    code = _wait_for(child)
    _kill(-child)
    if sys.platform == "linux":
        _kill_orphans()
    return code


def _wait_for(child: int) -> int:
    """Reap whatever ends until the child does. Returns its exit code as a shell would give it."""
    while True:
        pid, status = os.wait()
        if pid == child:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code


def _kill_group_when_stdin_closes(group: int) -> None:
    os.read(0, 1)
    _kill(-group)


def _kill_orphans() -> None:
    """Daemons leave the process group, but as their subreaper we inherit them."""
    while orphans := _own_children():
        for pid in orphans:
            _kill(pid)
            os.waitpid(pid, 0)


def _own_children() -> list[int]:
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return [pid for pid in pids if _parent_of(pid) == os.getpid()]


def _parent_of(pid: int) -> int | None:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            after_the_name = file.read().rpartition(b")")[2]
        return int(after_the_name.split()[1])
    except (OSError, IndexError):
        return None


def _kill(pid: int) -> None:
    """A negative number stands for a process group."""
    try:
        os.kill(pid, SIGKILL)
    except (ProcessLookupError, PermissionError):
        return


if __name__ == "__main__":
    os._exit(main(sys.argv[1:]))
