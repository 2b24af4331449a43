"""A real pseudo-terminal, and an emulator that shows what a person would see in it."""

import fcntl
import os
import pty
import re
import select
import struct
import termios
import time
from contextlib import contextmanager

import pyte


class Screen:
    def __init__(self, handle, columns, rows):
        self.handle, self.unread, self.all = handle, "", ""
        self.emulator = pyte.HistoryScreen(columns, rows, history=10_000)
        self._stream = pyte.ByteStream(self.emulator)
        self.resize(columns, rows)

    @property
    def lines(self):
        """The scrollback and the screen."""
        scrolled = ["".join(row[x].data for x in range(self.emulator.columns)) for row in self.emulator.history.top]
        return "\n".join(line.rstrip() for line in [*scrolled, *self.emulator.display]).rstrip().split("\n")

    @property
    def has_had_colour(self):
        codes = [code for found in re.findall(r"\x1b\[([\d;]*)m", self.all) for code in found.split(";")]
        return any(int(code or 0) >= 30 for code in codes)

    def resize(self, columns, rows):
        self.emulator.resize(rows, columns)
        fcntl.ioctl(self.handle, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def read(self, seconds=0.1):
        if select.select([self.handle], [], [], seconds)[0]:
            chunk = os.read(self.handle, 65536)
            self._stream.feed(chunk)
            self.unread += chunk.decode(errors="replace")
            self.all += chunk.decode(errors="replace")

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, "\n".join(self.lines)
            self.read()

    def shows(self, text):
        """Waits until it is written, after all that was waited for before."""
        self.until(lambda: text in self.unread)
        self.unread = self.unread.partition(text)[2]

    def has(self, text):
        """Waits until it is to be seen, however it was drawn."""
        self.until(lambda: any(text in line for line in self.lines))

    def is_idle(self):
        self.until(lambda: self.lines[-1].endswith("/help"))

    def types(self, keys):
        os.write(self.handle, keys.encode())

    def answers(self, question, answer):
        self.shows(question)
        self.types(answer)


@contextmanager
def terminal(user, *words, kind="xterm", columns=80, rows=24):
    def take_it_as_the_controlling_terminal():
        os.setsid()
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    user.sets(TERM=kind, COLUMNS=None, LINES=None)
    ours, theirs = pty.openpty()
    screen = Screen(ours, columns, rows)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with user.spawns(*words, **streams, preexec_fn=take_it_as_the_controlling_terminal) as process:
        try:
            yield screen, process
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
