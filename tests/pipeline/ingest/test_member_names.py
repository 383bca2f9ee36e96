import pytest

from pipeline.privacy.erasure import erase_person
from pipeline.privacy.merging import merge
from tests.memory import claim, turn

DAY = "2025-02-01"


@pytest.fixture(autouse=True)
def members(memory):
    names = ["Tom Okafor", "Ben", "Alex Kim", "Alex Kim"]
    memory.store(*(turn(number, author=f"U{number}", author_name=name) for number, name in enumerate(names, 1)))
    memory.store(turn(5, author="U5", author_name="Sly", channel="D1", visibility="dm"))
    memory.store(turn(6, author="U6", author_name="Ben", channel="D2", visibility="dm"))


def stored(memory):
    return memory.sql("select subject, speaker from claims order by value")


def test_a_name_stands_for_its_member(memory):
    memory.remember(claim(DAY, "A", subject="Tom Okafor"), claim(DAY, "B", subject="@tom okafor", speaker="Ben"))
    assert stored(memory) == [("U1", "U1"), ("U1", "U2")]
    assert memory.remember(claim(DAY, "A", subject="U1")).new == 0


def test_a_name_from_a_private_channel_counts_only_there(memory):
    memory.remember(claim(DAY, "A", subject="Sly", channel="D1"), claim(DAY, "B", subject="Sly", channel="general"))
    assert stored(memory) == [("U5", "U5"), ("Sly", "Sly")]


def test_taking_an_id_for_a_name_draws_none_of_its_claims(memory):
    memory.store(turn(7, author="U7", author_name="U5"))
    memory.remember(claim(DAY, "A", subject="U5"))
    assert stored(memory) == [("U5", "U5")]


def test_merged_ids_are_one_bearer(memory):
    merge(memory.database, "default", "U3", "U4")
    memory.remember(claim(DAY, "A", subject="Alex Kim"))
    assert stored(memory) == [("U3", "U3")]


def test_the_name_of_someone_who_opted_out_makes_no_second_person(memory):
    erase_person(memory.database, "default", "U1")
    assert (memory.remember(claim(DAY, "A", subject="Tom Okafor")).left_out, stored(memory)) == (1, [])


def test_a_shared_name_is_refused_by_its_index_and_the_rest_is_stored_with_its_token(memory, api):
    claims = [{}, claim(DAY, "A", subject="Ben"), claim(DAY, "B", subject="U1", speaker="Alex Kim")]
    answer = api.post("/v1/claims", api.token("write"), claims=claims)
    body = answer.json()
    assert (answer.status_code, body["received"], body["accepted"], body["stored"]) == (422, 3, 1, 1)
    assert body["errors"][-1] == {
        "index": 2,
        "field": "speaker",
        "message": "is the name of more than one member; give the id",
    }
    ((token,),) = memory.sql("select id from tokens")
    assert memory.sql("select subject, token, secondhand from claims") == [("U2", token, False)]
