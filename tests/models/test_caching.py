"""Breakpoints, against a cache that matches only at them, as Anthropic's and OpenAI's do."""

import json
import time

import pytest
from support.providers import LOOKS
from support.replies import APPROVE, block, own_step, plan, step
from support.service import Reply, error

from cli_engineer.core.records.messages import Request
from cli_engineer.models.adapters.protocol import Breakpoints, OptionalParts
from cli_engineer.models.providers import Cache

MARKS = ("cache_control", "prompt_cache_breakpoint")
FILES = [f"part{number}.py" for number in range(4)]


def prefixes(body):
    """Each beginning of the request that ends with a block, and whether that block is marked."""
    text = json.dumps([body.get(name) for name in ("tools", "system", "instructions")])
    for message in body.get("messages") or body["input"]:
        content = message.get("content") or json.dumps(message)
        for part in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            text += part.get("text") or json.dumps({name: part[name] for name in part.keys() - MARKS}, sort_keys=True)
            yield text, any(mark in part for mark in MARKS)


class CachingModel:
    """What a call writes can be read only once its reply has begun."""

    def __init__(self, marks_the_end_itself):
        self.marks_the_end_itself = marks_the_end_itself
        self.written = set()
        self.shares = {}
        """By step and turn: how much of the request was read from the cache."""

    def __call__(self, request):
        found = list(prefixes(request.body))
        whole = found[-1][0]
        marked = [text for text, is_marked in found if is_marked] + [whole] * self.marks_the_end_itself
        assert len(marked) <= 4
        read = max((len(text) for text, _ in found if text in self.written), default=0)
        time.sleep(0.2)
        self.written.update(marked)
        if "# Your step: " not in request.text:
            return APPROVE if "Review it" in request.last else plan(*(step(name, name) for name in FILES))
        has_looked = "Looking." in request.text
        self.shares[own_step(request), has_looked] = read / len(whole)
        return block(own_step(request), "x = 1\n") if has_looked else LOOKS


@pytest.mark.parametrize(
    ("spec", "key"),
    [
        ("anthropic:claude-sonnet-5-6", "ANTHROPIC_API_KEY"),
        ("openrouter:anthropic/claude-sonnet-5.6", "OPENROUTER_API_KEY"),
        ("vllm:claude-behind-a-gateway", None),
        ("openai:gpt-6.2-sol", None),
    ],
)
def test_steps_that_start_together_share_their_head_and_each_turn_reads_the_last(run_on, spec, key):
    model = CachingModel(marks_the_end_itself=spec.startswith("openai"))
    run_on(spec, key=key, script=model)
    first, *others = sorted(model.shares[name, False] for name in FILES)
    assert 0.3 < first < 0.9 < min(others)
    assert min(model.shares[name, True] for name in FILES) > 0.9


def test_a_model_of_no_such_family_gets_plain_strings(run_on, service):
    run_on("vllm:qwen")
    assert all(isinstance(message["content"], str) for message in service.requests[2].body["messages"])


def test_a_gateway_that_refuses_the_marks_gets_plain_strings(run_on, service):
    refusal = error(400, "messages.1.content.0.cache_control: Extra inputs are not permitted")
    run_on("vllm:claude-x", lambda request: refusal if "cache_control" in json.dumps(request.body) else None)
    assert len(service.rejected) == 1 and isinstance(service.requests[0].body["messages"][1]["content"], str)


@pytest.mark.parametrize(
    ("cache", "options"), [(Cache.ANTHROPIC, {}), (Cache.OPENAI, {"prompt_cache_options": {"mode": "explicit"}})]
)
def test_a_single_question_pays_for_no_write(cache, options):
    body, messages = {}, [{"role": "user", "content": "Sum it up."}]
    Breakpoints(Request("", "Sum it up."), cache, OptionalParts(frozenset())).mark_the_end(body, messages)
    assert (body, messages[0]["content"]) == (options, "Sum it up.")


def test_the_summary_says_how_much_was_read_from_the_cache(user):
    usage = {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 750}}
    replies = {"planner": plan(step("1", "a.py")), "executor": block("a.py", ""), "reviewer": APPROVE}
    user.script(**{role: Reply(text, usage=usage) for role, text in replies.items()})
    assert "3,000 tokens in (2,250 cached, 75%)" in user.types("build a thing", "--new").out
