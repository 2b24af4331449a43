"""The schemas that models are sent come from the records that their replies are read into."""

from cli_engineer.core.records.findings import ReviewResult
from cli_engineer.core.records.plan import Category, Plan
from cli_engineer.models.structured import strict_schema

TEXT = {"type": "string"}
TEXTS = {"type": "array", "items": TEXT}


def test_a_plans_schema_is_strict_and_has_nothing_that_a_provider_refuses():
    category = {"type": "string", "enum": list(Category)}
    fields = {"id": TEXT, "category": category, "description": TEXT, "why": TEXT, "files": TEXTS}
    fields |= {"reads": TEXTS, "depends_on": TEXTS}
    step = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
    schema = strict_schema(Plan)
    assert schema["properties"]["steps"] == {"type": "array", "items": step}
    assert schema["properties"]["must_pass"] == TEXTS
    assert schema["required"] == list(Plan.model_fields)
    assert schema["additionalProperties"] is False


def test_an_optional_field_is_asked_for_as_text_and_the_order_can_be_set():
    schema = strict_schema(ReviewResult, order=["issues", "ready_to_deploy"])
    assert list(schema["properties"]) == ["issues", "ready_to_deploy"]
    assert schema["properties"]["issues"]["items"]["properties"]["location"] == TEXT


def test_limits_are_kept_on_request():
    steps = strict_schema(Plan, with_limits=True)["properties"]["steps"]
    assert steps["maxItems"] == 200
