import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from evals.scripted_model import Request, Response, ScriptedModel, completion, cut_json, delayed, status_error
from pipeline.models.hosted_embedder import HostedEmbedder
from pipeline.models.llm import BadReply, Endpoint, Llm, ProviderDown, Reply, _Dialect
from pipeline.models.store import ModelUnavailable

PRIVATE = "my private words"


def ask(llm: Llm, text: str = PRIVATE) -> Reply:
    return llm.complete([{"role": "user", "content": text}], max_tokens=50, schema={"type": "object"})


@pytest.mark.parametrize(
    ("response", "needs_person", "maybe_input"),
    [
        (status_error(401), True, False),
        (status_error(402), True, False),
        (status_error(404, code="model_not_found"), True, False),
        (status_error(429, code="insufficient_quota"), True, False),
        (Response({"error": {"type": "insufficient_quota", "code": "something_new"}}, 429), True, False),
        (status_error(429), False, False),
        (status_error(503), False, False),
        (status_error(500), False, True),
        (Response({"error": {"message": "upstream failed"}}), False, True),
        (Response("<html>Sign in</html>"), False, False),
    ],
)
def test_an_outage_is_sorted_and_not_retried(
    scripted: ScriptedModel, llm: Llm, response: Response, needs_person: bool, maybe_input: bool
) -> None:
    scripted.always(response)
    with pytest.raises(ProviderDown) as caught:
        ask(llm)
    assert (caught.value.needs_person, caught.value.maybe_input) == (needs_person, maybe_input)
    assert len(scripted.requests) == 1


@pytest.mark.parametrize(
    ("header", "seconds"), [(3600, 3600), ("Wed, 21 Oct 2015 07:28:00 GMT", 0), ("soon", None), ("nan", None)]
)
def test_retry_after_is_handed_back(
    scripted: ScriptedModel, llm: Llm, header: float | str, seconds: int | None
) -> None:
    scripted.always(status_error(429, retry_after=header))
    with pytest.raises(ProviderDown) as caught:
        ask(llm)
    assert caught.value.retry_after == seconds


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (cut_json(), "cut"),
        (completion("{}", finish_reason="content_filter"), "filter"),
        (completion(None, refusal="I can't help with that"), "refused"),
        (completion(None), "empty"),
        (completion(" \n"), "empty"),
        (completion("<think>never finished"), "empty"),
        (Response({"choices": []}), "empty"),
        (Response({"choices": None}), "empty"),
        (status_error(400, "lower max_tokens", code="context_length_exceeded"), "too long"),
        (status_error(400, "the request exceeds the available context size"), "too long"),
        (status_error(429, "Request too large for this model"), "too long"),
        (status_error(400, code="content_filter"), "filter"),
    ],
)
def test_bad_replies(scripted: ScriptedModel, llm: Llm, response: Response, reason: str) -> None:
    scripted.always(response)
    with pytest.raises(BadReply, match=reason):
        ask(llm)


@pytest.mark.parametrize("status", [200, 400, 401, 413, 429, 500])
def test_errors_repeat_neither_text_nor_key(scripted: ScriptedModel, llm: Llm, status: int) -> None:
    scripted.always(status_error(status, f"{PRIVATE} sk-secret", code=PRIVATE))
    with pytest.raises((BadReply, ProviderDown)) as caught:
        ask(llm)
    logged = "".join(traceback.format_exception(caught.value)) + repr(llm.endpoint)
    assert PRIVATE not in logged
    assert "sk-secret" not in logged


@pytest.mark.parametrize("drip", [False, True])
def test_a_slow_server_times_out_even_if_it_drips_bytes(scripted: ScriptedModel, llm: Llm, drip: bool) -> None:
    scripted.always(replace(delayed(60, completion("{}")), drip=drip))
    with closing(Llm(replace(llm.endpoint, timeout=0.3))) as impatient, pytest.raises(ProviderDown) as caught:
        ask(impatient)
    assert caught.value.maybe_input


def test_a_stopped_server_is_not_the_fault_of_the_input() -> None:
    with ScriptedModel() as stopped:
        endpoint = Endpoint(stopped.url, "scripted", None, 5)
    with closing(Llm(endpoint)) as llm, pytest.raises(ProviderDown) as caught:
        ask(llm)
    assert not caught.value.maybe_input


def test_the_environment_lends_no_key_header_or_proxy(scripted: ScriptedModel, monkeypatch: pytest.MonkeyPatch) -> None:
    with ScriptedModel() as other:
        for name in ("API_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"OPENAI_{name}", "ambient")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: ambient")
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        monkeypatch.setenv("http_proxy", other.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        with closing(Llm(Endpoint(scripted.url, "scripted", None, 30))) as llm:
            ask(llm)
        HostedEmbedder(llm.endpoint).embed([PRIVATE])
    assert "ambient" not in str(scripted.requests)
    assert (len(scripted.requests), other.requests) == (2, [])


def test_text_follows_no_redirect(scripted: ScriptedModel, llm: Llm) -> None:
    with ScriptedModel() as other:
        scripted.always(Response("", 307, {"Location": other.url}))
        with pytest.raises(ProviderDown, match="redirects"):
            ask(llm)
        with pytest.raises(ModelUnavailable, match="307"):
            HostedEmbedder(llm.endpoint).embed([PRIVATE])
    assert other.requests == []
    assert scripted.requests[0].headers["authorization"] == "Bearer sk-secret"


@pytest.mark.parametrize("base", ["http://a.test/v1", "http://a.test/v1/"])
@pytest.mark.parametrize("query", ["", "?api-version=1"])
def test_a_route_goes_after_the_base_urls_path(base: str, query: str) -> None:
    assert Endpoint(base + query, "any", None, 30).url("embeddings") == f"http://a.test/v1/embeddings{query}"


@pytest.mark.parametrize(
    ("url", "store"), [("https://api.openai.com/v1", False), ("https://api.openai.com.example/v1", None)]
)
def test_only_openai_is_told_not_to_store(url: str, store: bool | None) -> None:
    with closing(Llm(Endpoint(url, "any", None, 30))) as llm:
        assert llm._options(_Dialect(), 50, None).get("store") is store


def test_refused_parameters_are_dropped_and_stay_dropped(scripted: ScriptedModel, llm: Llm) -> None:
    def fussy(request: Request) -> Response:
        for name in ("response_format", "max_tokens", "temperature"):
            if name in request.body:
                return status_error(400, f"Unsupported parameter: '{name}'")
        return completion("{}")

    scripted.respond = fussy
    ask(llm)
    formats = [request.body.get("response_format", {}).get("type") for request in scripted.requests]
    assert formats == ["json_schema", "json_schema", "json_object", None, None, None, None]
    ask(llm)
    assert len(scripted.requests) == 8
    assert scripted.requests[-1].body.keys() == {"model", "messages", "max_completion_tokens"}


def test_threads_get_their_own_replies(scripted: ScriptedModel, llm: Llm) -> None:
    scripted.respond = lambda request: completion(request.body["messages"][0]["content"])
    texts = [str(number) for number in range(24)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda text: ask(llm, text).answer, texts)) == texts
