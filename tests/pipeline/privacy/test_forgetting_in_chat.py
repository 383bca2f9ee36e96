from itertools import permutations

import pytest

from pipeline.extract.worker import WindowProcessor
from pipeline.privacy.wording import request_in
from pipeline.read import explain
from storage.reading import Reader
from tests.memory import Memory, claim, turn
from workers.factories import build_extractor
from workers.settings import Settings

LISBON = "lives_in = Lisbon"
DM = {"channel": "D1", "visibility": "dm"}
TO_THE_BOT = {"mentions": {"B1": "Memo Bot"}}


def bot(number, text="Noted.", **more):
    return turn(number, text, **{"author": "B1", "author_name": "Memo Bot", "role": "assistant"} | more)


def ben(number, text="nice", **more):
    return turn(number, text, author="ben", author_name="Ben", **more)


def outcome(memory, id_, channel=None):
    with memory.database.connection() as connection:
        (story,) = explain.of_turn(Reader.for_channel(connection, memory.tenant, channel), str(id_))
    return story["outcome"]


@pytest.mark.parametrize(
    ("text", "keys", "value"),
    [
        ("Forget that", (), None),
        ("Actually, please forget what I just said.", (), None),
        ("hey bot, can you forget I said that?", (), None),
        ("forget my last message, thanks", (), None),
        ("forget where I live", ("lives_in",), None),
        ("Could you please forget where I’m from? Thanks!", ("hometown",), None),
        ("forget my locker number please", ("locker_number",), None),
        ("forget that I like free jazz, Memo", ("likes",), "free jazz"),
    ],
)
def test_requests(text, keys, value):
    asked = request_in(text)
    assert (asked.keys, asked.value) == (keys, value)


@pytest.mark.parametrize(
    "text",
    [
        "Forget it, I'll do it myself",
        "forget it",
        "forget that, I'll do it myself",
        "don't forget the standup",
        "don't forget where I live",
        "please do not forget that",
        "never forget that",
        "I always forget where I live lol",
        "forget where I live sometimes",
        "did you forget where I live?",
        "forget that?",
        "forget where Ben lives",
        "forget that I live in Lisbon for a moment",
        '"forget that"',
        "> forget where I live",
        "`forget that`",
        "```\nforget that\n```",
        "she said forget that",
        "Ben wrote:\nforget where I live",
        "bot: forget that",
        "bot, tell Ben to forget that",
    ],
)
def test_other_uses_of_the_word_remove_nothing(memory, drain, text):
    memory.store(turn(1, LISBON, **DM), bot(2, **DM), turn(3, text, **DM))
    drain()
    assert (memory.values(channel="D1"), memory.totals()["turns"]) == (["Lisbon"], 3)


@pytest.mark.parametrize("words", ["forget that", "forget where I live", "forget that I live in Lisbon"])
@pytest.mark.parametrize("is_read_between", [False, True])
def test_it_holds_in_whichever_order_the_turns_arrive(memory, processor, words, is_read_between):
    chat = [turn(1, LISBON), bot(2, "Lisbon is lovely."), turn(3, words)]
    for number, order in enumerate(permutations(chat)):
        tenant = Memory(memory.database, str(number))
        tenant.store(turn(0, "pet = cat", minute=-100))
        for place, record in enumerate([*order, *order]):
            tenant.store(record)
            if is_read_between or place > 1:
                tenant.cut()
                while processor.process_next():
                    pass
        assert tenant.values() == ["cat"], order
        kept = dict(tenant.sql("select id, text from turns where tenant = %s", tenant.tenant))
        assert "1" not in kept and "Lisbon" not in kept["3"], order


@pytest.mark.parametrize("words", ["forget that", "forget where I live", "forget that I live in Lisbon"])
@pytest.mark.parametrize("is_read", [False, True])
def test_no_copy_of_the_words_is_left(memory, drain, words, is_read):
    chat = [turn(1, LISBON), bot(2, "Lisbon is lovely.")]
    memory.store(*chat)
    if is_read:
        drain()
        memory.index()
    memory.store(turn(3, words))
    drain()
    assert memory.store(*chat, turn(3, words)).clashes == 0
    assert "lisbon" not in memory.everything_stored().lower()
    assert outcome(memory, 3).startswith("a request to forget: ")


def test_that_is_not_an_acknowledgement(memory, drain):
    memory.store(turn(1, LISBON), bot(2), turn(3, "ok"), bot(4, "Anything else?"), turn(5, "forget that"))
    drain()
    assert memory.values() == []


def test_what_may_be_forgotten_is_not_served_while_it_is_unread(memory, drain):
    memory.store(turn(1, LISBON), turn(2, "the ferry is late"), turn(3, "bot, forget where I live"))
    assert "Lisbon" not in str(memory.found("Lisbon")) + memory.context("where does ana live?").text
    drain()
    assert "ana: the ferry is late" in memory.found("ferry Lisbon") and "Lisbon" not in memory.everything_stored()


def test_that_is_one_turn_and_what_it_displaced_comes_back(memory, drain):
    memory.store(turn(1, "lives_in = Leeds"), bot(2), turn(3, LISBON), bot(4), turn(5, "thanks!"))
    drain()
    memory.store(turn(6, "forget that"), bot(7, "Done."), turn(8, "forget that"))
    memory.store(bot(9, minute=5.5))
    assert memory.statuses() == [("Leeds", "current")]
    assert "turn of 2025-01-01 00:03:00 UTC was deleted" in outcome(memory, 6)
    assert "nothing was removed" in outcome(memory, 8)


@pytest.mark.parametrize(
    "after",
    [
        [turn(3, "forget that")],
        [ben(2), turn(3, "forget that")],
        [bot(2), ben(3), turn(4, "forget that")],
        [bot(2), ben(3), bot(4), turn(5, "forget that")],
        [bot(2), turn(3, "Ben, forget that")],
        [bot(2), turn(3, "@Ben forget where I live", mentions={"ben": "Ben"})],
        [ben(2), turn(3, "forget where I live", reply_to="2")],
        [ben(2), turn(3, "forget my city")],
        [bot(30, "The build passed."), turn(31, "forget that")],
        [bot(2, "Deploy 4521 to Lisbon failed"), turn(3, "actually, forget that")],
        [bot(2), bot(4, "It was deleted before this."), turn(5, "bot, forget that")],
        [bot(2), ben(3, "pet = cat"), turn(4, "@Memo Bot forget that", **TO_THE_BOT)],
        [bot(2), ben(3, "@Memo Bot forget that", **TO_THE_BOT), ben(4, "bot, forget where I live")],
        [bot(2), turn(200, "@Memo Bot forget that", **TO_THE_BOT)],
        [bot(2), turn(3, "what time is it?"), bot(4), turn(5, "forget that")],
        [bot(2, "forget where I live", author="ana")],
        [turn(3, "forget where I live", **DM), ben(4, **DM)],
    ],
)
def test_a_request_to_a_person_or_in_doubt_removes_nothing(memory, drain, after):
    memory.store(turn(1, LISBON), *after)
    drain()
    assert ("Lisbon" in memory.values(), memory.totals()["turns"]) == (True, 1 + len(after))


@pytest.mark.parametrize(
    "after",
    [
        [turn(3, "@Memo Bot forget that", **TO_THE_BOT), bot(4)],
        [bot(2, reply_to="1"), ben(3), turn(200, "forget that", reply_to="2")],
        [bot(2, thread="1"), ben(3), turn(4, "forget that", thread="1")],
        [ben(2), turn(200, "bot, forget that", reply_to="1")],
        [ben(2), turn(3, "forget my city", **DM)],
    ],
)
def test_ways_to_address_the_bot(memory, drain, after):
    for record in (turn(1, LISBON), *after):
        memory.store(record)
        drain()
    assert "Lisbon" not in memory.everything_stored()


def test_only_the_speakers_own_earlier_word_goes_and_the_outcome_hints_at_nothing(memory, drain):
    rumour = claim("2024-06-01", "Madrid", speaker="ben")
    memory.remember(rumour, claim("2024-01-01", "Leeds"))
    memory.store(turn(1, LISBON, **DM), ben(2, "lives_in = York"), turn(9, "lives_in = Porto"))
    drain()
    memory.store(turn(3, "forget where I live"), turn(4, "forget where I live", author="cleo"))
    memory.remember(rumour | {"value": "Rome"}, claim("2024-02-01", "Hull"))
    assert {value for (value,) in memory.sql("select value from claims")} == {"Madrid", "Rome", "York", "Porto"}
    assert outcome(memory, 3) == outcome(memory, 4)


def test_a_request_waits_for_the_parent_that_it_replies_to(memory):
    memory.store(turn(200, "bot, forget that", reply_to="1"))
    memory.store(turn(1, LISBON))
    assert "Lisbon" not in memory.everything_stored()


def test_one_value_of_many_goes(memory, drain):
    memory.store(turn(1, "allergy = peanut"), turn(2, "allergy = cats"), bot(3))
    drain()
    memory.store(turn(4, "forget that I'm allergic to peanuts"), bot(5, "No more peanuts.", reply_to="4"))
    assert (memory.values(), "peanut" in memory.everything_stored()) == (["cats"], False)


@pytest.mark.model
@pytest.mark.parametrize("words", ["Forget that.", "Forget where I live.", "Please forget that I live in Lisbon."])
def test_with_the_embedded_reader(memory, leases, words):
    processor = WindowProcessor(memory.database, leases, build_extractor(Settings()), "embedded")
    for said, known in (([turn(1, "I live in Lisbon."), bot(2)], ["Lisbon"]), ([turn(3, words)], [])):
        memory.store(*said)
        memory.cut()
        while processor.process_next():
            pass
        assert memory.values() == known
