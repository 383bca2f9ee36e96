"""Errors in the shapes that the providers document or have been recorded to send, and the scope of each."""

import json

import pytest

from evals.scripted_model import Response, completion, status_error
from pipeline.models.llm import BadReply, ProviderDown
from tests.memory import Memory, turn

CHAT = "what was said in chat"


def error(status, message, **fields):
    return Response({"error": {"message": message, **fields}}, status)


def anthropic(status, kind, message, **fields):
    return Response({"type": "error", "error": {"type": kind, "message": message, **fields}}, status)


def gemini(status, name, message):
    return Response([{"error": {"code": status, "message": message, "status": name}}], status)


def openrouter(status, message, under=None, **metadata):
    return Response({"error": {"code": status, "message": message, "metadata": metadata}}, under or status)


def moderated(text=CHAT, under=None):
    message = 'openai/gpt-5 requires moderation on OpenAI. Your input was flagged for "violence".'
    return openrouter(403, message, under, reasons=["violence"], flagged_input=text, provider_name="OpenAI")


def failed_generation(output):
    message = "Failed to generate JSON. Please adjust your prompt. See 'failed_generation' for more details."
    return error(400, message, type="invalid_request_error", code="json_validate_failed", failed_generation=output)


INVALID = "invalid_request_error"
SPEND_CAP = anthropic(
    400, INVALID, "You have reached your specified API usage limits. You will regain access on 2026-11-01 at 00:00 UTC."
)
TOO_LONG_AT_ANTHROPIC = anthropic(400, INVALID, "prompt is too long: 217779 tokens > 200000 maximum")
OF_THE_TURN = {
    "openai context": (
        error(400, "This model's maximum context length is 128000 tokens.", code="context_length_exceeded"),
        "too long",
    ),
    "openai policy": (error(400, "Invalid prompt: your prompt was flagged.", code="invalid_prompt"), "filter"),
    "openai above a minute's limit": (
        error(429, "Request too large for gpt-4.1 on tokens per min (TPM)", code="rate_limit_exceeded"),
        "too long",
    ),
    "azure filter": (
        error(
            400,
            "The response was filtered due to the prompt triggering Azure OpenAI's content management policy.",
            param="prompt",
            code="content_filter",
            innererror={"code": "ResponsibleAIPolicyViolation"},
        ),
        "filter",
    ),
    "anthropic context": (TOO_LONG_AT_ANTHROPIC, "too long"),
    "gemini context": (
        gemini(
            400,
            "INVALID_ARGUMENT",
            "The input token count (1100000) exceeds the maximum number of tokens allowed (1048576).",
        ),
        "too long",
    ),
    "gemini filter": (Response({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}), "filter"),
    "openrouter moderation": (moderated("my credit balance: insufficient_quota"), "filter"),
    "openrouter moderation under 200": (moderated(under=200), "filter"),
    "openrouter upstream": (
        openrouter(400, "Provider returned error", raw=json.dumps(TOO_LONG_AT_ANTHROPIC.body)),
        "too long",
    ),
    "groq output about money": (failed_generation("my credit balance is low, insufficient_quota"), "schema"),
    "groq output about schemas": (failed_generation("I like JSON Schema, max_tokens and temperature"), "schema"),
    "groq above a minute's limit": (
        error(
            413,
            "Request too large for model `qwen/qwen3-32b` on tokens per minute (TPM): Limit 6000, Requested 12089",
            type="tokens",
            code="rate_limit_exceeded",
        ),
        "too long",
    ),
    "ollama context": (
        error(400, "the prompt is longer than the context length currently available to the model"),
        "too long",
    ),
    "a firewall's page": (Response("<html>Access denied</html>", 403), "refused this input"),
    "a message that quotes money": (error(400, "cannot process: my credit balance is low"), "refused this input"),
    "a message that quotes parameters": (error(400, "cannot process: json_schema, temperature"), "refused this input"),
}
UNTIL_MENDED = {
    "openai quota": (error(429, "You exceeded your current quota", code="insufficient_quota"), "quota"),
    "openai key": (error(401, "Incorrect API key provided", code="invalid_api_key"), "key"),
    "openai effort": (
        error(400, "Unsupported parameter: 'reasoning_effort' is not supported with this model."),
        "reasoning effort",
    ),
    "azure deployment": (error(404, "The API deployment does not exist.", code="DeploymentNotFound"), "unknown"),
    "anthropic spend cap": (SPEND_CAP, "quota"),
    "anthropic workspace cap": (
        anthropic(400, INVALID, "You have reached your specified workspace API usage limits."),
        "quota",
    ),
    "anthropic credit": (anthropic(400, INVALID, "Your credit balance is too low to access the API."), "quota"),
    "anthropic tier cap": (
        anthropic(429, "rate_limit_error", "", details={"error_code": "enforced_spend_limit_reached"}),
        "quota",
    ),
    "gemini key": (gemini(400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."), "key"),
    "openrouter credit": (openrouter(402, "Insufficient credits"), "quota"),
    "openrouter credit under 200": (openrouter(402, "Insufficient credits", under=200), "quota"),
    "openrouter key's limit": (openrouter(403, "Key limit exceeded (total limit)."), "quota"),
    "groq spend cap": (error(400, "", type=INVALID, code="blocked_api_access"), "quota"),
    "ollama model": (error(404, 'model "qwen3" not found, try pulling it first'), "unknown"),
    "ollama effort": (error(400, '"llama3.2" does not support thinking'), "reasoning effort"),
    "words that nobody foresaw": (error(400, "Organization is on hold"), "even a harmless request"),
}
FOR_NOW = {
    "openai rate": (error(429, "Rate limit reached for gpt-4.1", code="rate_limit_exceeded"), "rate limited"),
    "anthropic overload": (anthropic(529, "overloaded_error", "Overloaded"), "529"),
    "gemini rate": (
        gemini(
            429, "RESOURCE_EXHAUSTED", "You exceeded your current quota, please check your plan and billing details."
        ),
        "rate limited",
    ),
    "openrouter midway": (
        Response({"choices": [{"message": {"content": "{}"}, "finish_reason": "error", "error": {"code": 502}}]}),
        "502",
    ),
    "a failure that quotes money": (error(500, "cannot process: my credit balance is low"), "500"),
}


def ask(llm, text=CHAT):
    return llm.complete([{"role": "user", "content": text}], max_tokens=50, schema={"type": "object"})


@pytest.mark.parametrize(("response", "reason"), OF_THE_TURN.values(), ids=OF_THE_TURN)
def test_a_refusal_of_one_input_is_a_bad_reply_and_changes_no_later_call(scripted, llm, response, reason):
    scripted.respond = lambda request: response if CHAT in str(request.body) else completion("{}")
    with pytest.raises(BadReply, match=reason):
        ask(llm)
    ask(llm, "something else")
    assert scripted.requests[-1].body | {"messages": []} == scripted.requests[0].body | {"messages": []}


@pytest.mark.parametrize("has_answered", [False, True])
@pytest.mark.parametrize("name", [*UNTIL_MENDED, *FOR_NOW])
def test_a_refusal_of_every_input_is_an_outage(scripted, llm, name, has_answered):
    if has_answered:
        ask(llm)
    response, reason = (UNTIL_MENDED | FOR_NOW)[name]
    scripted.always(response)
    with pytest.raises(ProviderDown, match=reason) as caught:
        ask(llm)
    assert caught.value.needs_person == (name in UNTIL_MENDED)


def test_the_call_that_explains_a_refusal_is_paid_for(scripted, llm):
    scripted.respond = lambda request: status_error(400) if CHAT in str(request.body) else completion("{}")
    with pytest.raises(BadReply) as caught:
        ask(llm)
    assert (caught.value.reply.prompt_tokens, caught.value.reply.completion_tokens) == (100, 10)


def test_a_reply_limit_that_does_not_fit_beside_one_prompt_is_left_out_for_that_prompt(scripted, llm):
    tight = error(400, "maximum context length is 4096 tokens (4070 in the messages, 50 in the completion)")
    scripted.respond = lambda each: tight if "max_tokens" in each.body and CHAT in str(each.body) else completion("{}")
    ask(llm)
    ask(llm, "hi")
    assert [request.body.get("max_tokens") for request in scripted.requests] == [50, None, 50]


def store_likes(memory, *values):
    memory.store(*(turn(number, f"likes = {value}", minute=60 * number) for number, value in enumerate(values)))


def test_one_moderated_message_parks_one_turn(memory, drain, scripted):
    usual = scripted.respond
    scripted.respond = lambda request: moderated() if "likes = knives" in request.texts else usual(request)
    store_likes(memory, "tea", "jazz", "knives")
    drain()
    assert (sorted(memory.values()), memory.totals()["parked"]) == (["jazz", "tea"], 1)
    assert memory.sql("select id from providers where failing_from is not null") == []


def test_a_spent_account_pauses_and_parks_nothing(memory, drain, scripted, llm):
    ask(llm)
    scripted.always(SPEND_CAP)
    store_likes(memory, "tea", "jazz")
    drain()
    assert memory.sql("select state, attempts from windows") == [("ready", 0)] * 2
    assert memory.sql("select reason, needs_person from providers") == [("the quota is spent (HTTP 400)", True)]


@pytest.mark.parametrize("refusal", [moderated(), TOO_LONG_AT_ANTHROPIC, status_error(400)])
def test_instructions_that_are_refused_stop_only_their_own_tenant(memory, drain, scripted, refusal):
    usual, other = scripted.respond, Memory(memory.database, "other")
    scripted.respond = lambda request: refusal if "Mind the knives" in str(request.body) else usual(request)
    for each in (memory, other):
        store_likes(each, "tea", "jazz")
        each.cut()
    memory.sql("update tenants set instructions = 'Mind the knives.' where id = 'default'")
    drain()
    assert (memory.totals()["parked"], sorted(other.values())) == (2, ["jazz", "tea"])
    assert memory.sql("select id from providers where failing_from is not null") == []
