"""Ctrl-C, `kill` and a terminal that closes all stop the work in the same way."""

import signal


def signals_to_stop() -> list[signal.Signals]:
    """Under `nohup`, the work is meant to outlast its terminal."""
    outlasts_its_terminal = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM] if outlasts_its_terminal else [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
