import pytest

from evals.scripted_model import Response, default_script, status_error
from pipeline.models.hosted_embedder import BudgetSpent, HostedEmbedder, embed_for
from pipeline.models.llm import Endpoint
from pipeline.models.store import ModelUnavailable
from pipeline.read.search.searcher import Query
from pipeline.reconcile.near_duplicates import nominate_near_duplicates
from pipeline.reconcile.pairing import Pairing
from storage import tenants
from tests.memory import Memory, claim, turn
from workers.indexer import Indexer

GEMINI = Response([{"error": {"code": 400, "message": "at most 100 requests can be in one batch"}}], 400)
TEXT_EMBEDDINGS_INFERENCE = Response({"message": "batch size 64 > maximum allowed batch size 32", "code": 413}, 413)


@pytest.fixture
def hosted(scripted):
    return HostedEmbedder(Endpoint(scripted.url, "scripted", None, 30))


def refusing(is_refused, refusal):
    return lambda request: refusal if is_refused(request.body["input"]) else default_script(request)


def set_budget(memory, tokens):
    with memory.database.connection() as connection:
        tenants.set_daily_tokens(connection, memory.tenant, tokens)


def tokens_today(memory):
    with memory.database.connection() as connection:
        return tenants.budget(connection, memory.tenant).tokens_today


def embedded(scripted):
    return [text for request in scripted.requests for text in request.body.get("input", ())]


@pytest.mark.parametrize(("limit", "refusal"), [(100, GEMINI), (32, TEXT_EMBEDDINGS_INFERENCE)])
def test_requests_shrink_to_the_servers_limit_and_stay_there(scripted, hosted, limit, refusal):
    texts = [f"word{number}" for number in range(512)]
    expected = hosted.embed(texts)
    scripted.respond = refusing(lambda sent: len(sent) > limit, refusal)
    assert (hosted.embed(texts) == expected).all()
    scripted.requests.clear()
    hosted.embed(texts)
    assert all(limit / 2 < len(request.body["input"]) <= limit for request in scripted.requests)


def test_one_refused_text_holds_up_no_other_and_shrinks_no_later_request(scripted, hosted):
    scripted.respond = refusing(
        lambda sent: any("knives" in each or len(each) > 500 for each in sent), status_error(400)
    )
    vectors = hosted.embed(["tea", "knives", "long " * 400, "jazz"])
    assert [bool(vector.any()) for vector in vectors] == [True, False, True, True]
    hosted.embed(["tea"] * 300)
    assert len(scripted.requests[-1].body["input"]) == 300


def test_a_server_that_refuses_everything_gives_no_empty_vectors(scripted, hosted):
    scripted.always(status_error(400, "You have reached your specified API usage limits."))
    with pytest.raises(ModelUnavailable, match="quota is spent"):
        hosted.embed(["tea", "jazz"])


def test_tokens_are_counted_as_the_server_says_or_else_estimated(memory, scripted, hosted):
    memory.store(turn(1))
    embed_for(memory.database, hosted, "default", ["x" * 400])
    assert tokens_today(memory) == 100
    scripted.respond = lambda request: Response(default_script(request).body | {"usage": {"prompt_tokens": 7}})
    embed_for(memory.database, hosted, "default", ["x" * 400])
    assert tokens_today(memory) == 107


def test_a_spent_budget_sends_nothing_and_loses_nothing(memory, scripted, hosted):
    other, indexer = Memory(memory.database, "other"), Indexer(memory.database, memory.database, hosted)
    memory.embedder = hosted
    memory.store(turn(1, "the ferry is late"))
    memory.remember(claim("2025-01-01", "green tea", "likes"), claim("2025-01-02", "tea, green", "likes"))
    memory.cut()
    set_budget(memory, 0)
    indexer.work_for(30, ["default"])
    assert len(memory.searcher().search(Query(tenant="default", text="ferry"))) == 1
    assert "budget is spent" in memory.warnings[0]
    with pytest.raises(BudgetSpent):
        memory.index()
    with pytest.raises(BudgetSpent):
        nominate_near_duplicates(memory.database, hosted, "default", "", ["ana"])
    assert scripted.requests == []

    other.store(turn(1, "the bus is early"))
    other.cut()
    indexer.work_for(30, ["default", "other"])
    assert embedded(scripted) == ["ready", "ana: the bus is early"]
    set_budget(memory, None)
    indexer.work_for(30, ["default"])
    assert memory.sql("select id from unembedded") == []
    assert tokens_today(memory) > tokens_today(other) > 0


def test_pairing_waits_for_the_budget_rather_than_go_without_vectors(memory, drain, scripted, hosted):
    memory.store(
        *(turn(number, f"uses = {tool}") for number, tool in enumerate(["Vim", "Kate", "Nano", "Helix", "Zed"]))
    )
    memory.store(turn(9, "ended: editor", minute=600))
    drain()
    pairing = Pairing(memory.database, hosted)
    set_budget(memory, 0)
    while pairing.pair_next("default"):
        pass
    assert embedded(scripted) == []
    before = tokens_today(memory)
    set_budget(memory, None)
    assert pairing.pair_next("default")
    assert tokens_today(memory) > before
