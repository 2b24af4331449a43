"""Makes the README's picture, by photographing a real run in tmux: `python docs/picture.py [OPTIONS FOR THE RUN]`."""

import io
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rich.console import CONSOLE_SVG_FORMAT, Console
from rich.text import Text

REQUEST = "build a function is_prime(n), with tests"
WIDTH = 104


def screens(folder: str) -> list[str]:
    """What the terminal showed, twice a second, until the run ended."""

    def tmux(*words: str) -> str:
        command = ["tmux", "-u", "-S", f"{folder}/socket", *words]
        return subprocess.run(command, capture_output=True, text=True).stdout

    run = shlex.join([sys.executable, "-m", "cli_engineer", REQUEST, *sys.argv[1:]])
    tmux("new-session", "-d", "-x", str(WIDTH), "-y", "40", "-c", folder, f"{run}; touch ended; sleep 60")
    seen, ended = [], False
    while not ended:
        time.sleep(0.5)
        ended = Path(folder, "ended").exists()
        seen.append(tmux("capture-pane", "-p", "-e").rstrip().replace(f"{folder}/", ""))
    tmux("kill-server")
    return seen


def save(screen: str, name: str) -> None:
    console = Console(record=True, width=WIDTH, file=io.StringIO())
    console.print(Text.from_ansi(screen), no_wrap=True, crop=True)
    head, rest = CONSOLE_SVG_FORMAT.split("@font-face", 1)
    without_web_fonts = head + rest[rest.index(".{unique_id}-matrix") :]
    console.save_svg(Path(__file__).with_name(name), title=f'cli-engineer "{REQUEST}"', code_format=without_web_fonts)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        shown = screens(scratch)
    print(Text.from_ansi(shown[-1]).plain)
    save(max(shown, key=lambda screen: ("executor: " in screen) * screen.count("assert")), "run.svg")
