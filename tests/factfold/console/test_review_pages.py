import html
import re

import pytest

from evals.scripted_model import default_script, status_error
from pipeline.extract.worker import WindowProcessor
from storage import health, metrics
from tests.factfold.console.test_pages import Browser
from tests.factfold.console.workspace import disputes, lessons, look_alikes
from tests.memory import claim, turn


@pytest.fixture
def analyst(api):
    return Browser(api, api.token("review", channels=["D1"]))


def words(page):
    return " ".join(html.unescape(re.sub(r"<.*?>", "", page)).split())


def through_every_page(analyst, page, pattern):
    seen = []
    while page is not None:
        text = analyst.get(page)
        seen += re.findall(pattern, text)
        page = next(map(html.unescape, re.findall(r'rel="next" href="/console/(.*?)["#]', text)), None)
    return seen


def retry(analyst):
    proof = re.search(r'name="proof" value="(\w+)"', analyst.get("health"))[1]
    assert analyst.send(("/console/health", {"proof": proof})).status_code == 303


@pytest.mark.parametrize("channel", [None, "D1"])
def test_the_queue_has_every_open_entry_once_by_importance_then_weight_then_time(analyst, memory, channel):
    for key in ("locker_number", "lives_in", "allergy", "desk"):
        disputes(memory, 13, key)
    disputes(memory, 9, "employer", confidence=0.7)
    disputes(memory, 9, "team", channel="D1", visibility="private")
    memory.remember(claim("2025-01-03", "Rome", subject="U1", speaker="cy", channel="D1"))
    tiers = {"allergy": 2, "locker_number": 0, "desk": 0}
    expected = sorted(
        memory.read("conflicts", channel, only_open=True),
        key=lambda row: (
            tiers.get(row["key"], 1),
            round(row["challenger_weight"] + 1e-9, 1),
            row["decided_at"],
            row["id"],
        ),
        reverse=True,
    )
    shown = through_every_page(analyst, f"review?channel={channel or ''}", r'data-key="o" href=".*?id=(\w+)')
    assert len(shown) > 60 and shown == [entry["id"] for entry in expected]


def test_every_lesson_verdict_and_parked_turn_is_on_one_page(analyst, memory, drain):
    lessons(memory, drain, 43)
    look_alikes(memory, 43)
    memory.sql("update windows set state = 'parked'")
    for page, pattern, count in (
        ("review/lessons", r"lessons\?id=(\w+)", 43),
        ("review/verdicts", r'name="about" value="(\w+)"', 43),
        ("health", r"turn\?id=(\w+)", 3 * 43),
    ):
        seen = through_every_page(analyst, page, pattern)
        assert len(seen) == len(set(seen)) == count, page


def test_private_verdicts_leave_no_gap_in_the_public_pages(analyst, memory):
    look_alikes(memory, 21)
    for when, value in (("2025-01-01", "New York City"), ("2025-02-01", "NYC")):
        memory.remember(
            *(claim(when, value, "likes", subject=f"A{n}", channel="D1", visibility="dm") for n in range(45))
        )
    assert [analyst.get(f"review/verdicts?start={start}").count("<article") for start in (0, 20)] == [20, 1]


@pytest.mark.parametrize(
    "page", ["review?after=x", "review?after=1_x_y_z", "health?start=-1", "review/lessons?start=1e9"]
)
def test_a_damaged_link_to_a_page_is_refused(analyst, page):
    assert "damaged" in analyst.get(page, 422)


def test_a_ruling_on_likes_against_dislikes_names_the_key(analyst, memory):
    memory.remember(claim("2025-01-01", "jazz", "likes"), claim("2025-01-02", "jazz", "dislikes", speaker="ben"))
    page = f"conflict?id={memory.read('conflicts')[0]['id']}"
    assert "Readers are now told: likes jazz" in words(analyst.get(page))
    analyst.send(analyst.form(page), action="accept")
    assert "Readers are now told: dislikes jazz" in words(analyst.get(page))


def test_what_readers_are_told_includes_a_value_that_is_yet_to_start(analyst, memory):
    memory.remember(claim("2025-01-01", "Leeds"), claim("2025-01-02", "Oslo", valid_from="2199-01-01T00:00:00Z"))
    page = analyst.get(f"conflict?id={memory.read('conflicts')[0]['id']}")
    assert "Readers are now told: Leeds, Oslo from 2199-01-01" in words(page)


def test_an_unknown_name_on_the_verdicts_page_is_told_beside_its_field(analyst):
    assert re.search(
        r'name="subject"(?:(?!</label>).)*nobody here', analyst.get("review/verdicts?subject=Zed", 422), re.S
    )


def test_a_reply_is_shown_below_the_root_of_its_thread_and_the_turn_that_it_answers(analyst, memory):
    day = 24 * 60
    memory.store(
        turn(1, "moving plans, everyone", author="ben"),
        turn(2, "are you in Oslo now?", author="ben", thread="1"),
        *(turn(day + n, f"aside {n}", author="cy", thread="1") for n in range(5)),
        turn(3 * day, "yes", thread="1", reply_to="2"),
    )
    memory.cut()
    memory.remember(claim("2025-01-01", "Leeds"), claim("2025-01-04", "Oslo", channel="general", turn=str(3 * day)))
    shown = re.findall(r'<p dir="auto">(.*?)</p>', analyst.get(""))
    assert shown == ["moving plans, everyone", "are you in Oslo now?", "aside 2", "aside 3", "aside 4", "yes"]
    assert "In reply to ben: are you in Oslo now?" in words(analyst.get(""))


@pytest.mark.parametrize(("status", "mended"), [(429, "provider"), (401, "at a new address")])
def test_retry_ends_a_pause_and_work_resumes(analyst, memory, scripted, drain, leases, extractor, status, mended):
    scripted.always(status_error(status, retry_after=3600))
    memory.store(turn(1, "lives_in = Leeds"))
    drain()
    scripted.respond = default_script
    assert "has been paused" in analyst.get("health")
    retry(analyst)
    assert WindowProcessor(memory.database, leases, extractor, mended).process_next()
    assert memory.values() == ["Leeds"] and "has been paused" not in analyst.get("health")


def test_health_shows_workers_that_have_stopped(analyst, memory):
    def warnings():
        return re.findall(r'role="alert"><b>(No worker \w+ \w+)', analyst.get("health"))

    memory.store(turn(1))
    memory.cut()
    assert warnings() == ["No worker is running"]
    with memory.database.connection() as connection:
        metrics.note_sweep(connection)
    assert warnings() == []
    memory.sql("update windows set due_at = now() - interval '5 minutes'")
    memory.sql("update tenant_service set served_at = now() - interval '5 minutes'")
    assert warnings() == ["No worker has taken"]
    memory.sql("update heartbeats set at = now() - interval '1 minute'")
    assert warnings() == ["No worker is running"]


def test_health_says_where_it_stopped_counting(analyst, memory, monkeypatch):
    memory.store(*map(turn, range(5)))
    disputes(memory, 5)
    assert "<b>5</b>turns pending" in analyst.get("health")
    monkeypatch.setattr(health, "TURNS_COUNTED", 3)
    monkeypatch.setattr(health, "CONFLICTS_READ", 4)
    page = analyst.get("health")
    assert "<b>3+</b>turns pending" in page and "the latest 4 entries" in page


def test_a_conflict_opens_by_any_start_of_its_id_that_is_its_own(analyst, memory):
    disputes(memory, 17)
    ids = [entry["id"] for entry in memory.read("conflicts")]
    assert ids[0] in analyst.get(f"conflict?id={ids[0][:8].upper()}")
    shared = max((id_[0] for id_ in ids), key=[id_[0] for id_ in ids].count)
    assert "Give more of it" in analyst.get(f"conflict?id={shared}", 422)
    analyst.get("conflict", 404)


def test_a_void_entry_is_set_apart(analyst, memory):
    memory.remember(claim("2025-01-01", "Leeds"), claim("2025-03-01", "Oslo"))
    assert "card entry void" not in analyst.get("")
    memory.remember(claim("2025-02-01", "Rome"))
    page = analyst.get("")
    assert page.count("card entry void") == page.count("has no effect") == memory.outcomes().count("void") == 1


def test_a_channel_as_a_subject_is_named_only_to_those_who_may_read_it(analyst, api, memory):
    memory.store(turn(1, channel="C01"), turn(2, channel="D1", visibility="private"))
    memory.sql("update channels set name = case id when 'C01' then 'launch' else 'layoffs' end")
    for subject in ("channel:C01", "channel:D1"):
        memory.remember(*(claim(day, day, "deadline", subject=subject) for day in ("2025-01-01", "2025-02-01")))
    public = words(Browser(api, api.token("review")).get(""))
    assert "#launch · deadline" in public and "layoffs" not in public and "channel:C01" not in public
    assert "#layoffs · deadline" in words(analyst.get("?channel=D1"))
