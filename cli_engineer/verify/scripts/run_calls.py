"""A script, run by the project's Python: `run_calls.py FILE '[CALL, ...]' ['[ANSWER, ...]']`.

Its last line lists what each call gave, spelt so that equal values match. It fails if other answers were expected.
"""

import importlib
import json
import os
import signal
import sys
import zlib

_SECONDS_A_CALL = 0.3
_LONGEST = 60


def spelt(value: object) -> str:
    if isinstance(value, float):
        rounded = float(f"{value:.6g}")
        return str(int(value)) if value.is_integer() else str(int(rounded) if rounded.is_integer() else rounded)
    if isinstance(value, dict):
        return "{" + ", ".join(sorted(f"{spelt(key)}: {spelt(item)}" for key, item in value.items())) + "}"
    if isinstance(value, (set, frozenset)):
        return "{" + ", ".join(sorted(map(spelt, value))) + "}"
    if isinstance(value, (list, tuple)):
        return ("[{}]" if isinstance(value, list) else "({})").format(", ".join(map(spelt, value)))
    return repr(value)


def answer(file: str, call: str) -> str:
    try:
        module = importlib.import_module(file.removeprefix("src/").removesuffix(".py").replace("/", "."))
        signal.setitimer(signal.ITIMER_PROF, _SECONDS_A_CALL)
        text = spelt(eval(call, vars(module)))
    except KeyboardInterrupt:
        return "no answer in time"
    except (Exception, SystemExit):
        return "an error"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}... ({zlib.crc32(ascii(text).encode()):x})"


def main() -> bool:
    (file, calls, *expected), sys.argv[1:] = sys.argv[1:], []
    sys.path[:1] = [os.getcwd(), os.path.abspath("src")]
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    answers = [answer(file, call) for call in json.loads(calls)]
    sys.stdout.write(f"\n{json.dumps(answers)}\n")
    return any(json.loads(other) != answers for other in expected)


if __name__ == "__main__":
    sys.exit(main())
