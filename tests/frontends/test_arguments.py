"""Bad input on the command line."""

import pytest


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["  "], "request is empty"),
        (["resum"], "Did you mean `resume`?"),
        (["--json", "--model", "x", "rnus"], "Did you mean `runs`?"),
        (["-m", "x", "fix the thing", "-w", "docs"], "not a folder"),
        (["build", "a", "thing"], "in quotes"),
        (["build a thing", "-c", "absent.toml"], "Cannot read absent.toml"),
        (["build a thing", "--artifacts", "/dev/null/x"], "--artifacts"),
        (["fix the thing", "-w", "absent"], "not a folder"),
        (["build a thing", "--jobs", "0"], "jobs"),
        (["build a thing", "--confirm"], "needs a terminal"),
        (["build " + "x" * 200_000], "over 200,000 characters"),
        (["review"], "no project here"),
        (["resume"], "no runs"),
    ],
)
def test_bad_input_gets_one_line_and_costs_nothing(user, words, told):
    out = user.types(*words)
    assert (out.code, out.err.count("\n"), user.service.requests, list(user.cwd.iterdir())) == (2, 1, [], [])
    assert told in out.err
