"""What scripted models say, and a small project for them to work on."""

import json
import threading

from support.service import Reply

FENCE = "```"
APPROVE = json.dumps({"ready_to_deploy": True, "quality": "good", "summary": "Fine.", "issues": []})


def approve(**answers):
    return json.dumps(json.loads(APPROVE) | answers)


def reject(description):
    issue = {"severity": "major", "category": "logic", "description": description}
    return json.dumps({"ready_to_deploy": False, "quality": "poor", "summary": "Not yet.", "issues": [issue]})


def step(name, *files, after=(), category="code_generation", description=""):
    described = description or f"Write {', '.join(files)}"
    return {
        "id": name,
        "category": category,
        "description": described,
        "why": "Needed.",
        "files": files,
        "depends_on": after,
    }


def plan(*steps, checks=(), **intent):
    return json.dumps({"steps": steps, "checks": checks, **intent})


def writing(*files, checks=(), **intent):
    return plan(step("1", *files), checks=checks, **intent)


def block(name, body, extra=""):
    return f'<artifact filename="{name}"{extra}>\n{body}</artifact>\n'


def hunks(*pairs):
    return "".join(f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n" for old, new in pairs)


def edit(name, *pairs):
    return block(name, hunks(*pairs), ' action="edit"')


def delete(name):
    return f'<artifact filename="{name}" action="delete"></artifact>\n'


def call(name, /, **arguments):
    return Reply(calls=[(name, arguments)])


def command(line):
    return call("run_command", command=line)


class Held:
    """A reply that waits until the test lets it go."""

    def __init__(self, reply):
        self._reply, self._reached, self._released = reply, threading.Event(), threading.Event()
        self.is_reached, self.release = self._reached.is_set, self._released.set

    def __call__(self, request):
        self._reached.set()
        self._released.wait(60)
        return self._reply


def own_step(request):
    return request.text.rpartition("# Your step: ")[2].partition("\n")[0]


GOOD, BAD = "def add(a, b):\n    return a + b\n", "def add(a, b):\n    return a - b\n"
TEST = "from calc import add\n\n\ndef test_add():\n    assert add(2, 2) == 4\n"
FIX = edit("calc.py", ("    return a - b", "    return a + b"))
ADDS = "grep -q 'a + b' calc.py || { echo sum-is-wrong | tr - _; exit 1; }"
ONE, WHOLE = writing("a.py"), block("a.py", "x = 1\n")
