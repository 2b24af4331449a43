"""Makes some calls in a module, and prints their answers as a JSON list on the last line.

Usage: run_calls.py MODULE '[CALL, ...]' ['[ANSWER, ...]']

If answers are given, it fails unless it gets the same.
"""

import importlib
import json
import os
import signal
import sys
import zlib

CPU_SECONDS_PER_CALL = 0.3
LONGEST_ANSWER = 60


def main() -> int:
    module, calls, *expected = sys.argv[1:]
    del sys.argv[1:]  # the code under test must not take them for its own arguments
    sys.path[:1] = [os.getcwd(), os.path.abspath("src")]
    signal.signal(signal.SIGPROF, signal.default_int_handler)  # so the timer raises KeyboardInterrupt
    answers = [answer(module, call) for call in json.loads(calls)]
    sys.stdout.write(f"\n{json.dumps(answers)}\n")
    if expected and json.loads(expected[0]) != answers:
        return 1
    return 0


def answer(module: str, call: str) -> str:
    try:
        names = vars(importlib.import_module(module))
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_PER_CALL)
        text = canonical(eval(call, names))
    except KeyboardInterrupt:
        return "no answer in time"
    except (Exception, SystemExit):
        return "an error"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    if len(text) <= LONGEST_ANSWER:
        return text
    checksum = zlib.crc32(ascii(text).encode())
    return f"{text[:LONGEST_ANSWER]}... ({checksum:x})"


def canonical(value: object) -> str:
    """Like `repr`, but equal for values that differ only in order or in rounding errors."""
    if isinstance(value, float):
        rounded = value if value.is_integer() else float(f"{value:.6g}")
        return str(int(rounded)) if rounded.is_integer() else str(rounded)
    if isinstance(value, dict):
        entries = [f"{canonical(key)}: {canonical(item)}" for key, item in value.items()]
        return "{" + ", ".join(sorted(entries)) + "}"
    if isinstance(value, (set, frozenset)):
        return "{" + ", ".join(sorted(map(canonical, value))) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(canonical, value)) + "]"
    if isinstance(value, tuple):
        return "(" + ", ".join(map(canonical, value)) + ")"
    return repr(value)


if __name__ == "__main__":
    sys.exit(main())
