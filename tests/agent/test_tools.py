"""The tools that a model can call."""

from datetime import date

from support.replies import ONE, WHOLE, call, command

import cli_engineer


def test_a_typed_function_becomes_a_tool_and_its_faults_go_to_the_model(user):
    def days_until(day: date, inclusive: bool = False) -> dict:
        """Count the days."""
        return {"days": 10 // (day - date(2030, 1, 1)).days}

    calls = [call("days_until", day=day, inclusive=None) for day in ("2030-01-03", "soon", "2030-01-01")]
    model = user.script(planner=ONE, executor=[*calls, WHOLE])
    assert cli_engineer.run("build it", tools=[cli_engineer.tool(days_until)]).status is cli_engineer.Status.READY
    first, *later = model.asked("executor")
    offered = first.body["tools"][0]["function"]
    assert (offered["description"], offered["parameters"]["required"]) == ("Count the days.", ["day"])
    assert all(
        text in r.last for text, r in zip(('{"days":5}', "Wrong arguments: day", "ZeroDivision"), later, strict=True)
    )


def test_tools_are_bounded_say_so_and_keep_secrets(user):
    user.has({"big.txt": "TOKEN here\n" * 9000, ".env": "TOKEN=dummy-4711\n", "notes.txt": "it is dummy-4711\n"})
    (user.cwd / "link").symlink_to(".env")
    asks = [
        call("search", pattern="TOKEN"),
        call("read_file", path="big.txt"),
        call("read_file", path="big.txt", start_line=9000),
    ]
    asks += [
        call("read_file", path="link"),
        call("search", pattern="my-47"),
        command("cat .env notes.txt"),
        call("read_file"),
        call("fly"),
    ]
    model = user.script(planner=ONE, executor=[*asks, WHOLE])
    out = user.asks("fix it")
    told = [
        "8900 more matches, in big.txt",
        "did not fit",
        'lines="9000-9000 of 9000"',
        "may hold secrets",
        "No matches",
        "it is [secret:",
        "path: Field required",
        "no tool fly",
    ]
    assert [
        phrase for phrase, request in zip(told, model.asked("executor")[1:], strict=True) if phrase not in request.last
    ] == []
    recorded = b"".join(path.read_bytes() for path in out.run_dir.glob("*.*")).decode()
    assert "dummy-4711" not in recorded + "".join(request.text for request in model.requests)
