import csv
import html
import io
import re
from datetime import date, timedelta

import pytest

from storage import conflict_log
from tests.factfold.console.test_pages import Browser
from tests.memory import claim, turn

HOSTILE = ';=3+3;x,"+1\n@SUM(1);"=2'


@pytest.fixture
def analyst(api):
    return Browser(api, api.token("review", all_channels=True))


@pytest.fixture
def filled(memory):
    days = [date(2025, 1, 1) + timedelta(days=9 * number) for number in range(12)]
    memory.remember(*(claim(day, f"team {day}", "team") for day in days))
    memory.remember(*(claim(day, f"zone {day}", "timezone", channel="D1", visibility="dm") for day in days[:5]))
    memory.remember(claim("2025-01-11", "late", "team"))
    memory.sql("update claims set extractor = 'worse <b>' where said_at > '2025-03-01'")
    return memory


def links(text, pattern):
    return [(html.unescape(address), *rest) for address, *rest in re.findall(pattern, text)]


def bars(text):
    return links(text, r'<a href="/console/([^"]*)"[^>]*><title>(.*?): (\d+)</title>')


@pytest.mark.parametrize(
    "query", ["", "all_audiences=1", "channel=D1&since=2025-01-10T06:00&until=2025-04-01", "outcome=void"]
)
def test_each_bar_and_count_opens_exactly_its_entries(analyst, filled, query):
    counts = links(analyst.get(f"?count_by=week,extractor&{query}"), r'"figure"><a href="/console/(.*?)">(\d+)')
    charts = analyst.get(f"charts?{query}")
    assert counts and sum(int(bar[-1]) for bar in bars(charts)) == 3 * sum(int(count) for _, count in counts)
    for address, *_, count in (*bars(charts), *counts):
        assert analyst.get(address).count("<article") == int(count), address
    assert "style=" not in charts and "<style" not in charts and "worse <b>" not in charts


def test_a_long_log_is_counted_in_part_and_says_so(analyst, filled, monkeypatch):
    def total(text):
        return sum(int(count) for _, label, count in bars(text) if label.startswith("team"))

    monkeypatch.setattr(conflict_log, "READ_FOR_A_PAGE", 8)
    monkeypatch.setattr(conflict_log, "LEAST_COUNTED", 3)
    recent = analyst.get("charts")
    earlier, whole = (
        analyst.get(html.unescape(re.search(f'href="/console/([^"]*)">{words}', recent)[1]))
        for words in ("Go further back", "count all of it")
    )
    assert [total(each) for each in (recent, earlier, whole)] == [8, 4, 12]
    assert ["counts only from" in each for each in (recent, earlier, whole)] == [True, False, False]
    # A filter that fits only old entries, or only a few, still shows them.
    assert [total(analyst.get(f"charts?{query}")) for query in ("extractor=none", "outcome=void")] == [7, 1]
    assert all(analyst.get(address).count("<article") == int(count) for address, _, count in bars(recent))


def test_nothing_hints_at_a_private_channel_without_the_grant(api, filled):
    public = Browser(api, api.token("review"))
    for page in ("?", "?count_by=key&", "charts?", "log.csv?"):
        text = public.get(f"{page}all_audiences=1").replace('<option value="timezone">', "")
        assert "team" in text and not re.search("timezone|D1|All audiences", text)


def test_an_entry_leads_to_its_own_audience_and_a_rule_keeps_the_filters(analyst, filled):
    text = analyst.get("?all_audiences=1&key=timezone")
    assert "zone 2025" in analyst.get(html.unescape(re.search(r'href="/console/(conflict\?.*?)"', text)[1]))
    assert analyst.get(html.unescape(re.search(r'"rule" href="/console/(.*?)"', text)[1])).count("<article") == 4


def test_void_entries_come_apart(analyst, filled):
    standing, void = analyst.get("").split("<h2>Void</h2>")
    assert (standing.count("<article"), void.count("<article")) == (12, 1)


def test_the_download_is_a_button_of_the_filter_form(analyst, filled):
    form = re.search(r'<form class="card filters.*?</form>', analyst.get(""), re.S)[0]
    assert 'formaction="/console/log.csv"' in form
    assert analyst.get("log.csv?all_audiences=1&key=timezone&subject=&count_by=").count("\n") == 5
    assert analyst.get("log.csv?all_audiences=1&count_by=key").split()[1:] == ['"team",12', '"timezone",4']
    assert 'name="since"' in analyst.get("log.csv?since=nonsense", 422)


@pytest.mark.parametrize("separator", ",;")
def test_the_csv_opens_whole_and_its_cells_stay_text(analyst, memory, separator):
    memory.store(turn(1, author_name="José"))
    memory.remember(claim("2025-01-01", "Leeds"), claim("2025-02-01", HOSTILE))
    memory.remember(claim("2025-01-01", "bike", "owns"), claim("2025-03-01", "bike", "owns", op="retract"))
    text = analyst.http.get("/console/log.csv", params={"separator": separator}, headers=analyst.headers).content
    assert text.startswith(b"\xef\xbb\xbfid")
    ending, change = csv.DictReader(io.StringIO(text.decode("utf-8-sig")), delimiter=separator)
    assert (ending["challenger_value"], ending["challenger_speaker_name"]) == ("no longer bike", "José")
    assert "3+3" in change["challenger_value"] and None not in change
    for opened_with in ",;":
        rows = list(csv.reader(io.StringIO(text.decode("utf-8-sig")), delimiter=opened_with))
        assert len(rows) == 3 and not [cell for row in rows for cell in row if re.match(r"\s*[=+@-]", cell)]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("Maya", ["U1"]), ("muller", ["U1"]), ("jose", ["U2"]), ("Alex Kim", ["U3", "U4"]), ("Secret", [])],
)
def test_the_person_filter_suggests_whom_a_name_may_mean(analyst, memory, typed, meant):
    for number, name in enumerate(("Maya Müller", "José Ruiz", "Alex Kim", "Alex Kim", "Sam Secret"), 1):
        place = {"channel": "D1", "visibility": "dm"} if "Secret" in name else {"channel": "general"}
        memory.store(turn(number, author=f"U{number}", author_name=name, **place))
        memory.remember(*(claim(day, day, subject=f"U{number}", **place) for day in ("2025-01-01", "2025-02-01")))
    text = analyst.http.get("/console/", params={"subject": typed, "key": "lives_in"}, headers=analyst.headers).text
    assert re.findall(r'<li><a href="/console/\?subject=(\w+)&amp;key=lives_in"', text) == meant
