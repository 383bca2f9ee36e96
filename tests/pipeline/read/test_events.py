"""The feed of events: what is announced, to whom, and what a cursor promises."""

import hashlib
import io
from uuid import uuid4

import pytest
from factfold_client import Client, FactfoldError

from pipeline.fold.refold import refold
from pipeline.privacy.erasure import erase_person, erase_tenant
from pipeline.privacy.expiry import expire
from pipeline.privacy.forgetting import forget
from pipeline.privacy.merging import merge
from pipeline.review.catalogue import extend_catalogue
from pipeline.transfer import exported, load
from storage import events
from storage.database import now
from storage.events import CursorGone, Event
from tests.memory import Memory, claim, turn
from tests.subscriber import Subscriber

PRIVATE = {"channel": "hr", "visibility": "private"}
ADDED, ENDED = "fact.added", "fact.ended"


@pytest.fixture
def public(memory):
    return Subscriber(memory)


def test_a_new_value_ends_the_old_and_a_repeat_or_refold_says_nothing(memory, public):
    memory.remember(claim("2025-01-01", "Berlin"))
    assert public.heard() == [(ADDED, "Berlin")]
    memory.remember(claim("2025-02-01", "Lisbon"))
    assert public.heard() == [(ENDED, "Berlin"), (ADDED, "Lisbon")]
    memory.remember(claim("2025-03-01", "Lisbon"))
    with memory.database.transaction() as connection:
        refold(connection, "default", disturbed=[("ana", "lives_in")])
    assert public.heard() == []
    assert Subscriber(Memory(memory.database, "other")).heard() == []


def test_versions_of_one_commit_are_all_announced_whatever_the_page(memory, public):
    memory.remember(claim("2025-01-01", "Berlin"), claim("2025-02-01", "Lisbon"))
    assert public.heard() == [(ADDED, "Berlin"), (ENDED, "Berlin"), (ADDED, "Lisbon")]
    assert Subscriber(memory).read(limit=1) == Subscriber(memory).read()


def test_an_end_that_lies_ahead_is_announced_when_it_is_learnt(memory, public):
    memory.remember(claim("2025-01-01", "Berlin"))
    public.read()
    memory.remember(claim("2025-02-01", "Lisbon", valid_from="2199-01-01T00:00:00Z"))
    ended, added = (event["data"] for event in public.read())
    assert (ended["status"], ended["valid_to"].year, added["status"]) == ("current", 2199, "upcoming")


def test_a_held_claim_opens_a_conflict_and_shows_no_value(memory, public):
    memory.remember(claim("2025-01-01", "nuts", "allergy", speaker="ben"))
    (event,) = public.read()
    assert (event["type"], event["data"]["id"]) == ("conflict.opened", memory.read("conflicts")[0]["id"])
    assert "nuts" not in str(event)
    memory.remember(claim("2025-01-02", "tea", "likes"))
    assert public.heard() == [(ADDED, "tea")]


def test_a_merge_announces_the_new_subject(memory, public):
    memory.remember(claim("2025-01-01", "Berlin"), claim("2025-01-01", "tea", "likes", subject="ana2"))
    public.read()
    merge(memory.database, "default", "ana", "ana2")
    assert [(event["type"], event["data"]["subject"]) for event in public.read()] == [(ADDED, "ana")]


def test_an_event_is_rolled_back_with_its_cause_and_a_late_commit_is_not_skipped(memory, public):
    def announce(connection, id_):
        events.add(connection, "default", [Event("", ENDED, id_)], now(connection), backfill=False)

    memory.remember(claim("2025-01-01", "Berlin"))
    with pytest.raises(ZeroDivisionError), memory.database.transaction() as connection:
        announce(connection, "never")
        raise ZeroDivisionError
    with memory.database.transaction() as slow:
        announce(slow, "late")
        memory.remember(claim("2025-01-01", "tea", "likes"))
        assert public.heard() == [(ADDED, "Berlin"), (ADDED, "tea")]
    assert [event["data"]["id"] for event in public.read()] == ["late"]


def test_what_happens_in_private_moves_not_even_the_public_cursor(memory, public):
    memory.remember(claim("2025-01-01", "Berlin"))
    inside, ungranted = Subscriber(memory, "hr"), Subscriber(memory, "hr", granted=[])
    for each in (public, inside, ungranted):
        each.read()
    before = public.cursor
    memory.remember(claim("2025-01-15", "Berlin", **PRIVATE))
    assert inside.heard() == []
    memory.remember(claim("2025-02-01", "Lisbon", **PRIVATE), claim("2025-02-01", "tea", "likes", **PRIVATE))
    assert sorted(inside.heard()) == [(ADDED, "Lisbon"), (ADDED, "tea"), (ENDED, "Berlin")]
    memory.remember(claim("2025-02-01", "Oslo", subject="zed", **PRIVATE))
    inside.read()
    forget(memory.database, "default", "ana", key="likes", channel="hr")
    erase_person(memory.database, "default", "zed")
    assert sorted(type_ for type_, _ in inside.heard()) == [ENDED, ENDED, "member.forgot", "member.forgot"]
    assert public.heard() == ungranted.heard() == []
    assert public.cursor == ungranted.cursor == before


def test_a_channel_does_not_hear_public_news_that_is_not_true_in_it(memory):
    inside = Subscriber(memory, "hr")
    memory.remember(claim("2025-01-01", "Berlin"), claim("2025-02-01", "Lisbon", **PRIVATE))
    inside.read()
    memory.remember(claim("2025-03-01", "Porto"))
    assert sorted(inside.heard()) == [(ADDED, "Porto"), (ENDED, "Lisbon")]


@pytest.mark.parametrize(
    "remove", [lambda memory: memory.delete(2, "town"), lambda memory: memory.report_channel("town", "private")]
)
def test_a_removal_reaches_stored_events_and_says_what_to_drop(memory, drain, public, remove):
    memory.store(turn(1, "lives_in = Berlin"), turn(2, "lives_in = Zanzibar", channel="town"))
    drain()
    assert "Zanzibar" in str(public.catch_up())
    remove(memory)
    assert public.catch_up() == public.wanted()
    assert "Zanzibar" not in str(public.copy)
    assert set(Subscriber(memory).heard()) == {(ADDED, "Berlin"), (ENDED, "removed")}


def test_forgetting_names_the_member_and_erasing_leaves_only_a_hash(memory, public):
    memory.remember(*(claim("2025-01-01", "Zanzibar", key, subject="u-quill") for key in ("lives_in", "likes")))
    hashed = {"subject_sha256": hashlib.sha256(b"u-quill").hexdigest()}
    public.read()
    forget(memory.database, "default", "u-quill", key="likes")
    assert public.read()[-1]["data"] == hashed | {"subject": "u-quill", "everything": False}
    erase_person(memory.database, "default", "u-quill")
    told = {event["type"]: event["data"] for event in public.read()}
    assert told["member.forgot"] == hashed | {"subject": None, "everything": True}
    assert told[ENDED]["status"] == "removed"
    for word in ("Zanzibar", "quill"):
        assert word not in str(Subscriber(memory).read()) + memory.everything_stored()


def test_a_night_is_announced_without_its_counts(memory, public):
    memory.remember(claim("2025-01-01", "Berlin", **PRIVATE))
    memory.consolidate()
    (event,) = public.read()
    ((started_at,),) = memory.sql("select started_at from consolidations")
    assert (event["type"], event["data"]) == ("consolidation.finished", {"started_at": started_at})


def test_only_a_cursor_that_has_missed_expired_events_is_refused(memory, public):
    memory.remember(claim("2025-01-01", "tea", "likes"))
    behind, inside = Subscriber(memory), Subscriber(memory, "hr")
    behind.read()
    memory.remember(claim("2025-01-01", "Berlin"))
    public.read(), inside.read()
    memory.remember(claim("2025-02-01", "Lisbon", **PRIVATE))
    memory.sql("update events set at = at - interval '31 days'")
    memory.remember(claim("2025-01-01", "jazz", "likes"))
    expire(memory.database, "default")
    assert public.heard() == Subscriber(memory).heard() == Subscriber(memory, "hr").heard() == [(ADDED, "jazz")]
    for each in (behind, inside):
        with pytest.raises(CursorGone):
            each.read()
    assert memory.sql("select count(*) from events") == [(3,)]


def test_loading_an_export_ends_every_cursor(memory, public):
    memory.remember(claim("2025-01-01", "Berlin"))
    copy = Subscriber(Memory(memory.database, "copy"))
    public.read(), copy.read()
    lines = "\n".join(exported(memory.database, "default")).encode()
    erase_tenant(memory.database, "default")
    for each in (public, copy):
        load(memory.database, each.memory.tenant, io.BytesIO(lines))
        with pytest.raises(CursorGone):
            each.read()


@pytest.mark.parametrize("has_events", [True, False])
def test_erasing_a_tenant_ends_every_cursor_each_time(memory, has_events):
    for home in ("Berlin", "Lisbon"):
        memory.remember(claim("", home) | {"ts": memory.now().isoformat()})
        if not has_events:
            memory.sql("delete from events")  # As for facts from before there were any.
        before = Subscriber(memory)
        before.read()
        erase_tenant(memory.database, "default")
        after = Subscriber(memory)
        assert after.heard() == []
        memory.remember(claim("", "jazz", "likes") | {"ts": memory.now().isoformat()})
        with pytest.raises(CursorGone):
            before.read()
        assert after.heard() == [(ADDED, "jazz")]


def test_the_route_and_the_client(api, memory):
    token = api.token("read")
    with Client(api.url, token, spool=False) as client:
        start = client.events()["cursor"]
        memory.remember(claim("2025-01-01", "Berlin"), claim("2025-02-01", "Lisbon", **PRIVATE))
        page = client.events(start, channel="hr")
        assert [(event["type"], event["data"]["value"]) for event in page["events"]] == [(ADDED, "Berlin")]
        assert client.events("latest") == client.events(page["cursor"]) == page | {"events": []}
        with pytest.raises(FactfoldError, match="another installation") as refusal:
            client.events(str(uuid4()))
    assert refusal.value.status == 410
    assert "Lisbon" in api.get("/v1/events", api.token("read", channels=["hr"]), channel="hr").text
    for cursor in (start, page["cursor"]):
        assert api.get("/v1/events", api.token("read", tenant="other"), cursor=cursor).status_code == 410
    assert api.get("/v1/events", token, cursor="7").status_code == 422
    assert api.get("/v1/events", api.token("write")).status_code == 403


def test_opening_a_channel_is_a_backfill_and_closing_it_is_not(memory):
    memory.remember(claim("2025-01-01", "Berlin", **PRIVATE))
    memory.report_channel("hr", "public")
    assert memory.sql("select type, backfill from events where audience = ''") == [(ADDED, True)]
    memory.sql("delete from events")
    memory.report_channel("hr", "private", "2026-02-01T00:00:00Z")
    assert memory.sql("select type, backfill from events where audience = ''") == [(ENDED, False)]


def test_a_change_of_the_catalogue_is_a_backfill(memory):
    memory.remember(claim("2025-01-01", "Acme", "gig"))
    memory.sql("delete from events")
    extend_catalogue(memory.database, "default", '[employer]\naliases = ["gig"]')
    assert memory.sql("select distinct backfill from events") == [(True,)]
