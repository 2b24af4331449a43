"""A run whose model gives one command."""

from pathlib import Path

from support.replies import ONE, WHOLE, command


def told(user, line, *words):
    """What the model hears back from a command."""
    model = user.script(planner=ONE, executor=[command(line), WHOLE])
    if Path("a.py").exists() and Path("a.py").read_text() == "x = 1\n":  # as an earlier run has left it
        Path("a.py").unlink()
    out = user.asks("fix a.py", *words)
    assert out.code == 0, out.err
    return model.asked("executor")[1].last
