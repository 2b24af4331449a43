"""Where a request's examples are all the evidence for a small model's code, a second attempt has to agree with it."""

import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.replies import APPROVE
from support.service import error

from cli_engineer.proof.differential.examples import variations
from cli_engineer.toolchains.python.scripts.make_calls import canonical

REQUEST = "build top.py; top([1, 5]) returns 5, and top([2, 3, 9]) returns 9"
RIGHT, ALSO_RIGHT = "def top(xs):\n    return max(xs)", "def top(xs):\n    print(xs)\n    return sorted(xs)[-1] * 1.0"
LUCKY, ALSO_LUCKY = "def top(xs):\n    return xs[-1]", "def top(xs):\n    return 4 * len(xs) - 3"
WRONG = "def top(xs):\n    return xs[0]"


def test_an_attempt_that_agrees_verifies_it_and_does_not_land(user, llama):
    model = llama(RIGHT, WRONG, "def top(:", LUCKY, ALSO_RIGHT, APPROVE)
    out = user.types(REQUEST, "--json")
    assert (out.verdict, out.json["notes"], out.file("top.py").read_text()) == ((0, True), [], RIGHT + "\n")
    assert len(model.requests) == 6 and len({request.text for request in model.requests[:5]}) == 1


def test_lucky_code_is_not_verified_and_the_user_is_shown_where_attempts_differ(user, llama):
    llama(LUCKY, RIGHT, ALSO_LUCKY, *[WRONG] * 4, '{"ready_to_deploy": false}')
    out = user.types(REQUEST, "--json")
    assert out.verdict == (0, False) and [check["outcome"] for check in out.json["checks"]] == ["unconfirmed"]
    items = ast.literal_eval(out.json["notes"][0].partition("for top(")[2].partition(")")[0])
    assert f"the code gives {items[-1]}, against {max(items)}." in out.json["summary"]


def test_attempts_that_miss_the_examples_have_no_say(user, llama):
    llama(RIGHT, *[WRONG] * 5, "", APPROVE)
    out = user.types(REQUEST, "--json")
    assert (out.verdict, out.json["iterations"]) == ((0, False), 1) and "confirmed it. Give" in out.json["summary"]


def test_code_that_two_attempts_outvote_is_written_again(user, llama):
    llama(LUCKY, RIGHT, ALSO_RIGHT, RIGHT, RIGHT, APPROVE)
    out = user.types(REQUEST, "--json")
    assert (out.verdict, out.json["iterations"], out.file("top.py").read_text()) == ((0, True), 2, RIGHT + "\n")


def test_the_same_code_is_not_confirmed_again_after_a_round_of_tests_is_taken_back(user, llama):
    code = "def top(xs):\n    if not xs:\n        return 0\n    return max(xs)"
    model = llama(code, code, "_none():\n    assert top([]) == 7", APPROVE)
    out = user.types(REQUEST, "--json")
    assert "was taken back" in out.json["summary"] and out.json["checks"][0]["outcome"] == "passed"
    assert len(model.requests) == 4


def test_an_endless_loop_beyond_the_examples_is_an_answer_like_any_other(user, llama):
    llama("def top(n):\n    while n == 4:\n        pass\n    return n", *["def top(n):\n    return n"] * 2)
    out = user.types("build top.py; top(3) returns 3", "--json", "--max-iterations", "1")
    assert out.code == 1 and "for top(4) the code gives no answer, against 4" in out.json["summary"]


@pytest.mark.parametrize(
    "words",
    [
        [REQUEST, "--check", "python -c 'from top import top; assert top([1, 3, 2]) == 3'"],
        ["build top.py; " + "; ".join(f"top([{n}, 0]) returns {n}" for n in range(10))],
    ],
)
def test_better_evidence_needs_no_second_attempt(user, llama, words):
    model = llama(RIGHT, APPROVE)
    assert user.types(*words, "--json").verdict == (0, True) and len(model.requests) == 2


def test_attempts_are_not_paid_for_again_on_resume_and_can_be_replayed(user, llama):
    llama(RIGHT, LUCKY, error(400, "Gone."))
    assert user.types(REQUEST, "--json").code == 3
    model = llama(ALSO_RIGHT, APPROVE)
    assert user.types("resume", "--json").verdict == (0, True) and len(model.requests) == 2
    again = user.types("replay", "--json")
    assert again.verdict == (0, True) and "The replay matches" in again.json["summary"]


LITERALS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(max_size=5) | st.binary(max_size=2),
    lambda inner: (
        st.lists(inner, max_size=3) | st.tuples(inner, inner) | st.dictionaries(st.integers(), inner, max_size=2)
    ),
    max_leaves=5,
)


@given(st.lists(LITERALS, min_size=1, max_size=3))
def test_variations_are_new_calls_with_literals_of_the_types_given(values):
    calls = [f"f(key={value!r})" for value in values]
    found = variations(calls, 5)
    assert found == variations(calls, 5) and len(found) <= 5 and not set(found) & set(calls)
    assert {type(ast.literal_eval(call[6:-1])) for call in found} <= set(map(type, values))


def test_variations_keep_to_what_the_examples_show():
    found = [ast.literal_eval(call[1:]) for call in variations(["f((1, 9), 'ab')", "f((4, 2), 'cab')"], 24)]
    assert len(found) == 24 and all(
        len(pair) == 2 and min(pair) > 0 and set(text) <= set("abc") for pair, text in found
    )


def test_equal_values_are_spelt_alike():
    assert (
        canonical([0.1 + 0.2, 2.0, 1e7, 2.9999999999, {"b": 1, "a": {2, 1}}])
        == "[0.3, 2, 10000000, 3, {'a': {1, 2}, 'b': 1}]"
    )
    assert canonical((1,)) != canonical([1]) and canonical("1") != canonical(1)
