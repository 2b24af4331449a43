"""From SWE-bench instances to predictions, on instances made up here, with a scripted model."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.replies import BAD, FIX, GOOD, TEST, block, writing

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parents[1] / "benchmarks/swe_bench.py"
STATEMENTS = {"shop__calc-1": "add() subtracts.", "shop__calc-2": "There is no way to double."}


def predict(*words):
    return subprocess.run([sys.executable, SCRIPT, *words], capture_output=True, text=True)


def write(request):
    return FIX if "subtracts" in request.text else block("twice.py", "def twice(a):\n    return 2 * a\n")


def test_predictions_apply_to_the_base_commit_and_nothing_leaks_the_answer(user, tmp_path):
    user.has({"calc.py": BAD, "test_calc.py": "def test_nothing_yet():\n    assert [] == []\n"}, git=True)
    base = user.git("rev-parse", "HEAD").strip()
    user.has({"calc.py": GOOD})
    user.git("commit", "-am", "The secret fix")
    known = {
        "repo": user.cwd.name,
        "base_commit": base,
        "patch": "secret",
        "test_patch": "secret",
        "hints_text": "secret",
    }
    lines = [json.dumps({"instance_id": name, "problem_statement": text, **known}) for name, text in STATEMENTS.items()]
    (tmp_path / "instances.jsonl").write_text("\n".join(lines))
    model = user.script(
        planner=lambda request: writing("calc.py" if "subtracts" in request.text else "twice.py"), executor=write
    )
    words = [tmp_path / "instances.jsonl", "--out", tmp_path / "out", "--repositories", f"{user.cwd.parent}/{{repo}}"]
    words += ["--setup", "git log --all --oneline > $INSTANCE_ID.txt", "--", "--max-iterations", "1"]

    predictions = Path(predict(*words).stdout.strip()).read_text()
    rows = [json.loads(line) for line in predictions.splitlines()]
    assert [(row["instance_id"], row["model_name_or_path"]) for row in rows] == [
        (name, "cli-engineer") for name in STATEMENTS
    ]
    assert "secret" not in (tmp_path / "out/shop__calc-1/shop__calc-1.txt").read_text()
    assert not any("secret" in request.text for request in model.requests)

    user.git("checkout", base)
    for row in rows:
        user.git("apply", input=row["model_patch"].encode())
    assert user.git("status", "--porcelain").split() == ["M", "calc.py", "??", "twice.py"]
    user.has({"test_calc.py": TEST})
    assert subprocess.run([sys.executable, "-m", "pytest", "-q", "test_calc.py"], capture_output=True).returncode == 0

    model.requests.clear()
    assert Path(predict(*words).stdout.strip()).read_text() == predictions and not model.requests


def test_a_bad_instance_is_named_before_anything_is_fetched(user):
    user.has({"instances.jsonl": '\n{"instance_id": "../a", "repo": "a/b", "problem_statement": "x"}\n'})
    done = predict("instances.jsonl")
    assert done.returncode == 1 and "line 2: instance_id" in done.stderr and "base_commit" in done.stderr
