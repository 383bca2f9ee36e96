"""What changes after an episode is written, and the digest."""

from datetime import UTC, datetime

import pytest

from pipeline.read.digest import CUT, NOTHING, TOKENS, digest
from pipeline.read.episodes import episodes_in, summaries_by_id
from pipeline.text.tokens import count_tokens
from storage.reading import Reader
from tests.memory import claim, turn
from tests.pipeline.chats import OUTAGE, conversation

DAY = 24 * 60
QUESTION = OUTAGE[-1]
ANSWER = turn(50, "The postmortem of the outage is in the wiki", author="cy", minute=3 * DAY)
DM = {"channel": "D1", "visibility": "dm"}


def january(day):
    return datetime(2025, 1, day, tzinfo=UTC)


def read(memory, function, *arguments, channel=None):
    with memory.database.connection() as connection:
        return function(Reader.for_channel(connection, memory.tenant, channel), *arguments)


def night(memory, *turns):
    memory.store(*turns)
    memory.consolidate()


def first_episode(memory, channel=None, known_at=None):
    id_ = memory.summaries(channel=channel)[-1]["id"]
    return read(memory, summaries_by_id, [id_], known_at or memory.now(), known_at, channel=channel)[id_]


def still_open(memory, channel=None, known_at=None):
    return first_episode(memory, channel, known_at)["open_questions"]


@pytest.mark.parametrize(
    "answer",
    [
        ANSWER,
        ANSWER | {"channel": "random"},
        ANSWER | {"text": "I can", "reply_to": "7"},
        turn(50, "Zoe has written it", author="cy", thread="7", minute=90 * DAY),
    ],
)
def test_a_question_closes_when_it_is_answered_later_and_opens_when_the_answer_goes(memory, answer):
    night(memory, *conversation())
    before = memory.now()
    night(memory, answer)
    assert (still_open(memory), still_open(memory, known_at=before)) == ([], [QUESTION])
    assert memory.sql("select 1 from memory_v1.summaries where open_questions <> '{}' or text = ''") == []
    memory.delete(50, answer["channel"])
    assert still_open(memory) == [QUESTION]


@pytest.mark.parametrize(
    "other",
    [
        ANSWER | {"text": "Lunch is at the Harbour"},
        ANSWER | {"text": "Is the postmortem of the outage written?"},
        ANSWER | {"text": "Still waiting for the postmortem of the outage"},
        ANSWER | {"text": "No idea, sorry", "reply_to": "7"},
        ANSWER | {"role": "assistant"},
        turn(50, ANSWER["text"], minute=-DAY),
    ],
)
def test_other_turns_leave_it_open(memory, other):
    night(memory, *conversation(), other)
    assert still_open(memory) == [QUESTION]


def test_an_answer_that_was_stored_before_its_question_closes_it_and_an_edit_opens_it(memory):
    night(memory, ANSWER)
    night(memory, *conversation())
    assert still_open(memory) == []
    night(memory, ANSWER | {"text": "wrong window", "edited_ts": memory.now()})
    assert still_open(memory) == [QUESTION]


def test_a_private_answer_closes_a_question_only_for_its_own_readers(memory):
    night(memory, *conversation(), ANSWER | DM)
    assert (still_open(memory), still_open(memory, "D1")) == ([QUESTION], [])
    assert memory.sql("select channel from summaries where kind = 'answer'") == [("D1",)]


def test_closing_the_answers_channel_opens_the_question_for_everyone_else(memory):
    night(memory, *conversation(), ANSWER | {"channel": "random"})
    memory.report_channel("random", "private")
    assert still_open(memory) == [QUESTION]
    memory.consolidate()
    assert (still_open(memory), still_open(memory, "random")) == ([QUESTION], [])


def test_a_replaced_fact_is_marked_for_those_who_know_of_the_change(memory):
    night(memory, turn(1, "My flat in Leeds has a garden"), turn(2, "Send some tomatoes", author="ben"))
    memory.remember(claim("2025-01-01", "Leeds", channel="general", turn="1"))
    plain, before = first_episode(memory)["text"], memory.now()
    memory.remember(claim("2025-02-01", "Oslo", **DM))
    assert first_episode(memory)["text"] == first_episode(memory, "D1", before)["text"] == plain
    assert first_episode(memory, "D1")["text"] == f"[No longer true: ana, lives in: Leeds.] {plain}"
    assert "No longer true" in read(memory, digest, january(1), channel="D1").text
    memory.remember(claim("2025-03-01", "Leeds"))
    assert first_episode(memory, "D1")["text"] == plain


def test_an_id_gives_nothing_to_another_audience(memory):
    night(memory, *conversation(**DM))
    assert read(memory, summaries_by_id, [first_episode(memory, "D1")["id"]], memory.now(), None) == {}


def test_a_span_has_the_episodes_with_a_turn_in_it(memory):
    night(memory, turn(1, OUTAGE[0]), turn(2, OUTAGE[1], thread="1", minute=10 * DAY))
    spans = [(None, january(2)), (january(2), january(9)), (january(9), None), (january(12), None)]
    assert [len(read(memory, episodes_in, *span)) for span in spans] == [1, 0, 1, 0]


@pytest.mark.parametrize("after_a_night", [False, True])
def test_a_digest_tells_what_happened_was_decided_and_is_open(memory, after_a_night):
    memory.store(
        *conversation(), turn(20, "The office closes at 3 on Friday", minute=DAY), turn(21, "lol", minute=2 * DAY)
    )
    memory.store(turn(30, "My secret salary is 90000", **DM), turn(31, "Old news from the archive", minute=-DAY))
    memory.remember(
        claim("2025-01-01", "keep billing for 3 days", "decision", subject="channel:general", speaker="ana")
    )
    if after_a_night:
        memory.consolidate()
    written = read(memory, digest, january(1), january(3))
    happened, decided, unanswered = written.text.split("\n\n")
    assert [line[:40] for line in happened.split("\n")] == [
        "What happened:",
        "- #general: On 2025-01-01, Ben said: “Th",
        "- #general: On 2025-01-02, ana said: “Th",
    ]
    assert decided == "Decided:\n- On 2025-01-01: keep billing for 3 days"
    assert unanswered == f"Still open:\n- #general: On 2025-01-01, Ben asked: {QUESTION}"
    assert [source["id"] for source in written.sources] == [*"1234567", "20"] and not written.cut
    assert "salary" in read(memory, digest, january(1), channel="D1").text

    memory.store(ANSWER | DM)
    shown = [read(memory, digest, january(1), january(3), channel=channel).text for channel in (None, "D1")]
    assert ["Still open" in text for text in shown] == [True, False]


def test_a_digest_is_bounded_and_says_when_it_is_cut_or_empty(memory):
    memory.store(*(each for n in range(30) for each in conversation(OUTAGE[:6], first=100 * n)))
    written = read(memory, digest, january(1))
    assert written.cut and written.text.endswith(CUT) and TOKENS / 2 < count_tokens(written.text) <= TOKENS
    assert read(memory, digest, january(20)).text == NOTHING


def test_the_routes_obey_the_span_and_the_grant(memory, api):
    night(memory, *conversation(), *conversation(["My secret salary is 90000", "The bonus is 12"], **DM))
    token = api.token("read")

    def get(route, **params):
        return api.get(f"/v1/{route}", token, **params)

    day = {"since": "2025-01-01", "until": "2025-01-01"}
    assert [row["open_questions"] for row in get("episodes", **day, channel="D1").json()["episodes"]] == [[QUESTION]]
    assert get("episodes", since="2025-01-02").json() == {"episodes": []}
    told = get("digest", **day, channel="D1").json()
    assert "Kafka" in told["text"] and "salary" not in told["text"] and len(told["sources"]) == len(OUTAGE)
    wrong = [get("digest"), get("digest", since="soon"), get("episodes", since="2025-02-01", until="2025-01-01")]
    assert [(each.status_code, "since" in each.text) for each in wrong] == [(422, True)] * 3
