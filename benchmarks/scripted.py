"""The scripted model of the tests, and a way to time a whole process that talks to it."""

import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import replies, wire
from support.service import Reply, Request, Service

__all__ = ["Reply", "Request", "Sample", "Service", "measure", "median", "paced", "replies"]

FIRST_TOKEN, TOKENS_A_SECOND = 1, 60


@dataclass(frozen=True)
class Sample:
    seconds: float
    megabytes: float
    characters: float = 0
    first_request: float = 0


def measure(words: list[str], env: dict[str, str], cwd: Path, service: Service) -> Sample:
    """Memory is the largest single process. Characters are the compact JSON of messages and tools."""
    service.requests.clear()
    began = time.monotonic()
    with (Path(env["HOME"]) / "output.txt").open("w+") as output:
        process = subprocess.Popen(words, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        _, status, used = os.wait4(process.pid, 0)
        seconds, process.returncode = time.monotonic() - began, os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            sys.exit(f"{words[0]} failed:\n{output.read()[-2000:]}")
    parts = [
        r.body[key] for r in service.requests for key in ("messages", "input", "instructions", "tools") if key in r.body
    ]
    characters = sum(len(json.dumps(part, ensure_ascii=False, separators=(",", ":"))) for part in parts)
    return Sample(seconds, used.ru_maxrss / 1024, characters, service.requests[0].at - began if service.requests else 0)


def median(samples: list[Sample]) -> Sample:
    return Sample(*map(statistics.median, zip(*(vars(sample).values() for sample in samples), strict=True)))


def paced(text: str) -> Reply:
    """At a hosted model's pace, taking four characters for a token."""

    def chunks():
        began = time.monotonic()
        for at in range(0, len(text), 24):
            time.sleep(max(began + FIRST_TOKEN + at / 4 / TOKENS_A_SECOND - time.monotonic(), 0))
            yield f"data: {json.dumps(wire.delta(content=text[at : at + 24]))}\n\n".encode()
        ending = {**wire.delta("stop"), "usage": {"prompt_tokens": 1000, "completion_tokens": len(text) // 4}}
        yield f"data: {json.dumps(ending)}\n\n".encode()

    return Reply(events=[], then=chunks)
