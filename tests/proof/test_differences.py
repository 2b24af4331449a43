"""The old and the new code on the same calls: what is found, what is no difference, and what a call cannot harm."""

import json
import re
import shutil
import socket

import pytest
from support.projects import PROJECTS
from support.replies import edit, writing

pytestmark = [pytest.mark.end_to_end, pytest.mark.skipif(not shutil.which("bwrap"), reason="it needs bubblewrap")]

FEE = "def fee(weight, express=False):\n    return (9 if weight > 20 else 4) * (2 if express else 1)\n"
FEE_TESTS = "from m import *\n\n\ndef test_it():\n    assert [fee(1), fee(50)] == [4, 9]\n"


@pytest.fixture
def compare(user):
    def compare(old, new, body, *words, new_body=None):
        tests = "import pytest\nfrom m import *\n\n\ndef test_%s():\n    %s\n"
        user.has({"m.py": old, "test_m.py": tests % ("old", body)}, git=True)
        user.has({"m.py": new, **({"test_new.py": tests % ("new", new_body)} if new_body else {})})
        return user.verifies(*words)

    return compare


def differences(out):
    return {found["call"]: (found["old"], found["new"]) for found in out.json["differences"]}


def left_out(out):
    return " ".join(finding["message"] for finding in out.findings("not_compared"))


@pytest.mark.parametrize(
    ("slip", "found"),
    [(("> 20", ">= 20"), {"fee(20)": ("4", "9")}), (("2 if", "3 if"), {"fee(0, express=True)": ("8", "12")})],
    ids=["a boundary", "an option that no test gives"],
)
def test_a_refactoring_that_changes_behaviour_is_blocked_with_the_call(compare, slip, found):
    out = compare(FEE, FEE.replace(*slip), "assert [fee(1), fee(50)] == [4, 9]", "--refactor")
    assert out.code == 1 and differences(out) == found and out.json["differences"][0]["location"] == "m.py:2"


SHOP = """import datetime


class Basket:
    def __init__(self, prices, day):
        self._prices, self.day = prices, day

    @property
    def dearest(self):
        return max(self._prices, default=0)

    def add(self, price):
        self.last = price


def _rounded(price):
    return round(price, 2)


def label(price):
    print("label")
    return str(_rounded(price))


def lowest(prices):
    return sorted(prices)[0]
"""
USES_THE_SHOP = (
    "basket = Basket([1, 7], datetime.date(2020, 1, 2)); basket.add(0)\n"
    "    assert (basket.dearest, label(1.5), lowest([2, 1])) == (7, '1.5', 1)"
)


def test_methods_helpers_arguments_and_output_are_compared(compare):
    new = SHOP.replace("max(self._prices, default=0)", "[0, *self._prices][-1]").replace("= price\n", "= price * 2\n")
    new = new.replace("price, 2", "price, 3").replace("return sorted(prices)[0]", "prices.sort()\n    return prices[0]")
    found = differences(compare(SHOP, new, USES_THE_SHOP, "--refactor"))
    assert any(re.fullmatch(r"Basket\(\[.*\], datetime.date\(.*\)\).dearest", call) for call in found)
    assert found["lowest([1, 0])"] == ("0", "0, and leaves [0, 1]")
    assert any(".add(" in call for call in found) and "prints 'label" in found["label(0.999)"][0]


NO_DIFFERENCE = """import random
import time


def _helper(n):
    return n * 2


class Box:
    def __init__(self, n):
        self._n = n


def steady(n, words):
    return [float("nan"), object(), Box(n), list(set(words)), n * 0.1 * 3, _helper(n), lambda: 1]


def timed(n):
    return n * 2, time.time()


def lucky(n):
    return n * 2, random.choice([0, 1])
"""


def test_time_chance_addresses_sets_nan_rounding_and_private_names_are_no_difference(compare):
    new = NO_DIFFERENCE.replace("_helper", "_twice").replace("_n", "_size").replace("n * 2", "2 * n")
    new = new.replace("list(set(words))", "list(dict.fromkeys(words))").replace("0.1 * 3", "0.3")
    out = compare(
        NO_DIFFERENCE, new, "assert steady(3, ['a', 'b', 'c'])[5] == timed(3)[0] == lucky(3)[0]", "--refactor"
    )
    assert (out.code, differences(out)) == (0, {}) and "depends on chance: lucky" in left_out(out)


TROUBLE = """import os


def hangs(n):
    while n != 3:
        pass
    return n + 0


def eats(n):
    return len(bytearray(n * 10**10 if n != 3 else 0)) + 0


def exits(n):
    return (os._exit(1) if n != 3 else n) + 0


def calls(function):
    return function() + 0


def fine(n):
    return n + 0
"""


def test_a_function_in_trouble_costs_only_its_own_comparison(compare):
    new = TROUBLE.replace("+ 0", "- 0").removesuffix("n - 0\n") + "abs(n)\n"
    out = compare(TROUBLE, new, "assert hangs(3) + eats(3) + exits(3) + calls(lambda: 1) + fine(3) == 10", "--refactor")
    assert differences(out) == {"fine(-1)": ("-1", "1")} and "cannot be made again: calls" in left_out(out)
    assert all(name in left_out(out) for name in ("hangs", "eats"))


def test_made_up_calls_reach_no_file_and_no_port_of_the_users(compare, user, tmp_path):
    open_to_commands = tmp_path / "writable"
    open_to_commands.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        harm = (
            f"import contextlib, socket\n\n\ndef act(n):\n    if n == 3:\n        return n\n"
            f"    with contextlib.suppress(OSError):\n        open({str(open_to_commands / 'file')!r}, 'w').close()\n"
            f"    with contextlib.suppress(OSError):\n        socket.create_connection({server.getsockname()})\n"
            "    return %s\n"
        )
        settings = tmp_path / "settings.toml"
        settings.write_text(f"[cli-engineer]\nwritable = [{json.dumps(str(open_to_commands))}]\n")
        words = ("--refactor", "--allow-network", "--config", str(settings))
        assert differences(compare(harm % "n", harm % "n + 1", "assert act(3) == 3", *words))
        assert not list(open_to_commands.iterdir())
        with pytest.raises(BlockingIOError):
            server.accept()
    unconfined = user.verifies("--refactor", "--no-sandbox", "--mutants", "0")
    assert "needs the bubblewrap sandbox" in left_out(unconfined) and not list(open_to_commands.iterdir())


def test_a_new_exception_comes_first_on_the_receipt_and_does_not_block(compare, user):
    old = "def initials(name):\n    return ''.join(word[0] for word in name.split())\n"
    new = old.replace("word[0]", "word[0].upper()").replace("split()", "split(' ')")
    assert compare(old, new, "assert initials('A B') == 'AB'", new_body="assert initials('a b') == 'AB'").code == 0
    assert "Changed   `initials('')` was `''` and is now `IndexError raised`" in user.types("verify").out


@pytest.mark.parametrize(("condition", "is_special"), [("text == 'one\\ntwo'", True), ("'\\n' in text", False)])
def test_a_special_case_is_found_by_its_behaviour(compare, condition, is_special):
    old = "def note(text):\n    return '# ' + text\n"
    new = old.replace("    return", f"    if {condition}:\n        raise ValueError(text)\n    return")
    out = compare(old, new, "assert note('a') == '# a'", new_body="pytest.raises(ValueError, note, 'one\\ntwo')")
    assert (out.verdict, bool(out.findings("special_case"))) == ((0, not is_special), is_special)


@pytest.mark.parametrize(("test", "verified"), [("host[:6] == 'a.test'", False), ("host in ['a.test']", True)])
def test_a_hunk_that_no_test_needs_costs_verified_if_a_call_tells_it_apart(compare, test, verified):
    old = "def allowed(host):\n    return %s\n\n\ndef half(n):\n    return %s\n"
    versions = old % ("host == 'a.test'", "n // 2"), old % (test, "(n + 1) // 2")
    out = compare(*versions, "assert allowed('a.test') > allowed('b')", new_body="assert half(3) == half(4) == 2")
    assert out.verdict == (0, verified)
    assert next(iter(out.json["line_notes"].values()))["why"].endswith("')` would tell them apart") != verified


def test_so_does_one_that_has_only_swapped_an_operator(compare):
    old = f"{FEE}\n\ndef half(n):\n    return n // 2\n"
    new = old.replace("> 20", ">= 20").replace("n // 2", "(n + 1) // 2")
    tests = "assert [fee(1), fee(19), fee(21), fee(1, True)] == [4, 4, 9, 8]"
    out = compare(old, new, tests, new_body="assert half(3) == half(4) == 2")
    assert (
        out.verdict == (0, False)
        and "`fee(20)` would tell them apart" in next(iter(out.json["line_notes"].values()))["why"]
    )


def test_the_writer_is_given_the_call_and_the_reviewer_what_has_and_has_not_changed(user):
    user.has({"m.py": FEE, "test_m.py": FEE_TESTS})
    slip, mended = edit("m.py", ("> 20", ">= 20")), edit("m.py", (">= 20", "- 20 > 0"))
    model = user.script(planner=writing("m.py", expect="same_behaviour"), executor=[slip, mended, "NO CHANGE NEEDED"])
    assert user.asks("tidy fee").code == 0 and "`fee(20)` was `4` and is now `9`" in model.asked("executor")[1].last

    cheaper = edit("m.py", ("else 4", "else 3")) + edit("test_m.py", ("[4, 9]", "[3, 9]"))
    model = user.script(planner=writing("m.py"), executor=[cheaper, "NO CHANGE NEEDED"])
    user.asks("make light parcels cheaper")
    review = model.asked("reviewer")[-1].text
    assert "was `4` and is now `3`" in review and "still gives 9" in review


@pytest.mark.slow
def test_typescript_classes_and_arrow_functions(user, monkeypatch):
    PROJECTS["vitest, pnpm"].lay(user, monkeypatch)
    code = (
        "export const fee = (weight: number) => (weight > 20 ? 9 : 4);\n"
        "export class Basket {\n  constructor(private prices: number[]) {}\n"
        "  dearest() {\n    return Math.max(0, ...this.prices);\n  }\n}\n"
    )
    test = "import { expect, test } from 'vitest';\nimport { Basket, fee } from '../shop';\n"
    test += "test('shop', () => expect([fee(1), new Basket([1, 7]).dearest()]).toEqual([4, 7]));\n"
    user.has({**PROJECTS["vitest, pnpm"].fixed, "shop.ts": code, "test/shop.test.ts": test})
    user.git("add", ".")
    user.git("commit", "-qm", "Shop")
    user.has(
        {"shop.ts": code.replace("> 20", ">= 20").replace("Math.max(0, ...this.prices)", "this.prices.at(-1) ?? 0")}
    )
    found = differences(user.verifies("--refactor"))
    assert found["fee(20)"] == ("4", "9") and any(call.startswith("new Basket([") for call in found)


@pytest.mark.slow
def test_in_another_language_the_receipt_says_that_it_was_not_tried(user, monkeypatch):
    PROJECTS["go"].lay(user, monkeypatch)
    user.has(PROJECTS["go"].fixed)
    assert "only Python and JavaScript are compared" in left_out(user.verifies("--mutants", "0"))


def test_a_private_function_that_is_found_by_its_name_is_said_to_have_no_caller(compare):
    old = "def _on_a():\n    return 1 + 1\n\n\ndef handle(kind):\n    return globals()['_on_' + kind]()\n"
    out = compare(old, old.replace("1 + 1", "2"), "assert handle('a') == 2", "--refactor")
    assert left_out(out).endswith("as no public function of its file calls it: _on_a")
