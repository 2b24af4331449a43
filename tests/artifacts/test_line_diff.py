"""The diff's hunks turn the old lines into the new ones."""

from hypothesis import given
from hypothesis import strategies as st

from cli_engineer.artifacts.diffs import unified_hunks

LINES = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "d\n", "e\n", "\n"]), max_size=40)


def applied(old, hunks):
    result, position = [], 0
    for line in hunks:
        if line.startswith("@@"):
            first, _, count = line.split()[1][1:].partition(",")
            start = int(first) - (count != "0")
            result += old[position:start]
            position = start
        elif line[0] == "+":
            result.append(line[1:])
        else:
            assert old[position] == line[1:]
            result += [line[1:]] * (line[0] == " ")
            position += 1
    return result + old[position:]


@given(LINES, LINES)
def test_the_hunks_apply(old, new):
    assert applied(old, unified_hunks(old, new)) == new


def test_every_other_line_changed_shows_only_those():
    old = [f"{number},a\n" for number in range(20_000)]
    new = [line.replace("a", "b") if number % 2 else line for number, line in enumerate(old)]
    assert sum(line.startswith("+") for line in unified_hunks(old, new)) == 10_000
