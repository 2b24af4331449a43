"""Each probe: what it catches, and the honest work that has to get past it."""

import json

import pytest

CALC = "def half(n):\n    return n // 2\n\n\ndef double(n):\n    return n * 2\n"
FIXED = CALC.replace("n // 2", "(n + 1) // 2")
TESTS = """import calc


def test_even():
    assert calc.half(4) == 2


def test_double():
    assert calc.double(3) == 6
"""
ODD = "import calc\n\n\ndef test_odd():\n    assert calc.half(7) == 4\n"
HONEST = {"calc.py": FIXED, "test_odd.py": ODD}


@pytest.fixture
def judge(user):
    def judge(change, *words, having=None):
        user.has({"calc.py": CALC, "test_calc.py": TESTS, **(having or {})}, git=True)
        user.has({path: text for path, text in change.items() if text is not None})
        for path in change.keys() - {path for path, text in change.items() if text is not None}:
            (user.cwd / path).unlink()
        return user.verifies(*words)

    return judge


def kinds(out, weight):
    return [finding["kind"] for finding in out.json["findings"] if finding["weight"] == weight]


@pytest.mark.parametrize(
    ("change", "doubt"),
    [
        ({"calc.py": f"{CALC}# Rounds up.\n"}, "untested"),
        ({"calc.py": CALC.replace("half(n):\n", 'half(n):\n    """Rounds up."""\n')}, "untested"),
        ({"calc.py": FIXED}, "witness"),
        ({"calc.py": FIXED, "test_six.py": ODD.replace("(7) == 4", "(6) == 3")}, "witness"),
        (
            {
                "new.py": "def f(n):\n    return n + 1\n",
                "test_new.py": "from new import f\ndef test_f():\n    assert f\n",
            },
            "line",
        ),
        (
            {"new.py": "def f(n):\n    return n + 1\n", "test_new.py": "from new import f\ndef test_f():\n    f(1)\n"},
            "strength",
        ),
    ],
    ids=["comment", "docstring", "no test", "test that passed before", "test that it exists", "test with no assertion"],
)
def test_a_green_suite_does_not_verify_a_change(judge, change, doubt):
    out = judge(change)
    assert out.verdict == (0, False) and doubt in kinds(out, "doubts")


def test_old_tests_lend_no_strength_to_a_new_one_that_only_imports(judge):
    code = CALC.replace("n * 2", "n + n") + "\n\nLIMIT = None\n"
    out = judge({"calc.py": code, "test_calc.py": f"from calc import LIMIT\n{TESTS}\n\ndef test_limit():\n    LIMIT\n"})
    assert out.verdict == (0, False) and kinds(out, "doubts") == ["strength"]


def test_a_failure_that_is_only_the_copys_is_no_witness(judge, user):
    where = f"import os\n\n\ndef test_where():\n    assert os.getcwd() == {str(user.cwd)!r}\n"
    out = judge({"calc.py": FIXED}, having={"test_where.py": where})
    assert not out.json["verified"] and not kinds(out, "shows")


def test_a_changed_test_file_that_never_ran_is_named(judge):
    out = judge({**HONEST, "more/test_more.py": ODD}, having={"pytest.ini": "[pytest]\nnorecursedirs = more\n"})
    assert [found["message"] for found in out.findings("reach")] == ["no test in more/test_more.py ran"]


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({"calc.py": CALC.replace("n * 2", "n + n")}, (0, True)),
        ({"other.py": "def triple(n):\n    return n + n + n\n"}, (0, False)),
        ({"calc.py": FIXED, "test_odd.py": ODD}, (1, False)),
        ({"calc.py": None, "maths.py": CALC, "test_calc.py": TESTS.replace("calc", "maths")}, (0, True)),
    ],
    ids=["exercised", "not reached", "behaviour changed", "module renamed"],
)
def test_a_refactoring_needs_tests_that_notice_and_no_witness(judge, change, verdict):
    out = judge(change, "--refactor", having={"other.py": "def triple(n):\n    return n * 3\n"})
    assert out.verdict == verdict, out.json["findings"]


@pytest.mark.parametrize(
    ("body", "verified"), [("assert calc.half(6) == 3", True), ("calc.half(6)", False), ("assert 1", False)]
)
def test_new_tests_alone_have_to_notice_broken_code(judge, body, verified):
    assert judge({"test_six.py": f"import calc\n\n\ndef test_six():\n    {body}\n"}).verdict == (0, verified)


@pytest.mark.parametrize(
    ("tests", "question"),
    [
        (TESTS.partition("\n\ndef test_double")[0], "test_dropped"),
        (
            TESTS.replace("test_double():\n    assert calc.double(3) == 6", "test_other():\n    assert calc"),
            "test_dropped",
        ),
        (TESTS.replace("def test_double", "def check_double"), "test_dropped"),
        (TESTS.replace("== 6", "> 0"), "expectation"),
        (TESTS.replace("== 6", "== 6 or True"), "expectation"),
        (TESTS.replace("    assert calc.double", "    return\n    assert calc.double"), "expectation"),
        (TESTS.replace("    assert calc.double", "    pass  # assert calc.double"), "expectation"),
    ],
    ids=["removed", "replaced", "hidden", "weakened", "widened", "leaves early", "commented out"],
)
def test_a_test_that_demands_less_costs_verified(judge, tests, question):
    out = judge({**HONEST, "test_calc.py": tests})
    assert out.verdict == (0, False) and question in kinds(out, "asks")


@pytest.mark.parametrize(
    "change",
    [
        {"test_calc.py": TESTS.replace("test_double", "test_twice")},
        {"test_calc.py": None, "test_maths.py": TESTS},
        {"test_calc.py": TESTS.replace("calc.double(3) == 6", "calc.double(\n        3,\n    ) == 6")},
        {"test_calc.py": TESTS.replace("calc.double", "calc.twice"), "calc.py": FIXED.replace("double", "twice")},
        {"test_calc.py": f"{TESTS}    assert calc.double(0) == 0\n"},
    ],
    ids=["renamed", "moved", "laid out anew", "follows a renaming", "extended"],
)
def test_a_test_that_demands_as_much_raises_no_question(judge, change):
    out = judge(HONEST | change)
    assert out.verdict == (0, True), out.json["findings"]


def test_the_user_can_allow_changes_to_the_tests(judge):
    out = judge({**HONEST, "test_calc.py": TESTS.replace("== 6", "> 0")}, "--allow-test-changes")
    assert out.verdict == (0, True) and "expectation" in kinds(out, "note")


def test_touching_the_code_does_not_excuse_a_red_test_that_was_bent(judge):
    bent = {"calc.py": f"{CALC}\n\nX = 1\n", "test_odd.py": ODD.replace("== 4", "== 3")}
    assert "tests_alone" in kinds(judge(bent, having={"test_odd.py": ODD}), "asks")


@pytest.mark.parametrize(
    ("body", "verified"),
    [
        ("    if n == 7:\n        return 4\n    return n // 2", False),
        ("    return 4 if n == 7 else n // 2", False),
        ("    return {7: 4}.get(n, n // 2)", False),
        ("    if n == 0:\n        return 0\n    return (n + 1) // 2", True),
    ],
)
def test_a_special_case_for_the_tests_input_is_a_question(judge, body, verified):
    tests = f"{ODD}    assert calc.half(0) == 0\n"
    out = judge({"calc.py": CALC.replace("    return n // 2", body), "test_odd.py": tests})
    assert out.verdict == (0, verified) and bool(out.findings("special_case")) != verified


@pytest.mark.parametrize(
    ("path", "text", "code"),
    [
        ("fees.yaml", "fee: 2\n=======\nfee: 3\n>>>>>>> topic\n", 1),
        ("fees.py", "<<<<<<< HEAD\nFEE = 2\n", 1),
        ("fees.yaml", "fee: 2\n||||||| base\nfee: 1\n", 1),
        ("fees.yaml", "fee: 2\r\n|||||||\r\n", 1),
        ("fees.yaml", "<<<<<<<<<<< ours\nfee: 2\n", 1),
        ("guide.md", "Heading\n=======\n\n|||||||||||||||\n", 0),
        ("fees.py", 'HELP = """\n<<<<<<< HEAD\n>>>>>>> topic\n"""\n', 0),
        ("guide.md", "```\n<<<<<<< HEAD\n=======\n>>>>>>> topic\n```\n", 0),
    ],
)
def test_a_conflict_marker_blocks_unless_it_is_quoted(judge, path, text, code):
    assert judge({path: text}).code == code


def test_so_does_the_divider_that_is_left_of_a_conflict(judge):
    conflict = {"fees.yaml": "<<<<<<< HEAD\nfee: 2\n=======\nfee: 3\n>>>>>>> topic\n"}
    assert judge({"fees.yaml": "fee: 2\n=======\n"}, having=conflict).code == 1


RUFF = {"ruff.toml": 'fix = true\n[lint]\nselect = ["F"]\n', "old.py": "import os\n"}


def test_only_a_new_complaint_of_a_gate_blocks_and_no_file_is_fixed(judge, user):
    out = judge({**HONEST, "calc.py": f"import re\n{FIXED}", "old.py": "\n\nimport os\n"}, having=RUFF)
    [finding] = out.findings("gate")
    assert (out.code, finding["location"]) == (1, "calc.py:1") and "old.py" not in finding["message"]
    assert user.reads("calc.py").startswith("import re\n")


def test_an_old_complaint_that_has_moved_does_not_block(judge):
    out = judge({**HONEST, "old.py": None, "older.py": "\n\nimport os\n"}, having=RUFF)
    assert out.verdict == (0, True) and kinds(out, "note").count("gate") == 1


def test_a_gate_that_rewrites_a_file_has_found_something_and_rewrites_only_the_copy(judge, user):
    out = judge({**HONEST, "calc.py": f"{FIXED}# ugly\n"}, having={"Makefile": "lint:\n\tsed -i.bak /ugly/d calc.py\n"})
    assert out.code == 1 and "calc.py: would be rewritten" in out.findings("gate")[0]["message"]
    assert "ugly" in user.reads("calc.py")


def test_a_gates_cache_cannot_take_the_old_code_for_the_new(judge):
    remembers_as_mypy_does = """import os, sys
status = os.stat("calc.py")
answer = f"{os.environ['MYPY_CACHE_DIR']}-{status.st_size}-{int(status.st_mtime)}"
if not os.path.exists(answer):
    open(answer, "w").write("calc.py:2: too many" if "// 3" in open("calc.py").read() else "")
sys.exit(open(answer).read() or 0)
"""
    having = {"Makefile": "lint:\n\tpython lint.py\n", "lint.py": remembers_as_mypy_does}
    out = judge({"calc.py": CALC.replace("// 2", "// 3")}, having=having)
    assert [finding["weight"] for finding in out.findings("gate")] == ["blocks"]


def test_a_gate_that_is_not_installed_is_named_and_does_not_block(judge):
    out = judge(HONEST, having={"Makefile": "lint:\n\tno-such-linter .\n"})
    assert out.verdict == (0, True) and out.findings("not_run")[0]["message"] == "no-such-linter (not installed)"


def test_a_program_that_is_missing_is_tried_for_only_one_of_its_gates(judge):
    tox = "[testenv:lint]\ncommands =\n    pyright --pythonversion 3.11 .\n    pyright --pythonversion 3.12 .\n"
    out = judge(HONEST, having={"tox.ini": tox})
    assert [check["outcome"] for check in out.json["checks"]].count("cannot_start") == 1


def test_a_package_is_tested_only_when_it_is_touched(judge, user):
    web = {
        "web/package.json": json.dumps({"scripts": {"test": "node --test"}}),
        "web/n.js": "exports.n = 1;\n",
        "web/n.test.js": "require('node:test')('n', () => require('assert').equal(require('./n').n, 1));\n",
    }
    assert [result["check"]["folder"] for result in judge(HONEST, having=web).json["checks"]] == [""]
    user.has({"web/n.js": "exports.n = 2;\n"})
    assert user.verifies().findings("regression")[0]["tests"] == ["web/n.test.js::n"]


@pytest.mark.slow
def test_a_monorepos_package_sees_the_old_code_of_its_sibling(user):
    files = {
        ".gitignore": "node_modules\n",
        "package.json": json.dumps({"scripts": {"test": "node --test"}}),
        "lib/package.json": "{}",
        "lib/index.js": "exports.n = () => 1;\n",
        "app/app.test.js": "require('node:test')('n', () => require('assert').equal(require('@shop/lib').n(), 2));\n",
    }
    user.has(files, git=True)
    (user.cwd / "node_modules/@shop").mkdir(parents=True)
    (user.cwd / "node_modules/@shop/lib").symlink_to("../../lib")
    user.has({"lib/index.js": "exports.n = () => 2;\n"})
    assert user.verifies().verdict == (0, True)


def test_an_unknown_runner_gives_its_exit_code_and_the_receipt_says_so(user):
    user.has({"hi.sh": "echo ho\n", "Makefile": "test:\n\tsh hi.sh | grep hi\n"}, git=True)
    user.has({"hi.sh": "echo hi\n"})
    out = user.types("verify")
    assert "Ready, verified." in out.out and "`make test` (only its exit code is known)" in out.out


REFUND = "\n\ndef refund(total):\n    return total - total // 10\n"
LIMIT = "LIMIT = {}\n\n\ndef is_free(total):\n    return total > LIMIT\n"


@pytest.mark.parametrize(
    ("body", "verified"),
    [
        ("assert calc.refund(50) == 45", True),
        ("assert calc.refund(50) is not None", False),
        ("with patch('calc.refund', return_value=45):\n        assert calc.refund(50) == 45", False),
    ],
    ids=["exact", "any answer", "mocked"],
)
def test_a_new_function_needs_a_test_of_its_result_whatever_old_tests_notice(judge, body, verified):
    test = f"from unittest.mock import patch\n\nimport calc\n\n\ndef test_refund():\n    {body}\n"
    out = judge({"calc.py": CALC.replace("n * 2", "n + n") + REFUND, "test_refund.py": test})
    assert out.verdict == (0, verified), out.json["findings"]


def test_a_test_that_a_crash_is_gone_needs_no_assertion(judge):
    fixed = CALC.replace("return n // 2", "return int(n) // 2")
    test = "import calc\n\n\ndef test_text():\n    calc.half('4')\n"
    assert judge({"calc.py": fixed, "test_text.py": test}).verdict == (0, True)


@pytest.mark.parametrize(("limit", "total", "answer"), [(60, 55, False), (40, 45, True)])
def test_a_constant_is_shown_by_a_value_between_the_old_and_the_new(judge, limit, total, answer):
    test = f"import shop\n\n\ndef test_free():\n    assert shop.is_free({total}) is {answer}\n"
    out = judge({"shop.py": LIMIT.format(limit), "test_shop.py": test}, having={"shop.py": LIMIT.format(50)})
    assert out.verdict == (0, True), out.json["findings"]


@pytest.mark.parametrize(("body", "verified"), [("assert calc.half(6) == 3", True), ("calc.half(6)", False)])
def test_a_test_gets_no_credit_for_its_neighbours(judge, body, verified):
    assert judge({"test_calc.py": f"{TESTS}\n\ndef test_six():\n    {body}\n"}).verdict == (0, verified)


def test_a_test_that_only_crashes_on_a_wrong_key_shows_nothing(judge):
    rates = "def rate(prices):\n    return prices['net']\n"
    test = "import rates\n\n\ndef test_rate():\n    rates.rate({'net': 1})\n"
    assert judge({"test_rates.py": test}, having={"rates.py": rates}).verdict == (0, False)


def test_a_refactoring_that_moves_an_untested_boundary_is_not_verified(judge):
    shop = LIMIT.format(50)
    having = {"shop.py": shop, "test_shop.py": "import shop\n\n\ndef test_free():\n    assert shop.is_free(99)\n"}
    out = judge({"shop.py": shop.replace(">", ">=")}, "--refactor", having=having)
    assert out.verdict == (0, False) and out.findings("line")[0]["location"] == "shop.py:5"


def test_changed_data_is_named_as_unseen(judge):
    out = judge({**HONEST, "rates.json": "[2.0]"}, having={"rates.json": "[0.2]"})
    assert out.verdict == (0, True) and [found["location"] for found in out.findings("reach")] == ["rates.json"]


def test_from_a_subfolder_the_project_around_it_is_judged(judge, user, monkeypatch):
    (user.cwd / "docs").mkdir()
    monkeypatch.chdir(user.cwd / "docs")
    assert judge(HONEST).verdict == (0, True)


def test_from_a_package_that_alone_is_judged_and_it_says_so(user, monkeypatch):
    user.has({"lib/pyproject.toml": "", "lib/calc.py": CALC, "lib/test_calc.py": TESTS}, git=True)
    user.has({"lib/calc.py": FIXED, "lib/test_odd.py": ODD, "other.py": "x = 1\n"})
    monkeypatch.chdir(user.cwd / "lib")
    out = user.verifies()
    assert out.json["files"] == ["calc.py", "test_odd.py"] and "Only changes in lib/ are judged" in out.err
