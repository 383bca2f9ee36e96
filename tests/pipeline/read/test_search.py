import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from safetensors.numpy import save_file

from evals.scripted_model import status_error
from pipeline.models.embedders import StaticEmbedder
from pipeline.models.hosted_embedder import HostedEmbedder
from pipeline.models.llm import Endpoint
from pipeline.models.store import ModelStore, ModelUnavailable
from pipeline.privacy.merging import merge
from pipeline.read.search.indexing import embed_some, switch_model
from pipeline.read.search.periods import time_named
from pipeline.read.search.ranking import nearest
from pipeline.read.search.searcher import Query
from storage import indexing
from storage.passages import COUNTED_UP_TO
from storage.reading import UnknownName
from tests.claims import day
from tests.memory import Memory, claim, lately, turn
from tests.pipeline.chats import conversation


def static(folder, meanings):
    """A Model2Vec folder, in which words with one number mean the same."""
    folder.mkdir()
    vocabulary = {word: number for number, word in enumerate(["[UNK]", *meanings])}
    model = {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"}
    (folder / "tokenizer.json").write_text(
        json.dumps({"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": model})
    )
    save_file(
        {"embeddings": np.eye(4, dtype=np.float32), "mapping": np.array([0, *meanings.values()])},
        folder / "model.safetensors",
    )
    return StaticEmbedder(str(folder), ModelStore(folder))


def test_a_superseded_fact_and_its_turn_are_found_only_as_history(memory, drain):
    memory.store(turn(1, "lives_in = Porto"), turn(2, "lives_in = Lisbon", minute=5000))
    drain()
    (row,) = memory.search("lives Porto")
    assert (row["kind"], row["text"], row["sources"]) == (
        "fact",
        "ana, lives in: Lisbon",
        [{"channel": "general", "id": "2"}],
    )
    assert "ana, lives in: Porto (past)" in memory.found("Porto", history=True)


def test_raw_turns_are_found_before_anything_is_extracted(memory):
    memory.store(*conversation())
    assert memory.search("who restarted it?")[0]["sources"] == [{"channel": "general", "id": "2"}]


@pytest.mark.parametrize(
    ("said", "asked"),
    [("我住在成都", "成都"), ("moved to Zürich", "zurich"), ("it's o'clock \\ ' & | !", "clock ' \\ & (")],
)
def test_any_script_and_any_punctuation(memory, said, asked):
    memory.store(turn(1, said), turn(900, "unrelated"))
    assert memory.found(asked) == [f"ana: {said}"]


def test_tenant_audience_and_subject_come_before_ranking(memory):
    Memory(memory.database, "other").store(turn(1, "figs elsewhere"))
    memory.remember(*(claim(lately(), "figs", "likes", subject=f"U{number}") for number in range(300)))
    memory.remember(
        claim("2025-01-01", "dried figs and dates", "likes"),
        claim(lately(), "figs", "allergy", channel="D1", visibility="dm"),
    )
    memory.store(turn(2, "figs in private", channel="D1"))
    assert memory.found("figs", subject="ana") == ["ana, likes: dried figs and dates"]
    assert len(memory.found("figs", subject="ana", channel="D1")) == 3
    assert len(memory.found("figs", subject="ana", channel="D1", granted=[])) == 1


def test_the_person_and_the_date_named_come_first(memory):
    days = {"ana": "2025-03-02", "ben": "2025-06-10", "cy": "2025-09-20"}
    memory.store(
        *(
            turn(n, "we went camping", author=a, author_name=a.title(), ts=f"{d}T10:00:00Z")
            for n, (a, d) in enumerate(days.items())
        )
    )
    assert memory.search("When did Ben go camping?")[0]["author"] == "ben"
    assert memory.search("Who went camping in March 2025?")[0]["author"] == "ana"


@pytest.mark.parametrize(
    ("question", "first", "days", "rest"),
    [
        ("who came on 3 May 2023?", "2023-05-03", 1, "who came?"),
        ("who came on 03.05.2023?", "2023-05-03", 1, "who came?"),
        ("sales in November", "2024-11-01", 30, "sales"),
        ("yesterday's outage", "2025-06-03", 1, "outage"),
        ("what broke last week?", "2025-05-26", 7, "what broke?"),
        ("what broke in the last 3 days?", "2025-06-01", 4, "what broke?"),
        ("what broke over the last week?", "2025-05-28", 8, "what broke?"),
        ("lunch two days ago", "2025-06-02", 1, "lunch"),
        ("lunch last Monday", "2025-06-02", 1, "lunch"),
        ("plans for next week", "2025-06-09", 7, "plans"),
        ("costs last month", "2025-05-01", 31, "costs"),
        ("news since last week", "2025-05-26", 9, "news"),
    ],
)
def test_times_in_a_question_are_read_on_the_askers_calendar(question, first, days, rest):
    zone = ZoneInfo("Asia/Tokyo")
    (start, end), _, left = time_named(question, datetime(2025, 6, 4, 1, tzinfo=zone))
    assert (start, (end - start).days, left) == (datetime.fromisoformat(first).replace(tzinfo=zone), days, rest)


@pytest.mark.parametrize("question", ["may I ask", "on 31 February", "a week off", "99.99.2024", "the weekly report"])
def test_words_that_name_no_time(question):
    assert time_named(question, datetime(2025, 6, 1, tzinfo=UTC)) is None


def test_letters_that_only_match_in_any_case_do_not_break_a_time():
    assert time_named("f\u0131ve days ago", datetime(2025, 6, 1, tzinfo=UTC))


def test_last_week_is_a_time_and_not_a_word(memory):
    now = memory.now()
    memory.store(turn(1, "what a week"), turn(2, "the ferry broke down", ts=(now - timedelta(days=7)).isoformat()))
    assert memory.found("what happened last week?") == ["ana: the ferry broke down"]
    assert memory.found("what happened yesterday?") == []


def test_the_next_of_something_is_the_latest_word_on_it(memory):
    memory.store(turn(1, "the next meetup is in March"), turn(90_000, "Meetup: Thursday, at the old library"))
    assert "Thursday" in memory.found("when is the next meetup?")[0]


ALIKE = ["OPS-1207", "OPS-12070", "OPS-1027", "DEV-1207", "C#", "C++", "C", "F#", "#4521", "4521", ".NET", "net"]
SCRIPTS = {
    "고양이": "고양이가 아파요",
    "부산": "다음 주에 부산으로 가요",
    "집": "집에 있어요",
    "แมว": "ฉันเลี้ยงแมวสองตัว",
    "กุ้ง": "เขาแพ้กุ้งมาก",
}


@pytest.mark.parametrize("by_meaning", [False, pytest.param(True, marks=pytest.mark.model)])
def test_exact_ids_and_words_without_spaces_come_first(memory, request, by_meaning):
    memory.embedder = request.getfixturevalue("embedder") if by_meaning else None
    said = {name: f"We looked at {name}, again." for name in ALIKE} | SCRIPTS
    memory.store(*(turn(number, text) for number, text in enumerate(said.values())))
    for asked in said.keys() - {"C", "4521", "net"}:
        assert memory.found(asked)[0] == f"ana: {said[asked]}"


def test_filters_by_channel_and_time_keep_the_audience(memory):
    memory.store(turn(1, "figs"), turn(2, "figs", channel="C2", channel_name="food", minute=5000))
    memory.store(turn(3, "figs", channel="D1", visibility="dm"))

    def ids(**options):
        return sorted(row["id"] for row in memory.search("figs", **options))

    assert ids(said_in="#food") == ids(said_in="C2", channel="D1") == ["2"]
    assert ids(said_in="D1", channel="D1") == ["3"]
    assert (ids(since=day("2025-01-02")), ids(until=day("2025-01-02"))) == (["2"], ["1"])
    for hidden in ("D1", "nowhere"):
        with pytest.raises(UnknownName, match=hidden):
            ids(said_in=hidden)


def test_a_hit_leads_to_its_thread(memory):
    root, reply = "1735725600.000100", "1735812000.000200"
    memory.store(turn(1, "why is the ferry late?", id=root), turn(2000, "fog", id=reply, thread=root), turn(2))
    (hit,) = [row for row in memory.search("ferry") if row["id"] == reply]
    assert (hit["thread"], hit["role"]) == (root, "user")
    assert hit["link"] == f"https://slack.com/archives/general/p1735812000000200?thread_ts={root}&cid=general"
    assert [row["id"] for row in memory.read("turns", thread=root)] == [root, reply]


def test_an_unknown_name_is_refused_and_a_newcomers_id_is_not(memory):
    memory.store(turn(1, "figs", author="U7", author_name="Recluse", channel="D1", visibility="dm"))
    assert memory.found("figs", subject="U0NEW") == memory.found("figs", subject="U7") == []
    for name in ("Recluse", "no body", "@nobody"):
        with pytest.raises(UnknownName, match=name):
            memory.found("figs", subject=name)


@pytest.mark.model
def test_nothing_is_found_on_what_was_never_mentioned(memory, embedder):
    memory.embedder = embedder
    memory.store(*conversation(), turn(900, "Who knows Python? I know Fortran well."))
    assert memory.found("who knows COBOL?") == memory.found("any tips for sourdough?") == []


def test_of_two_equal_facts_the_fresher_comes_first(memory):
    for fresh, old in (("ana", "ben"), ("ben", "ana")):
        each = Memory(memory.database, fresh)
        each.remember(
            claim(lately(), "chess", "likes", subject=fresh), claim("2015-01-01", "chess", "likes", subject=old)
        )
        assert [row["subject"] for row in each.search("chess")] == [fresh, old]


def test_facts_are_found_under_a_merged_person(memory):
    memory.remember(claim(lately(), "Leeds", subject="8035"))
    memory.store(turn(1))
    merge(memory.database, "default", "ana", "8035")
    assert memory.found("Leeds", subject="ana") == memory.found("Leeds", subject="8035") == ["ana, lives in: Leeds"]


def test_another_embedder_of_equal_size_never_meets_the_old_vectors(memory, tmp_path):
    memory.store(turn(1, "cat"), turn(900, "boat"))
    memory.embedder = static(tmp_path / "one", {"cat": 1, "kitten": 1, "boat": 2})
    assert memory.found("kitten") == ["ana: cat"]
    memory.embedder = static(tmp_path / "two", {"cat": 2, "kitten": 2, "boat": 1})
    assert memory.searcher().search(Query(tenant="default", text="kitten")) == []
    with pytest.raises(ModelUnavailable, match="run `factfold index`"):
        memory.index()
    assert memory.sql("select count(*) from vectors") == [(2,)]
    switch_model(memory.database, memory.embedder, "default")
    assert embed_some(memory.database, memory.embedder, "default", limit=1) == 1
    assert memory.sql("select count(*) from vectors") == [(1,)]
    assert memory.found("kitten") == ["ana: cat"]


def test_a_hosted_embedder_that_fails_leaves_search_by_words(memory, scripted):
    memory.embedder = HostedEmbedder(Endpoint(scripted.url, "scripted", None, 30))
    memory.store(turn(1, "the ferry is late"))
    memory.index()
    assert memory.sql("select vector_dims(embedding) from vectors") == [(384,)]
    scripted.always(status_error(500, "the ferry"))
    assert len(memory.found("ferry")) == 1
    [warning] = memory.warnings
    assert warning == "The embedder openai:scripted failed: the server failed (HTTP 500). Searching by words alone."


def test_a_large_tenant_gets_a_graph_that_keeps_the_filters(memory, scripted, monkeypatch):
    monkeypatch.setattr(indexing, "GRAPH_FROM_VECTORS", 50)
    memory.embedder = HostedEmbedder(Endpoint(scripted.url, "scripted", None, 30))
    memory.store(
        *(turn(n, f"harbour {n}", channel="D1", visibility="dm") for n in range(400)), turn(1, "a harbour far away")
    )
    memory.index()
    with memory.searcher().opened(Query(tenant="default", text="harbour")) as (scope, _, vector, *_):
        assert indexing.has_hnsw_index(scope.reader.connection, "default")
        assert list(nearest(scope, COUNTED_UP_TO, vector)) == list(scope.nearest(vector, 10, exactly=True)) != []
        walks = "select pg_stat_get_xact_numscans(oid) as count from pg_class where relname ~ '^vectors_[0-9a-f]+$'"
        assert scope.reader.connection.execute(walks).fetchone()["count"] == 1


@pytest.mark.model
@pytest.mark.parametrize("rerank", [False, True])
def test_the_default_model_finds_by_meaning(memory, embedder, rerank):
    memory.embedder = embedder
    memory.store(*conversation(), turn(900, "We adopted a beagle puppy from the shelter"))
    assert "beagle" in memory.found("who has a dog?", rerank=rerank)[0]


@pytest.mark.model
def test_the_reranker_tells_an_answer_from_the_same_words(memory):
    texts = ["About 3.7 million people live in Berlin.", "Many people like the museums of Berlin."]
    answer, other = memory.searcher().reranker.relevance("How many people live in Berlin?", texts)
    assert answer > 0.9 > other


@pytest.mark.parametrize(("texts", "sizes"), [(["語" * 2000] * 60, [50, 10]), (["a"] * 2050, [2048, 2])])
def test_a_request_for_embeddings_keeps_to_the_providers_limits(scripted, texts, sizes):
    assert len(HostedEmbedder(Endpoint(scripted.url, "scripted", None, 30)).embed(texts)) == len(texts)
    assert [len(request.body["input"]) for request in scripted.requests] == sizes
