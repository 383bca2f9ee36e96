import json

import pytest

from evals.scripted_model import Request, Response, claims, default_script, proposal, status_error
from factfold.cli.diagnosis import diagnose
from factfold.cli.model_trial import KNOWN_FACTS
from storage import providers
from tests.memory import Memory, turn


def attentive(request):
    if not request.turns:
        return default_script(request)
    stated = {text: value for value, text in KNOWN_FACTS.items()}
    return claims(
        *(
            proposal(number, "lives_in" if "live" in text else "employer", stated[text], text)
            for number, text in request.turns.items()
            if text in stated
        )
    )


def cutting(characters, reports_it):
    """A server that keeps the end of a prompt."""

    def respond(request):
        whole = "\n\n".join(message["content"] for message in request.body["messages"])
        answer = attentive(Request({"messages": [{"content": whole[-characters:]}]}, {})).body
        return Response(answer | {"usage": {"prompt_tokens": len(whole[-characters:]) // 4} if reports_it else None})

    return respond


@pytest.fixture
def doctor(monkeypatch, tmp_path, database_url, memory, scripted):
    def run(**settings):
        own = {"home": tmp_path, "database_url": database_url, "llm_base_url": scripted.url}
        for name, value in (own | settings).items():
            monkeypatch.setenv(f"FACTFOLD_{name.upper()}", str(value))
        return {each.check: each for each in diagnose("default")}

    return run


@pytest.mark.parametrize(("pack_tokens", "least"), [(3000, 24_000), (0, 8000)])
def test_a_model_that_finds_the_known_facts_in_a_full_pack_is_well(doctor, scripted, pack_tokens, least):
    scripted.respond = attentive
    assert doctor(pack_tokens=pack_tokens)["model"].advice is None
    assert len(scripted.requests[-1].body["messages"][-1]["content"]) > least


@pytest.mark.parametrize(
    ("respond", "found"),
    [
        (lambda _: claims(), "missed 2 of the 2"),
        (cutting(16_384, reports_it=True), "cut the prompt to 4,096 tokens"),
        (cutting(16_384, reports_it=False), "missed 1 of the 2"),
    ],
)
def test_a_server_that_answers_with_nothing_or_cuts_prompts_is_found_out(doctor, scripted, respond, found):
    scripted.respond = respond
    check = doctor()["model"]
    assert found in check.found and "FACTFOLD_PACK_TOKENS" in check.advice


def test_a_tenants_own_instructions_are_named_as_the_cause(doctor, memory, scripted):
    memory.store(turn(1))
    memory.sql("update tenants set instructions = 'Mind the knives.'")
    refusal = status_error(400, code="content_filter")
    scripted.respond = lambda request: refusal if "knives" in json.dumps(request.body) else attentive(request)
    checks = doctor()
    assert checks["model"].advice is None
    assert "content filter" in checks["instructions"].found and "--instructions" in checks["instructions"].advice


@pytest.mark.parametrize(("status", "found"), [(400, "32 texts"), (500, "HTTP 500")])
def test_a_hosted_embedder_is_tried_with_a_full_batch(doctor, scripted, status, found):
    scripted.respond = lambda each: status_error(status) if len(each.body.get("input", ())) > 32 else attentive(each)
    check = doctor(embedder="openai:scripted")["embedder"]
    assert found in check.found and (check.advice is None) == (status == 400)


def test_only_windows_that_were_read_count_as_empty_replies(memory, drain, monkeypatch):
    def after(*turns):
        memory.store(*turns)
        drain()
        with memory.database.connection() as connection:
            assert not providers.gives_no_claims(connection, "other")
            return providers.gives_no_claims(connection, "default")

    monkeypatch.setattr(providers, "EMPTY_WINDOWS_IN_A_ROW", 2)
    Memory(memory.database, "other").store(turn(1))
    assert not after(turn(1, minute=60), turn(2, "thanks!", minute=120), turn(3, minute=180, role="assistant"))
    assert after(turn(4, minute=240))
    assert not after(turn(5, "likes = tea", minute=300))


@pytest.mark.slow
def test_import_and_doctor_report_a_hundred_empty_replies(factfold, scripted):
    scripted.always(claims())
    said = {"author": "ana", "ts": "2025-01-01T00:00:00Z", "text": "I live in Porto"}
    path = factfold.file(*({"id": "1", "channel": f"C{number}", **said} for number in range(100)))
    assert "gave no claim" in factfold.run("import", path).stderr
    assert {"model", "replies"} <= {row["check"] for row in factfold.rows("doctor", status=1) if not row["ok"]}
