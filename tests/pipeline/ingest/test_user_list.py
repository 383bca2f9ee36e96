import json

import pytest

from conflict.claims import USER_LIST
from pipeline.ingest.user_list import store_user_list
from pipeline.privacy.erasure import erase_person
from pipeline.privacy.forgetting import forget
from tests.memory import claim, turn
from tests.pipeline.ingest.test_slack import DAY, LISTS, message, zipped

MARCH_2025, APRIL_2025, YEAR_2100 = 1740787200, 1743465600, 4102444800
BOT_IN_DM = {"channel": "D1", "author": "bot", "role": "assistant"}


def member(title="Florist", updated=MARCH_2025, **more):
    return {"id": "ana", "name": "ana", "updated": updated, "profile": {"title": title}} | more


@pytest.fixture
def list_(memory, tmp_path):
    def store(*users):
        export = zipped(tmp_path / "export.zip", LISTS | {"users.json": users, DAY: [message()]})
        return store_user_list(memory.database, memory.tenant, export)

    return store


def test_members_titles_and_zones_become_facts_once(memory, list_):
    users = [
        member(tz="Europe/Oslo"),
        member(" ", id="ben", tz="Mars/Olympus"),
        member("Cook", id="cy", updated=0),
        *(member(id=flag, tz="Europe/Oslo", **{flag: True}) for flag in ("is_bot", "deleted", "is_invited_user")),
        member(id="USLACKBOT"),
    ]
    assert (list_(*users), list_(*users)) == (3, 0)
    assert [(fact["subject"], fact["value"], fact["sources"]) for fact in memory.read("facts")] == [
        ("ana", "Florist", []),
        ("ana", "Europe/Oslo", []),
        ("cy", "Cook", []),
    ]
    assert memory.sql("select distinct speaker, extract(hour from said_at) from claims order by 2") == [
        (USER_LIST, 0),
        (USER_LIST, 9),
    ]


@pytest.mark.parametrize("when", ["2005-01-01", "2025-06-01"])
@pytest.mark.parametrize("list_first", [True, False])
@pytest.mark.parametrize(
    ("value", "more", "left"),
    [("Baker", {}, ["Baker"]), ("Florist", {"op": "retract"}, []), ("Florist", {"valid_to": "2004-01-01"}, [])],
)
def test_the_persons_own_word_outranks_the_list(memory, list_, when, list_first, value, more, left):
    if list_first:
        list_(member())
    memory.remember(claim(when, value, "job_title", **more))
    list_(member())
    assert memory.values() == left
    assert not any(entry["open"] for entry in memory.read("conflicts"))


def test_the_list_holds_once_the_persons_turn_is_deleted(memory, list_, drain):
    memory.store(turn(1, "job_title = Baker"))
    drain()
    list_(member())
    assert memory.values() == ["Baker"]
    memory.delete(1)
    assert memory.values() == ["Florist"]


def test_the_list_adds_no_weight_to_what_was_said(memory, list_):
    memory.remember(claim("2025-01-01", "Florist", "job_title"))
    list_(member())
    assert memory.sql("select strength, confirmed_at::date::text from facts where recorded_to is null") == [
        (1, "2025-01-01")
    ]


@pytest.mark.parametrize(
    ("later", "left"), [({"title": "Baker"}, ["Baker"]), ({"title": ""}, []), ({"deleted": True}, [])]
)
def test_a_later_list_replaces_or_ends_an_entry(memory, list_, later, left):
    first, second = member(), member(updated=APRIL_2025, **later)
    assert [list_(each) for each in (first, second, second, first)] == [1, 1, 0, 0]
    assert memory.values() == left and ("Florist", "past") in memory.statuses()


@pytest.mark.parametrize("how", ["erase", "opt out", "forget", "ask in chat"])
def test_what_was_removed_comes_back_with_no_list(memory, list_, how):
    list_(member())
    if how == "forget":
        forget(memory.database, "default", "ana", key="job_title")
    elif how == "ask in chat":
        memory.store(turn(1, "Forget my job title", channel="D1", visibility="dm"), turn(2, "Done", **BOT_IN_DM))
    else:
        erase_person(memory.database, "default", "ana", for_ever=how == "opt out")
    assert (list_(member()), list_(member(updated=YEAR_2100))) == (0, 0)
    assert "Florist" not in memory.everything_stored()


def test_other_input_has_no_list(memory, tmp_path):
    (tmp_path / "chat.jsonl").write_text(json.dumps(turn(1)))
    assert [store_user_list(memory.database, "default", each) for each in (tmp_path, tmp_path / "chat.jsonl")] == [0, 0]


def test_erasing_the_list_keeps_it_out_and_leaves_what_was_said(memory, list_):
    memory.remember(claim("2025-01-01", "Leeds"))
    list_(member())
    erase_person(memory.database, "default", USER_LIST)
    assert (list_(member(updated=APRIL_2025)), memory.values()) == (0, ["Leeds"])
