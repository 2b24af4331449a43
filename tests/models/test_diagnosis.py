"""Errors as providers word them, and the kind of fault that each is."""

import pytest

from cli_engineer.models.errors import Cause, classify


def fault_of(status, error):
    return classify(status, {"error": {"message": error} if isinstance(error, str) else error})


@pytest.mark.parametrize(
    ("status", "error", "window"),
    [
        (400, {"code": "context_length_exceeded"}, None),
        (400, "Your input exceeds the context window of this model", None),
        (400, "prompt is too long: 250000 tokens > 200000 maximum", 200_000),
        (400, "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000", None),
        (400, "The input token count (9) exceeds the maximum number of tokens allowed (8192).", 8192),
        (400, "This model's maximum context length is 4096 tokens.", 4096),
        (400, {"type": "exceed_context_size_error", "n_ctx": 8192}, 8192),
        (400, "This model's maximum prompt length is 131072 but the request contains 537812 tokens", 131_072),
        (400, "Please reduce the length of the messages or completion", None),
        (400, "tokens to keep from the initial prompt is greater than the context length", None),
        (400, "Input is too long for requested model.", None),
        (400, "The input (9000 tokens) is longer than the model's context length (8192 tokens).", 8192),
        (400, "Your request exceeded model token limit: 6000 (requested: 7000)", 6000),
        (None, "invalid params, context window exceeds limit", None),
        (400, "Prompt contains 40000 tokens, too large for model with 32768 maximum context length", 32_768),
        (400, "prompt token count of 9000 exceeds the limit of 8192", 8192),
        (413, "Request too large for model on tokens per minute (TPM): Limit 8000, Requested 12000", 8000),
        (429, "Request too large for gpt-6 on tokens per min (TPM): Limit 30000, Requested 45000.", 30_000),
    ],
)
def test_an_overflow_is_recognised_in_any_providers_words(status, error, window):
    fault = fault_of(status, error)
    assert (fault.cause, fault.tokens) == (Cause.OVERFLOW, window)


@pytest.mark.parametrize(
    ("status", "error", "cause"),
    [
        (429, "Too many tokens, please wait before trying again.", Cause.RATE_LIMIT),
        (429, "Token limit exceeded for this minute", Cause.RATE_LIMIT),
        (None, {"type": "rate_limit_error"}, Cause.RATE_LIMIT),
        (429, "Rate limit exceeded: free-models-per-day", Cause.DAILY_QUOTA),
        (429, "Rate limit reached on tokens per day (TPD). Please try again in 7m12s.", Cause.DAILY_QUOTA),
        (403, "Your team has either used all available credits or reached its spending limit.", Cause.NO_CREDIT),
        (402, "You requested up to 32000 tokens, but can only afford 12.", Cause.NO_CREDIT),
        (400, "Invalid 'input[3].call_id': string too long. Expected a string with maximum length 64.", Cause.REJECTED),
        (400, "messages.0.content.1: image exceeds 5 MB maximum", Cause.REJECTED),
        (500, "context deadline exceeded", Cause.TRANSIENT),
        (400, {"code": "tool_use_failed", "message": "Failed to call a function."}, Cause.TRANSIENT),
        (None, {"code": "bio_policy", "message": "No."}, Cause.DECLINED),
        (400, {"code": "content_filter", "message": "The response was filtered."}, Cause.DECLINED),
        (403, {"code": "model_not_found", "message": "No access."}, Cause.WRONG_MODEL),
        (404, {"type": "not_found_error", "message": "model: claude-x"}, Cause.WRONG_MODEL),
        (404, {"code": "DeploymentNotFound"}, Cause.WRONG_MODEL),
        (400, "x/y is not a valid model ID", Cause.WRONG_MODEL),
        (400, "Invalid model name passed in model=x", Cause.WRONG_MODEL),
        (400, "The provided model identifier is invalid.", Cause.WRONG_MODEL),
        (400, "Incorrect API key provided: xa***bc", Cause.WRONG_KEY),
        (400, "No connected db.", Cause.WRONG_KEY),
        (404, "No endpoints found that support tool use.", Cause.NO_TOOLS),
        (404, "404 page not found", Cause.WRONG_ADDRESS),
    ],
)
def test_other_faults_are_told_apart(status, error, cause):
    assert fault_of(status, error).cause is cause


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, "max_tokens: 64000 > 8192, which is the maximum allowed number of output tokens for claude-x"),
        (400, "max_tokens is too large: 64000. This model supports at most 8192 completion tokens"),
        (400, "`max_tokens` must be less than or equal to `8192`"),
        (400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]"),
        (402, "This request requires fewer max_tokens. You requested up to 64000 tokens, but can only afford 8192."),
    ],
)
def test_an_output_limit_that_is_too_high_gives_the_right_one(status, error):
    fault = fault_of(status, error)
    assert (fault.cause, fault.tokens) == (Cause.OUTPUT_LIMIT, 8192)


@pytest.mark.parametrize(
    ("error", "wait"),
    [
        ({"details": [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "34s"}]}, 34),
        ("Please try again in 1m4.5s.", 64.5),
        ("Please try again in 250ms.", 0.25),
        ("Slow down.", None),
    ],
)
def test_a_wait_is_found_in_the_body(error, wait):
    assert fault_of(429, error).wait == wait


def test_a_gateways_error_is_told_with_the_real_reason():
    assert "bad signature" in str(fault_of(400, {"message": "Provider error", "metadata": {"raw": "bad signature"}}))
