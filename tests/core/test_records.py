"""A copy of a record is validated as a new one is."""

import pytest
from pydantic import ValidationError

from cli_engineer.core.records.files import Change
from cli_engineer.core.records.messages import Usage
from cli_engineer.core.records.plan import Plan, Step

FIRST = Step(id="1", description="First.")
SECOND = Step(id="2", description="Second.", depends_on=("1",))


@pytest.mark.parametrize(
    ("record", "changes", "told"),
    [
        (Usage(), {"cots": 5}, "cots"),
        (Usage(), {"calls": "many"}, "calls"),
        (Change(path="a", before=None, after=None), {"path": "../a"}, "inside the workspace"),
        (Plan(steps=(FIRST, SECOND)), {"steps": (SECOND,)}, "unknown step '1'"),
    ],
)
def test_a_wrong_copy_is_refused(record, changes, told):
    with pytest.raises(ValidationError, match=told):
        record.but(**changes)


def test_a_copy_changes_what_it_names_and_keeps_the_rest():
    assert Usage(calls=2, input_tokens=7).but(cost=None) == Usage(calls=2, input_tokens=7, cost=None)
    assert SECOND.but(files=["./a.py"]).files == ("a.py",)


def test_a_stored_record_may_have_fields_from_a_later_release():
    assert Usage.model_validate({"calls": 1, "reasoning_tokens": 9}) == Usage(calls=1)
