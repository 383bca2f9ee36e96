from base64 import urlsafe_b64encode

import pytest

from tests.memory import claim, turn
from tests.pipeline.chats import OUTAGE

LISTS = [
    ("facts", {}),
    ("facts", {"history": True, "value": "town"}),
    ("conflicts", {}),
    ("conflicts", {"all_audiences": True}),
    ("conflicts", {"count_by": "key,week"}),
    ("turns", {}),
    ("episodes", {}),
]


def pages(api, token, route, between=lambda: None, **asked):
    cursor = ""
    while cursor is not None:
        answer = api.get(f"/v1/{route}", token, cursor=cursor, **asked).raise_for_status().json()
        yield answer[route]
        cursor = answer["next_cursor"]
        between()


def test_the_pages_of_a_list_add_up_to_the_whole(api, memory, drain):
    for subject in ("ana", "Ben", "é"):
        memory.remember(
            claim("2025-01-01", "Old Town", subject=subject, valid_to="2024-01-01"),
            claim("2025-01-02", "Leeds", subject=subject),
            claim("2025-02-01", "New Town", subject=subject),
            claim("2025-02-01", "Bath", subject=subject, op="correct", key="team"),
            claim("2025-03-01", "Dream Town", subject=subject, channel="D1", visibility="dm"),
        )
    memory.store(*(turn(n, text, channel=channel) for channel in "abc" for n, text in enumerate(OUTAGE, 8)))
    drain()
    memory.consolidate()
    token = api.token("read", all_channels=True)
    for route, asked in LISTS:
        answer = api.get(f"/v1/{route}", token, **asked).json()
        whole = [row.get("id", row) for row in answer.pop(route)]
        assert len(whole) > 1 and not answer, route
        for limit in (1, 2, len(whole)):
            found = [[row.get("id", row) for row in page] for page in pages(api, token, route, limit=limit, **asked)]
            assert found == [whole[start : start + limit] for start in range(0, len(whole), limit)], (route, asked)


def test_deleting_what_was_read_skips_nothing(api, memory):
    memory.store(*map(turn, range(5)))
    seen = []
    for page in pages(api, api.token("read"), "turns", lambda: memory.delete(seen[-1]), limit=2):
        seen.extend(row["id"] for row in page)
    assert seen == list("01234")


@pytest.mark.parametrize("route", ["facts", "conflicts", "turns", "episodes"])
def test_a_bad_limit_or_cursor_is_refused(api, route):
    token, forged = api.token("read"), (b"[1]", b'["2025-01-01T00:00:00Z", "\\u0000"]', b"\xff")
    bad = [
        {"limit": 0},
        {"limit": 10**30},
        {"cursor": "é"},
        *({"cursor": urlsafe_b64encode(x).decode()} for x in forged),
    ]
    assert {api.get(f"/v1/{route}", token, **asked).status_code for asked in bad} == {422}
