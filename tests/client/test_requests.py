"""What the client's reading methods send, and what `/remember` makes of a member's words."""

import asyncio
from datetime import UTC, datetime

import pytest
from factfold_client.statements import key_and_value

from tests.client.loopback import Answer

MAY = datetime(2025, 5, 1, tzinfo=UTC)
SPAN = {"since": "2025-05-01T00:00:00+00:00", "until": "2025-06-01"}
IN_MAY = {"since": MAY, "until": "2025-06-01"}
PLACE = {"channel": "C1", "said_in": "C2"}


@pytest.mark.parametrize(
    ("method", "arguments", "options", "sent", "listed"),
    [
        ("context", ["hi", 9], {}, {"text": "hi", "budget": "9"}, None),
        (
            "context",
            ["hi", 9],
            IN_MAY | PLACE | {"speaker": "U1", "asking": "7"},
            SPAN | PLACE | {"text": "hi", "budget": "9", "speaker": "U1", "asking": "7"},
            None,
        ),
        (
            "search",
            ["hi"],
            IN_MAY | PLACE,
            SPAN | PLACE | {"text": "hi", "limit": "10", "history": "false", "rerank": "false"},
            "results",
        ),
        ("facts", [], {"value": "Oslo"}, {"value": "Oslo", "history": "false"}, "facts"),
        ("turns", [], IN_MAY | {"channel": "C1", "thread": "3"}, SPAN | {"channel": "C1", "thread": "3"}, "turns"),
        ("who", ["COBOL"], {}, {"topic": "COBOL"}, "members"),
        ("who", ["Go"], {"channel": "C1", "limit": 2}, {"topic": "Go", "channel": "C1", "limit": "2"}, "members"),
        ("digest", [MAY], {"until": "2025-06-01"}, SPAN, None),
        ("episodes", [], IN_MAY, SPAN, "episodes"),
    ],
)
def test_a_read_sends_only_what_is_set(client, server, method, arguments, options, sent, listed):
    server.always(Answer({listed: [{"id": "1"}]} if listed else {"text": "block"}))
    answer = getattr(client, method)(*arguments, **options)
    assert answer == ([{"id": "1"}] if listed else {"text": "block"})
    assert asyncio.run(getattr(client.aio, method)(*arguments, **options)) == answer
    assert server.calls(f"/v1/{method}") == [sent, sent]


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("I live in Lisbon", "lives_in", "Lisbon"),
        ("that I live in St. Louis.", "lives_in", "St. Louis"),
        ("I’m allergic to peanuts", "allergy", "peanuts"),
        ("my locker number is 241", "locker_number", "241"),
        ("likes green tea", "likes", "green tea"),
        ("on_call Tuesdays", "on_call", "Tuesdays"),
        ("I live in Lisbon but work in Porto", "note", None),
        ("I don't like jazz", "note", None),
        ("standup is at nine", "note", None),
    ],
)
def test_remember_takes_a_sentence_whole_or_cut_after_its_first_word(text, key, value):
    assert key_and_value(*text.split(maxsplit=1)) == (key, value or text)
    if key not in text:
        assert key_and_value(text, None) == (key, value or text)
