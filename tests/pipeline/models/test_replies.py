from contextlib import closing

import pytest
from pydantic import BaseModel

from evals.scripted_model import Response, completion, status_error
from pipeline.models.llm import BadReply, Endpoint, Llm, Reply
from pipeline.models.prompting import parse_json
from workers.factories import build_llm
from workers.settings import Settings

ANSWER = '{"claims": ["a </think> {b}"]}'
NONE = '{"claims": []}'


class Answer(BaseModel):
    claims: list[str]


def ask(llm, text="hello"):
    return llm.complete(
        [{"role": "system", "content": "rules " * 500}, {"role": "user", "content": text}], max_tokens=50
    )


def counting(**usage):
    return Response(completion("{}").body | {"usage": usage})


@pytest.mark.parametrize(
    "text",
    [
        ANSWER,
        f"```json\n{ANSWER}\n```",
        f"Here are the {{facts}}:\n```json\n{ANSWER}\n```\nAnything else?",
        f"<think>perhaps {NONE}</think>\n{ANSWER}",
        f"perhaps {NONE}\n</think>\n{ANSWER}",
        f'perhaps {{"claims": [...]}}</think>{ANSWER}',
        f"</think>{ANSWER}",
        f'They pasted {{"port": 80}}. {ANSWER} So: {ANSWER}',
    ],
)
def test_the_answer_is_found_among_prose_and_reasoning(text):
    assert parse_json(Reply(text, 0, 0), Answer).claims == ["a </think> {b}"]


@pytest.mark.parametrize(
    "text",
    [
        f"With none I would say {NONE}, but: {ANSWER}",
        f'With none I would say {NONE}, but: {{"claims": ["a',
        f"perhaps {NONE}</think>",
        "No facts.",
        '{"a":' * 100_000,
    ],
    ids=range(5),
)
def test_an_example_or_a_draft_is_never_taken_for_the_answer(text):
    with pytest.raises(BadReply):
        parse_json(Reply(text, 0, 0), Answer)


@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        ({"prompt_tokens": 700, "completion_tokens": 10, "total_tokens": 1610}, (700, 910)),
        ({"prompt_tokens": 700, "completion_tokens": 10}, (700, 10)),
        ({}, (751, 0)),
    ],
)
def test_thinking_is_counted_and_a_missing_count_is_estimated(scripted, llm, usage, tokens):
    scripted.always(counting(**usage))
    reply = ask(llm)
    assert (reply.prompt_tokens, reply.completion_tokens) == tokens


@pytest.mark.parametrize("limit", ["max_tokens", "max_completion_tokens"])
def test_the_reply_limit_and_reasoning_effort_are_sent_as_they_are_set(scripted, monkeypatch, limit):
    monkeypatch.setenv("FACTFOLD_LLM_MAX_TOKENS", "9000")
    monkeypatch.setenv("FACTFOLD_LLM_REASONING_EFFORT", "low")
    scripted.respond = lambda each: completion("{}") if limit in each.body else status_error(400, "not 'max_tokens'")
    with closing(build_llm(Settings(llm_base_url=scripted.url))) as llm:
        ask(llm)
    assert (scripted.requests[-1].body[limit], scripted.requests[-1].body["reasoning_effort"]) == (9000, "low")


@pytest.mark.parametrize(("query", "key"), [("?api-version=2024-10-21", "secret"), ("", None)])
def test_azures_dated_api_gets_its_own_header(scripted, query, key):
    with closing(Llm(Endpoint(scripted.url + query, "deployment", "secret", 30))) as llm:
        ask(llm)
    assert scripted.requests[0].headers.get("api-key") == key


def server_that_counts(count):
    return lambda request: counting(prompt_tokens=count(sum(len(each["content"]) for each in request.body["messages"])))


@pytest.mark.parametrize(
    ("context", "kept", "characters_a_token"), [(4096, 4096, 4), (4096, 2050, 4), (4096, 2050, 1), (5000, 2502, 4)]
)
def test_a_prompt_that_the_server_cut_is_a_bad_reply(scripted, llm, context, kept, characters_a_token):
    scripted.respond = server_that_counts(
        lambda size: tokens if (tokens := size // characters_a_token) < context else kept
    )
    with pytest.raises(BadReply, match=f"cut the prompt to {kept:,} tokens"):
        ask(llm, "x" * ((context + 10) * characters_a_token - 3000))
    assert ask(llm, "x" * (4095 * characters_a_token - 3000)).prompt_tokens >= 4095


@pytest.mark.parametrize("count", [lambda size: size // 9, lambda _: 2048, lambda _: 100, lambda _: 0])
def test_a_low_or_made_up_count_is_no_cut_and_is_seldom_tested(scripted, llm, count):
    scripted.respond = server_that_counts(count)
    for _ in range(10):
        ask(llm, "x" * 20_000)
    assert len(scripted.requests) <= 12


def test_a_count_that_leaves_the_cache_out_is_no_cut(scripted, llm):
    def respond(request):
        system, user = (each["content"] for each in request.body["messages"])
        return counting(prompt_tokens=(len(user) + (0 if system.startswith("rules") else len(system))) // 4)

    scripted.respond = respond
    assert ask(llm, "x" * 4400).prompt_tokens > 2 * 1100
