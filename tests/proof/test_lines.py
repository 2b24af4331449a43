"""The status of each changed line, the rule for "verified", and the runs of the mutants behind them."""

import json
import signal

import pytest
from support.projects import PROJECTS
from support.user import alive, until

from cli_engineer.proof.mutation.runner import MutantRunner, Way

pytestmark = pytest.mark.end_to_end

PRIME = """def is_prime(n):
    if n < 2:
        return False
    for divisor in range(2, n):
        if n % divisor == 0:
            return False
    return True
"""
THIN = "from prime import is_prime\n\n\ndef test_small():\n    assert is_prime(2) and is_prime(3)\n"
THOROUGH = f"{THIN}    assert [n for n in range(12) if is_prime(n)] == [2, 3, 5, 7, 11]\n"
OLD = {"old.py": "def one():\n    return 1\n", "test_old.py": "import old\n\n\ndef test_one():\n    assert old.one()\n"}


@pytest.fixture
def judge(user):
    def judge(change, *words, having=None):
        user.has(OLD | (having or {}), git=True)
        user.has(change)
        return user.verifies(*words)

    return judge


def notes(result):
    return list(result["line_notes"].values())


def lines(out, status):
    return [f"{line['path']}:{line['line']}" for line in out.json["lines"] if line["status"] == status]


def test_lines_that_no_test_runs_cost_verified_and_are_counted_on_the_first_line(judge, user):
    out = judge({"prime.py": PRIME, "test_prime.py": THIN})
    assert out.verdict == (0, False) and lines(out, "untested") == ["prime.py:3", "prime.py:6"]
    assert out.json["mutants"]["unreached"] == 2
    receipt = user.types("verify", "--mutants", "0").out
    assert (
        "Ready, not verified. Please read 6 of 6 changed lines." in receipt
        and "Read      prime.py:3 no test" in receipt
    )


def test_thorough_tests_verify_it_and_a_sample_touches_every_line(judge, user):
    out = judge({"prime.py": PRIME, "test_prime.py": THOROUGH})
    total = out.json["mutants"]["total"]
    assert out.verdict == (0, True) and out.json["mutants"]["not_tried"] == 0
    assert notes(out.json)[0]["tests"] == ["test_prime.py::test_small"]
    sample = user.verifies("--mutants", "6").json
    assert sample["mutants"]["not_tried"] == total - 6 and all(line["tests"] for line in notes(sample))


def test_a_line_whose_effect_no_test_checks_is_weak(judge):
    code = "def total(prices, sales):\n    sales.append(prices)\n    return sum(prices) * 2\n"
    test = "from cart import total\n\n\ndef test_total():\n    assert total([3, 4], []) == 14\n"
    out = judge({"cart.py": code, "test_cart.py": test})
    assert out.verdict == (0, False) and lines(out, "weak") == ["cart.py:2"]
    assert notes(out.json)[0]["survivors"] == ["without `sales.append(prices)`"]


def test_a_hunk_that_no_test_needs_is_pointed_at_and_does_not_cost_verified(judge):
    having = {
        "host.py": "def allowed(host):\n    return host == 'a.test'\n",
        "test_host.py": "from host import allowed\n\n\ndef test_it():\n    assert allowed('a.test') > allowed('b')\n",
    }
    tidied = {"host.py": "def allowed(host):\n    return host in ['a.test']\n"}
    out = judge({"prime.py": PRIME, "test_prime.py": THOROUGH, **tidied}, having=having)
    weak = out.json["line_notes"]["host.py:2"]
    assert out.verdict == (0, True) and "with the old code back" in weak["survivors"]


def test_a_mutant_is_caught_by_a_test_in_a_file_that_is_far_from_the_change(judge):
    having = {
        "fee.py": "def fee(n):\n    return n\n",
        "shop.py": "import fee\n\n\ndef price(n):\n    return n + fee.fee(n)\n",
        "test_far.py": "import shop\n\n\ndef test_price():\n    assert shop.price(3) == 6\n",
    }
    code = "def fee(n):\n    return n * 1 if n else None\n"
    test = "import fee\n\n\ndef test_none():\n    assert fee.fee(0) is None\n"
    out = judge({"fee.py": code, "test_fee.py": test}, having=having)
    assert "test_far.py::test_price" in notes(out.json)[0]["tests"]


def test_a_mutant_that_hangs_is_caught_by_the_test_that_hung(judge):
    code = "def count(n):\n    steps = 0\n    while n:\n        n -= 1\n        steps += 1\n    return steps\n"
    tests = "from loop import count\n\n\ndef test_a():\n    assert count(0) == 0\n\n\ndef test_b():\n"
    out = judge({"loop.py": code, "test_loop.py": f"{tests}    assert count(1) == 1\n"})
    line = out.json["line_notes"]["loop.py:4"]
    assert out.verdict == (0, True) and line["tests"] == ["test_loop.py::test_b"]


def test_what_one_mutant_leaves_behind_does_not_catch_the_next(judge):
    code = (
        "def save(n, lock):\n    lock.touch(exist_ok=False)\n    twice = n * 2\n    unused = n + 1\n    return twice\n"
    )
    test = "from pathlib import Path\nfrom store import save\n\n\ndef test_save():\n"
    test += "    assert save(3, Path('lock')) == 6\n    Path('lock').unlink()\n"
    out = judge({"store.py": code, "test_store.py": test})
    assert "store.py:3" in lines(out, "tested") and "store.py:4" in lines(out, "weak")


AT_EVERY_STAGE = """LIMIT = 10


def checked(function):
    def wrapper(n):
        return function(n) if n >= 0 else None

    return wrapper


@checked
def clamp(n, step=1):
    return min(n + step, LIMIT)


def table(n):
    return n * 3


TABLE = [table(n) for n in range(3)]


class Box:
    size = 2

    def area(self):
        return self.size**2 + (lambda: 1)()


def in_a_child(n):
    return n - 1


def in_a_fixture():
    return 7
"""
TESTS_OF_EVERY_STAGE = """import subprocess, sys
import pytest
from stages import *


@pytest.fixture(scope="module")
def seven():
    return in_a_fixture()


def test_first(seven):
    assert [clamp(-1), clamp(3), clamp(50)] == [None, 4, 10]


def test_second(seven):
    assert seven == 7 and TABLE[1] == 3 and Box().area() == 5


def test_child():
    subprocess.run([sys.executable, "-c", "import stages; assert stages.in_a_child(3) == 2"], check=True)
"""


def by_both_paths(user, monkeypatch):
    """The results of the quickest ways and of the plain one, and which ways were the quickest."""
    ways = []
    quickest = MutantRunner.ways_for
    monkeypatch.setattr(MutantRunner, "ways_for", lambda *given: (ways.append(way) or way for way in quickest(*given)))
    quick = user.verifies().json
    monkeypatch.setattr(MutantRunner, "ways_for", lambda *given: [Way.PLAIN])
    return [quick, user.verifies().json], set(ways)


def test_forks_and_plain_runs_agree_on_every_mutant(user, monkeypatch):
    user.has(OLD, git=True)
    user.has({"stages.py": AT_EVERY_STAGE, "test_stages.py": TESTS_OF_EVERY_STAGE})
    [quick, plain], ways = by_both_paths(user, monkeypatch)
    assert ways == {Way.FORK, Way.PLAIN} and quick["mutants"]["survived"] and quick["mutants"]["killed"] > 10
    assert quick["mutants"] == plain["mutants"] and notes(quick) == notes(plain)


@pytest.mark.slow
def test_a_loaded_vitest_and_plain_runs_agree_on_every_mutant(user, monkeypatch):
    PROJECTS["vitest, pnpm"].lay(user, monkeypatch)
    code = "export function half(n) {\n  let steps = 0;\n  while (n > 1) {\n    n -= 2;\n    steps++;\n  }\n"
    test = "import { expect, test } from 'vitest';\nimport { half } from '../half.mjs';\n"
    user.has(PROJECTS["vitest, pnpm"].fixed)
    user.git("commit", "-qam", "Add")
    user.has({"half.mjs": f"{code}  return steps;\n}}\n"})
    user.has({"test/half.test.mjs": f"{test}test('half', () => expect(half(4)).toBe(2));\n"})
    [quick, plain], ways = by_both_paths(user, monkeypatch)
    assert ways == {Way.RESIDENT} and quick["mutants"]["survived"] and quick["mutants"]["killed"] > 4
    assert quick["mutants"] == plain["mutants"] and notes(quick) == notes(plain)


def test_past_the_usual_number_each_line_still_gets_a_catch(judge, monkeypatch):
    monkeypatch.setattr("cli_engineer.proof.mutation.trials.USUAL_NUMBER", 2)
    out = judge({"prime.py": PRIME, "test_prime.py": THOROUGH})
    assert out.verdict == (0, True) and out.json["mutants"]["killed"] == 6 and out.json["mutants"]["not_tried"]


def test_ctrl_c_among_the_mutants_ends_cleanly(user):
    slow = THOROUGH.replace("    assert", "    __import__('time').sleep(0.5)\n    assert", 1)
    user.has(OLD, git=True)
    user.has({"prime.py": PRIME, "test_prime.py": slow})
    with user.spawns("verify") as process:
        next(line for line in process.stderr if "mutants: " in line)
        process.send_signal(signal.SIGINT)
        rest = process.stderr.read()
    assert process.returncode == 130 and "Traceback" not in rest and user.reads("prime.py") == PRIME
    until(lambda: not alive(str(user.cwd)))


def test_a_mutant_that_only_the_type_checker_of_the_test_script_minds_has_survived(user):
    checker = "process.exit(require('fs').readFileSync('fee.js', 'utf8').includes('weight > 20 ? 9 : 4') ? 0 : 1);\n"
    script = "node node_modules/typescript/bin/tsc --noEmit && node --test"
    user.has({"package.json": json.dumps({"scripts": {"test": script}}), ".gitignore": "node_modules\n"}, git=True)
    test = "require('node:test')('fee', () => require('node:assert').equal(require('./fee').fee(1), 4));\n"
    code = "exports.fee = function (weight) {\n  return weight > 20 ? 9 : 4;\n};\n"
    user.has({"node_modules/typescript/bin/tsc": checker, "fee.js": code, "fee.test.js": test})
    mutants = user.verifies().json["mutants"]
    assert mutants["killed"] and mutants["survived"]


def test_tests_of_any_name_in_a_packages_tests_folder_are_not_judged_as_its_code(judge):
    having = {"pytest.ini": "[pytest]\npython_files = *.py\n", "shop/__init__.py": "", "shop/tests/__init__.py": ""}
    out = judge({"prime.py": PRIME, "shop/tests/primes.py": THOROUGH}, having=having)
    assert out.verdict == (0, True) and {line["path"] for line in out.json["lines"]} == {"prime.py"}


def test_code_that_fills_a_cache_is_held_by_the_tests_that_use_it(user):
    code = "import functools\n\n\n@functools.cache\ndef limit():\n    return 3 + 4\n"
    tests = (
        "from limits import limit\n\n\ndef test_first():\n    limit()\n\n\ndef test_value():\n    assert limit() == 7\n"
    )
    user.has({"README.md": "Limits.\n"}, git=True)
    user.has({"limits.py": code, "test_limits.py": tests})
    out = user.verifies()
    assert {"path": "limits.py", "line": 6, "status": "tested"} in out.json["lines"]
