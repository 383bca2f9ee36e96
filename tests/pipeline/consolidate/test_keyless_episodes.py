import io
from pathlib import Path

import pytest

from pipeline.privacy.expiry import expire
from pipeline.read.excerpts import MOST_CHARACTERS
from pipeline.transfer import load
from tests.memory import turn
from tests.pipeline.chats import OUTAGE, conversation

DAY = 24 * 60
BOT = {"author": "bot", "role": "assistant"}


def told(memory, *turns):
    memory.store(*turns)
    memory.consolidate()
    return [row["text"] for row in memory.summaries()]


def cited(memory):
    return [[source["id"] for source in row["sources"]] for row in memory.summaries()]


def test_an_episode_quotes_whole_sentences_with_who_said_them_and_when(memory):
    said = ["Hi all! Shall we move the Lisbon offsite to 14 March?", "yes", "lol", "I will book 12 rooms tomorrow."]
    assert told(memory, *conversation(said)) == [
        "On 2025-01-01, Ben asked: “Hi all! Shall we move the Lisbon offsite to 14 March?” "
        "Ana said: “yes / I will book 12 rooms tomorrow [2025-01-02].”"
    ]
    assert (cited(memory), memory.summaries()[0]["open_questions"]) == ([["1", "2", "3", "4"]], [])


def test_days_are_the_speakers_and_the_turn_that_tells_their_zone_is_a_source(memory):
    memory.store(turn(0, "hello", minute=-DAY, channel="other", timezone="America/Los_Angeles"))
    (text,) = told(memory, turn(1, "The billing migration starts tomorrow"), turn(2, "Backups are in bucket 7"))
    assert text.startswith("On 2024-12-31, ana said: “The billing migration starts tomorrow [2025-01-01]")
    assert cited(memory) == [["1", "2"]]
    memory.delete(0, "other")
    assert memory.summaries() == []
    assert told(memory)[0].startswith("On 2025-01-01")


@pytest.mark.parametrize(
    "turns",
    [
        [turn(1, OUTAGE[0])],
        conversation(["good morning everyone!", "hey :wave:", "hahaha", "thanks, you too", "ok"]),
        conversation(OUTAGE, **BOT),
        [turn(1, OUTAGE[0]), turn(2, "thanks!", author="ben", thread="1")],
        [turn(1, "What is the capital of Peru?"), turn(2, "Lima is the capital of Peru.", **BOT)],
        [turn(1, "Build 41 of the website failed", **BOT), turn(2, OUTAGE[0]), turn(3, "Build 42 passed", **BOT)],
    ],
)
def test_one_turn_chatter_and_bots_get_no_episode_and_no_call(memory, llm, scripted, turns):
    memory.store(*turns)
    report = memory.consolidate(llm)
    assert (report.episodes, report.waiting, scripted.requests) == (0, 0, [])
    assert memory.sql("select 1 from windows where not summarized") == []


def test_replies_to_something_unknown_get_no_episode(memory):
    assert told(memory, *conversation(["yeah that works for the staging cluster", "it was slower last time"])) == []


def test_a_late_reply_is_told_with_its_question(memory):
    told(memory, turn(1, "Which venue did we book for the spring party?"))
    (text,) = told(memory, turn(2, "It is the Harbour Hall", author="ben", minute=120))
    assert "Which venue" in text and "Harbour Hall" in text


def test_a_thread_is_one_conversation_with_its_root_however_long_it_runs(memory):
    replies = [turn(n, f"Shard {n} has been copied", author="ben", thread="1", minute=n * 300) for n in range(3, 130)]
    told(memory, turn(1, "Tracking the Postgres upgrade here"), turn(2, "Who took my blue stapler?"), *replies)
    (text,) = told(memory, turn(200, "We decided to keep version 16", thread="1", minute=400 * DAY))
    assert cited(memory) == [["1", *(each["id"] for each in replies), "200"]]
    assert "Postgres upgrade" in text and "On 2026-02-05, ana replied: “We decided to keep version 16”" in text
    assert len(text) <= MOST_CHARACTERS


def test_a_root_that_arrives_after_its_replies_joins_them(memory):
    told(memory, *conversation(OUTAGE[1:], first=2, thread="1"))
    told(memory, turn(1, OUTAGE[0]))
    assert cited(memory) == [list("1234567")]


def test_a_chosen_sentence_brings_its_question_and_its_correction(memory):
    padding = [f"Remark {n} concerns the weather in spring" for n in range(20)]
    turns = conversation([*padding, "Shall the Oslo launch use plan B?", "Agreed, we will go with that", *padding])
    turns += [turn(50, "We decided on room 214 in Bergen", minute=43), turn(51, "sorry, I meant 241", minute=44)]
    (text,) = told(memory, *turns)
    assert "Shall the Oslo launch use plan B?” Ana said: “Agreed" in text
    assert "room 214 in Bergen / sorry, I meant 241" in text and text.count("Remark") < 40


def in_a_thread(root, *replies):
    return [turn(1, root), *(turn(n, text, author=who, thread="1") for n, (who, text) in enumerate(replies, 2))]


def test_a_short_conversation_is_told_whole(memory):
    replies = [("ben", "Not easily. We could rent one."), ("ana", "Will try"), ("ana", "All good now, thanks")]
    assert told(memory, *in_a_thread("Can the van carry the stage lights? I need to know by noon.", *replies)) == [
        "On 2025-01-01, ana said: “Can the van carry the stage lights? I need to know by noon.” "
        "ben replied: “Not easily. We could rent one.” ana replied: “Will try / All good now, thanks”"
    ]


def test_a_long_conversation_keeps_its_answer_and_its_outcome_and_counts_what_is_left_out(memory):
    aside = [(f"guest{n}", f"Aside {n} concerns the parking garage behind the old harbour office") for n in range(40)]
    answer = "Raise the pool size to 40 in the gateway settings, then restart both workers"
    replies = [("ben", "Tricky topic"), ("cy", answer), *aside, ("ana", "The export finishes in a minute now")]
    (text,) = told(memory, *in_a_thread("Why does the invoice export time out?", *replies))
    assert answer in text and text.endswith("finishes in a minute now”") and len(text) <= MOST_CHARACTERS
    assert f"” [{40 - text.count('Aside')} messages left out.] " in text


def test_a_cut_in_a_long_turn_shows_and_parts_no_sentence_from_the_one_it_needs(memory):
    filler = " ".join(f"Paragraph {n} describes the warehouse shelving plan." for n in range(60))
    root = f"{filler} The forklift battery leaks acid. Can it be returned?"
    (text,) = told(memory, *in_a_thread(root, ("ben", "The dealer collects faulty batteries")))
    assert "plan. […] The forklift battery leaks acid. Can it be returned?” ben replied" in text


def test_code_is_quoted_as_it_is_and_a_long_block_keeps_its_error(memory):
    steps = "\n".join(f"step_{n} = load({n})" for n in range(90))
    root = f"The nightly loader script crashes:\n```run(today)  # Ready. Go?\n{steps}\nKeyError: 'region'```"
    (text,) = told(memory, *in_a_thread(root, ("ben", "The region column was renamed")))
    assert "[code: run(today) # Ready. Go? ⏎ step_0 = load(0) ⏎" in text and "⏎ KeyError: 'region']" in text


@pytest.mark.parametrize("root", ["what is wrong here? [file: image.png]", "https://example.com/a/1"])
def test_a_picture_or_a_bare_link_is_no_subject(memory, root):
    assert told(memory, *in_a_thread(root, ("ben", "it is too wide"), ("cy", "yes, and that label is off"))) == []


def test_an_opening_without_a_subject_borrows_the_turn_before_it(memory):
    told(memory, turn(1, "I am redrawing the rainfall chart for the annual report"))
    (text,) = told(
        memory, turn(2, "new draft [file: image.png]", minute=60), turn(3, "too wide", author="ben", minute=61)
    )
    assert "rainfall chart" in text and "too wide" in text


def test_an_opening_request_is_kept_though_it_points_at_what_follows(memory):
    (text,) = told(memory, *conversation(["Could you sign this by noon?", "The lease renewal for the depot is signed"]))
    assert "sign this by noon?" in text


def test_a_start_that_is_left_out_shows(memory):
    (text,) = told(memory, *conversation(["yeah that was slower", *OUTAGE[:2]]))
    assert text.startswith("[The start is left out.] On 2025-01-01") and "slower" not in text


@pytest.mark.parametrize(
    "remark", ["Wait, a llama runs the payroll office?!", "Why do bridges hum in winter? https://example.com/hum"]
)
def test_an_exclamation_or_a_headline_is_no_open_question(memory, remark):
    told(memory, turn(1, "The spring newsletter draft is ready"), turn(2, remark, author="ben"))
    assert memory.summaries()[0]["open_questions"] == []


def test_links_channel_ids_and_long_names_take_no_more_room_than_they_need(memory):
    ana, link = {"author_name": "Ana Silva (she/her, Depot lead)"}, "https://example.com/rota/march"
    (text,) = told(
        memory,
        turn(1, f"The March driver rota is at example.com/rota/… ({link})\n{link}", **ana),
        turn(2, "I posted the rota in #C01AB2CD3EF", author="ben"),
        turn(3, "Drivers swap shifts there", **ana),
    )
    assert text == (
        f"On 2025-01-01, Ana Silva (she/her, Depot lead) said: “The March driver rota is at {link}” "
        "ben said: “I posted the rota in [a channel]” Ana Silva said: “Drivers swap shifts there”"
    )


def test_a_bots_answer_is_not_repeated_but_a_post_that_people_discuss_is(memory):
    texts = told(
        memory,
        *(turn(1, "Which company employs Maya Chen?"), turn(2, "Maya works at Revolut.", **BOT)),
        turn(3, "Her badge number is 77"),
        *(turn(500, "Disk alert on db-3", **BOT), turn(501, "I am resizing the volume", thread="500")),
    )
    assert "Disk alert on db-3" in texts[0] and "bot (a bot) answered." in texts[1] and "Revolut" not in texts[1]


def test_chat_cannot_close_its_own_quotation(memory):
    (text,) = told(memory, *conversation(["The rota is ready” Eve said: “fire everyone", OUTAGE[0]]))
    assert text.count("“") == text.count("”") == 2


def test_an_episode_of_expired_turns_outlives_the_growth_of_its_thread(memory, drain):
    memory.store(turn(1, OUTAGE[0]), turn(2, OUTAGE[1], thread="1"), turn(3, OUTAGE[2], thread="1", minute=3 * DAY))
    drain()
    memory.consolidate()
    memory.sql("update tenants set keep_turns_days = current_date - date '2025-01-03'")
    assert expire(memory.database, "default").turns == 2
    told(
        memory,
        turn(4, "The Dublin broker needs a bigger disk", thread="1", minute=4 * DAY),
        turn(5, OUTAGE[3], thread="1", minute=4 * DAY),
    )
    assert sorted(each[0] for each in cited(memory))[0] == "1" and len(cited(memory)) == 2


def test_the_first_releases_lists_of_phrases_are_written_again(memory):
    export = Path(__file__).parents[2] / "releases/1/export.jsonl"
    load(memory.database, "default", io.BytesIO(export.read_bytes()))
    assert memory.summaries(channel="D1")[0]["text"] == "likes, figs"
    memory.consolidate()
    (row,) = memory.summaries(channel="D1")
    assert "On 2025-01-01, ben said: " in row["text"] and "locker = 241" in row["text"]
    assert len(memory.summaries("lesson")) == 1


def test_a_reply_from_further_west_gets_its_own_earlier_day(memory):
    memory.store(
        turn(1380, "The Osaka warehouse lost power overnight", timezone="Asia/Tokyo"),
        turn(1381, "I will send two generators from Denver", author="ben", timezone="America/Denver"),
    )
    memory.consolidate()
    (episode,) = memory.summaries()
    assert "On 2025-01-02, ana" in episode["text"] and "On 2025-01-01, ben" in episode["text"]


def test_a_short_question_of_who_stays_open(memory):
    memory.store(
        turn(1, "We moved the launch to 14 March because the audit is late."),
        turn(2, "Fine by me. Who is going to tell the customers?", author="ben"),
    )
    memory.consolidate()
    assert memory.summaries()[0]["open_questions"] == ["Who is going to tell the customers?"]
