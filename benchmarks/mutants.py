"""What a mutant costs, beside mutmut and Stryker, on the same new code and the same tests.

PEERS is a folder with a virtual environment `py` that has mutmut and pytest, and a folder `js` in which Stryker, its
runners, mocha and vitest are installed. Each tool makes its own mutants, so its whole time is divided by their number.
"""

import argparse
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path

from agents import OURS

FUNCTIONS = 20
PYPROJECT = """[tool.mutmut]
paths_to_mutate = ["shop.py"]

[tool.pytest.ini_options]
pythonpath = ["."]
"""
PYTHON = """def price_N(count, member):
    if count < 0:
        return 0
    total = count * N + 5
    if member and total >= 50:
        total -= 10
    return total


"""
PYTHON_TEST = """def test_price_N():
    assert [shop.price_N(*given) for given in [(-1, False), (0, True), (60, False)]] == [0, 5, 60 * N + 5]
    assert shop.price_N(60, True) == 60 * N - 5


"""
JAVASCRIPT = """export function priceN(count, member) {
  if (count < 0) {
    return 0;
  }
  let total = count * N + 5;
  if (member && total >= 50) {
    total -= 10;
  }
  return total;
}
"""
JAVASCRIPT_TEST = """it('prices N', () => {
  assert.deepEqual([shop.priceN(-1, false), shop.priceN(0, true), shop.priceN(60, false)], [0, 5, 60 * N + 5]);
  assert.equal(shop.priceN(60, true), 60 * N - 5);
});
"""


def repeated(template: str, times: int = FUNCTIONS) -> str:
    return "".join(template.replace("N", str(number)) for number in range(2, times + 2))


def python_project(times: int = FUNCTIONS) -> dict[str, str]:
    return {
        "pyproject.toml": PYPROJECT,
        "shop.py": repeated(PYTHON, times),
        "tests/test_shop.py": f"import shop\n\n\n{repeated(PYTHON_TEST, times)}",
    }


def javascript_project(runner: str) -> dict[str, str]:
    script = {"mocha": "mocha", "vitest": "vitest run --globals"}[runner]
    imports = "import assert from 'node:assert';\nimport * as shop from '../shop.js';\n"
    return {
        "package.json": json.dumps({"type": "module", "scripts": {"test": script}}),
        "stryker.conf.json": json.dumps({"testRunner": runner, "mutate": ["shop.js"], "reporters": ["json"]}),
        "shop.js": repeated(JAVASCRIPT),
        "test/shop.test.js": imports
        + "import { it } from 'vitest';\n" * (runner == "vitest")
        + repeated(JAVASCRIPT_TEST),
    }


def lay_out(folder: Path, files: dict[str, str], link: str, target: Path) -> Path:
    """A repository in which the manifest, which is the first file, is committed, and the rest is the change."""
    project = Path(tempfile.mkdtemp(dir=folder))
    for name, text in files.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text)
    (project / link).symlink_to(target)
    (project / ".gitignore").write_text(f"{link}\nstryker.conf.json\n")
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", ".gitignore", next(iter(files))], ["commit", "-m", "Start"]):
        subprocess.run([*git, *words], cwd=project, check=True, capture_output=True)
    return project


def timed(words: list[str | Path], project: Path) -> tuple[str, float]:
    began = time.monotonic()
    done = subprocess.run(words, cwd=project, capture_output=True, text=True, check=True)
    return done.stdout, time.monotonic() - began


def show(tool: str, mutants: int, seconds: float) -> None:
    print(f"{tool}: {mutants} mutants in {seconds:.1f} s, or {1000 * seconds / mutants:.0f} ms each", flush=True)


def ours(title: str, project: Path) -> None:
    output, seconds = timed([OURS.program, "verify", "--json", "--mutants", "9999"], project)
    counts = json.loads(output)["mutants"]
    show(f"CLI Engineer, {title}", counts["killed"] + counts["survived"], seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peers", type=Path)
    parser.add_argument("--only", nargs="+", default=["pytest", "mocha", "vitest"])
    options = parser.parse_args()
    python, modules = options.peers.resolve() / "py", options.peers.resolve() / "js/node_modules"
    with tempfile.TemporaryDirectory() as scratch:
        for runner in options.only:
            if runner == "pytest":
                project = lay_out(Path(scratch), python_project(), ".venv", python)
                ours(runner, project)
                output, seconds = timed([python / "bin/mutmut", "run"], project)
                show("mutmut", int(re.findall(r"\d+/(\d+)", output)[-1]), seconds)
            else:
                project = lay_out(Path(scratch), javascript_project(runner), "node_modules", modules)
                ours(runner, project)
                _, seconds = timed([modules / ".bin/stryker", "run"], project)
                report = json.loads((project / "reports/mutation/mutation.json").read_text())
                show("Stryker", len(report["files"]["shop.js"]["mutants"]), seconds)


if __name__ == "__main__":
    main()
