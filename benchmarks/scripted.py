"""The scripted model of the tests, and a way to time a whole process that talks to it."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import replies, wire
from support.service import Reply, Request, Service

__all__ = ["Reply", "Request", "Sample", "Service", "measure", "median", "paced", "replies"]

FIRST_TOKEN = 1  # seconds
TOKENS_A_SECOND = 60
# A process's peak memory starts from its parent's, so the parent has to be a small one.
STOPWATCH = """import resource, subprocess, sys, time
began = time.monotonic()
code = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(began, time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)"""


class Sample(NamedTuple):
    """What one process took."""

    seconds: float
    megabytes: float
    """Of the largest single process."""
    characters: float = 0
    """Of the compact JSON of messages and tools."""
    first_request: float = 0
    floors: float = 0
    """Its time as a multiple of the floor's."""

    def __str__(self) -> str:
        return f"{self.floors:.2f} floors ({self.seconds:.2f} s), {self.megabytes:.0f} MB"


def measure(words: list[str], env: dict[str, str], cwd: Path, service: Service, stdin: str = "") -> Sample:
    service.requests.clear()
    done = subprocess.run(
        [sys.executable, "-c", STOPWATCH, *words], cwd=cwd, env=env, input=stdin, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{words[0]} failed:\n{done.stderr[-2000:]}")
    began, ended, kilobytes = map(float, done.stdout.split())
    first_request = service.requests[0].at - began if service.requests else 0
    return Sample(ended - began, kilobytes / 1024, sum(map(_characters, service.requests)), first_request)


def _characters(request: Request) -> int:
    parts = [request.body[key] for key in ("messages", "input", "instructions", "tools") if key in request.body]
    return sum(len(json.dumps(part, ensure_ascii=False, separators=(",", ":"))) for part in parts)


def median(samples: list[Sample]) -> Sample:
    return Sample(*map(statistics.median, zip(*samples, strict=True)))


def paced(text: str) -> Reply:
    """At a hosted model's pace, taking four characters for a token."""

    def chunks() -> Iterator[bytes]:
        began = time.monotonic()
        for at in range(0, len(text), 24):
            time.sleep(max(began + FIRST_TOKEN + at / 4 / TOKENS_A_SECOND - time.monotonic(), 0))
            yield f"data: {json.dumps(wire.delta(content=text[at : at + 24]))}\n\n".encode()
        ending = {**wire.delta("stop"), "usage": {"prompt_tokens": 1000, "completion_tokens": len(text) // 4}}
        yield f"data: {json.dumps(ending)}\n\n".encode()

    return Reply(events=[], then=chunks)
