import pytest

from pipeline.read.lookups import facts_with_value
from storage.reading import Reader
from tests.memory import claim, lately, turn


@pytest.mark.parametrize(
    ("asked", "found"),
    [
        ("go", ["Go"]),
        ("york NEW", ["New York"]),
        ("zurich", ["Zürich"]),
        ("c", ["C"]),
        ("C++", ["C++"]),
        ("%", ["100%"]),
        ("成都", ["四川成都"]),
    ],
)
def test_facts_by_the_whole_words_of_their_value(memory, asked, found):
    values = ["Go", "Google", "New York", "York", "Zürich", "C", "C++", "100%", "四川成都"]
    memory.remember(*(claim(lately(), value, "likes", subject=f"U{n}") for n, value in enumerate(values)))
    memory.remember(claim(lately(), "Go", "skill"))
    with memory.database.connection() as connection:
        reader = Reader.for_channel(connection, "default", None)
        assert [fact["value"] for fact in facts_with_value(reader, asked, key="likes")] == found


@pytest.mark.parametrize("by_meaning", [False, pytest.param(True, marks=pytest.mark.model)])
def test_who_gives_those_who_know_and_not_those_who_asked(memory, request, by_meaning):
    memory.embedder = request.getfixturevalue("embedder") if by_meaning else None
    memory.store(
        turn(1, "My Kafka consumer lags. How do I tune Kafka?", author="asker"),
        turn(2, "Raise the fetch size and add partitions", author="helper", thread="1"),
        turn(3, "No idea, I have never used Kafka", author="bystander", thread="1"),
        turn(4, "That fixed Kafka for me", author="asker", thread="1"),
        turn(500, "Kafka lag is above the limit", author="B1", role="assistant"),
        turn(900, "I upgraded Kafka last night", author="teller"),
        turn(950, "I wrote the Kafka book", author="recluse", channel="D1", visibility="dm"),
    )
    memory.remember(claim(lately(), "Kafka", "skill", subject="expert"), claim(lately(), "learn Kafka", "goal"))
    members = memory.who("who knows about Kafka?")
    assert [row["subject"] for row in members] == ["expert", "helper", "teller"]
    assert members[1]["sources"] == [{"channel": "general", "id": "2"}]
    assert "recluse" in [row["subject"] for row in memory.who("Kafka", channel="D1")]
    assert memory.who("COBOL") == []
