"""A model's commands: where they run, how long they last, and what it is told of them."""

import re
import sys

from support.replies import ONE, WHOLE, call, command, writing
from support.user import alive, until

from cli_engineer.stages.commands import abridged

SERVES = f"{sys.executable} -m http.server 48213 --bind 127.0.0.1"
FETCHES = f"""for try in $(seq 100); do
{sys.executable} -c "import urllib.request as u; print(u.urlopen('http://127.0.0.1:48213/page.txt').read())" && break
sleep 0.1; done 2> /dev/null"""


def answers(user, *calls):
    model = user.script(planner=ONE, executor=[*calls, WHOLE])
    assert user.asks("add a.py").code == 0
    return [request.last for request in model.asked("executor")[1:]]


def test_a_command_runs_in_the_folder_that_it_names(user):
    user.has({"web/page.txt": "hello\n"})
    calls = [call("run_command", command="cat page.txt", cwd=cwd) for cwd in ("web", "wbe", "..")]
    found, missing, outside = answers(user, *calls)
    assert "hello" in found and "no folder wbe" in missing and "Error" in outside


def test_a_server_in_the_background_answers_the_next_command_and_ends_with_the_step(user):
    user.has({"page.txt": "served-to-order\n"})
    started, fetched = answers(user, call("run_command", command=SERVES, background=True), command(FETCHES))
    assert "still running" in started and "served-to-order" in fetched
    until(lambda: not alive("http.server.48213"))


def test_a_background_command_that_fails_at_once_says_why(user):
    user.has({"page.txt": ""})
    [told] = answers(user, call("run_command", command="echo port-in-use | tr - _; exit 3", background=True))
    assert "port_in_use" in told and "exit code 3" in told


def test_the_network_is_not_had_just_by_asking(user):
    user.has({"page.txt": ""})
    [told] = answers(user, call("run_command", command="touch ran", network=True))
    assert "--allow-network" in told and not (user.cwd / "ran").exists()


def test_a_source_file_that_a_command_prints_comes_whole(user):
    source = "".join(f"value_{number} = compute({number}, 'a common length')\n" for number in range(400))
    user.has({"values.py": source})
    assert source in answers(user, command("cat values.py"))[0]


def test_what_is_cut_from_long_output_can_be_read(user):
    user.has({"page.txt": ""})

    def reads_the_rest(request):
        return command(f"sed -n 10000p {re.search(r'[$]TMPDIR/[^ ,]+', request.last)[0]}")

    cut, rest = answers(user, command("seq 20000 | sed 's/.*/row &./'"), reads_the_rest)
    assert "row 1." in cut and "row 20000." in cut and "row 10000." not in cut and "row 10000." in rest


def test_an_error_in_the_middle_of_long_output_is_kept():
    lines = [f"compiling module {number}" for number in range(5000)]
    lines[2500] = "error: missing semicolon"
    shown = abridged("\n".join(lines), 2000)
    assert len(shown) <= 2000 and "lines ...]\nerror: missing semicolon\n[..." in shown


def test_an_unknown_argument_runs_nothing(user):
    user.has({"page.txt": ""})
    [told] = answers(user, call("run_command", command="touch ran", directory="web"))
    assert "no argument directory" in told and "cwd" in told and not (user.cwd / "ran").exists()


def test_a_file_that_a_command_has_printed_is_not_shown_again(user):
    user.has({"a.py": "first = 1\n", "b.py": "second = 2\nthird = 3\n"})
    user.sets(CLI_ENGINEER_PLANNER_MODEL=None)
    model = user.script(executor=[command("cat a.py; head -1 b.py"), writing("a.py", "b.py"), WHOLE])
    assert user.asks("change both").code == 0
    told = model.asked("executor")[-1].last
    assert "first = 1" not in told and "third = 3" in told
