"""A script, run by the project's Python: `run_examples.py '[[FILE, CALL, VALUE], ...]'`. It reports as pytest does."""

import ast
import importlib
import json
import math
import os
import sys


def same(got: object, wanted: object) -> bool:
    if isinstance(wanted, float) and isinstance(got, (int, float)):
        return math.isclose(got, wanted, rel_tol=1e-6, abs_tol=1e-9)
    if isinstance(wanted, (list, tuple)) and isinstance(got, type(wanted)):
        return len(got) == len(wanted) and all(map(same, got, wanted))
    return bool(got == wanted)


def fault(file: str, call: str, value: str) -> str:
    try:
        module = importlib.import_module(file.removeprefix("src/").removesuffix(".py").replace("/", "."))
        got = eval(call, vars(module))
    except (Exception, SystemExit) as error:
        return f"{call} raised {error!r}, but should give {value}"
    return "" if same(got, ast.literal_eval(value)) else f"{call} gave {got!r}, but should give {value}"


def main() -> bool:
    cases, sys.argv[1:] = json.loads(sys.argv[1]), []
    sys.path[0] = os.getcwd()
    faults = [fault(*case) for case in cases]
    for number, ((file, _, _), found) in enumerate(zip(cases, faults), 1):  # noqa: B905 (any Python may run this)
        sys.stdout.write(
            f"\nFAILED {file}::example_{number} - {found}\n" if found else f"\nPASSED {file}::example_{number}\n"
        )
    return any(faults)


if __name__ == "__main__":
    sys.exit(main())
