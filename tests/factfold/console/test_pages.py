import csv
import html
import io
import re

import pytest

from tests.factfold.console.workspace import SCRIPT
from tests.memory import claim


class Browser:
    def __init__(self, api, token):
        self.http, self.headers = api.http, {"Authorization": f"Bearer {token}"}

    def get(self, page, status=200):
        response = self.http.get(f"/console/{page}", headers=self.headers)
        assert response.status_code == status, (page, response.text[-500:])
        return response.text

    def form(self, page):
        """The address and the hidden fields of the page's first signed form."""
        address, inside = re.search(
            r'<form class="signed" method="post" action="(.*?)">(.*?)</form>', self.get(page), re.S
        ).groups()
        hidden = re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', inside)
        return html.unescape(address), {name: html.unescape(value) for name, value in hidden}

    def send(self, form, headers=None, **fields):
        data = form[1] | {"actor": "kim", "reason": "checked"} | fields
        return self.http.post(form[0], data=data, headers=self.headers | (headers or {}))


@pytest.fixture
def analyst(api):
    return Browser(api, api.token("review"))


def test_a_link_with_a_token_for_all_tenants_says_which_token_to_make(api):
    answer = api.http.get("/console/", params={"token": api.token("read", tenant=None)})
    assert answer.status_code == 403 and "--tenant NAME" in answer.text and "set-cookie" not in answer.headers


def test_a_suggested_command_acts_on_the_tenant_that_is_shown(api):
    def commands(browser, page, status=200):
        return re.findall("<code>(factfold (?!up).*?)</code>", html.unescape(browser.get(page, status)))

    analyst, bot = (Browser(api, api.token(scope, tenant="big co")) for scope in ("review", "read"))
    found = [commands(analyst, page) for page in ("", "health", "review/lessons")]
    found += [commands(analyst, "?channel=hr", 404), commands(bot, "", 403)]
    assert all(found) and all(each.endswith(" --tenant 'big co'") for page in found for each in page)


def test_every_page_needs_a_review_token(api, pages):
    for page in (*pages, "log.csv"):
        assert "Leeds" not in Browser(api, "wrong").get(page, 401) + Browser(api, api.token("read", "write")).get(
            page, 403
        )


def test_no_page_shows_markup_or_a_private_channel_without_a_grant(analyst, api, pages, memory):
    (private,) = memory.read("conflicts", "D1", subject="cy")
    for page in (*pages, "person?id=cy", "log.csv"):
        text = analyst.get(page, 422 if "nonsense" in page else 200)
        shared = f"{page}{'&' if '?' in page else '?'}channel="
        notice = analyst.get(f"{shared}D1", 404)
        assert notice == analyst.get(f"{shared}D404", 404) and "your token may not read" in notice
        assert "zanzibar" not in text.lower() and (SCRIPT not in text or page == "log.csv")
    analyst.get(f"conflict?id={private['id']}&channel=D1", 404)
    granted = Browser(api, api.token("review", channels=["D1"]))
    for page in ("", "review", "review/verdicts", "log.csv"):
        assert "zanzibar" in granted.get(f"{page}?channel=D1").lower() and "zanzibar" not in granted.get(page).lower()
    address, fields = granted.form(f"conflict?id={private['id']}&channel=D1")
    own_proof = analyst.form("review")[1]["proof"]
    assert analyst.send((address, fields), proof=own_proof, action="accept").status_code == 404


def test_another_tenant_sees_empty_pages_that_say_what_to_do(api, pages):
    stranger = Browser(api, api.token("review", tenant="other"))
    for page in ("", "review", "review/lessons", "review/verdicts", "people", "person?id=ana", "rulings"):
        assert 'class="card empty"' in stranger.get(page)
    assert "factfold consolidate" in stranger.get("health")


def test_a_form_from_elsewhere_changes_nothing(analyst, pages, memory):
    form = analyst.form("review")
    assert analyst.send(form, action="accept", proof="").status_code == 403
    assert analyst.send(form, {"Sec-Fetch-Site": "same-site"}, action="accept").status_code == 403
    assert memory.sql("select * from rulings") == []
    assert (
        analyst.http.post("/console/sign-in", data={"next": "https://example.org"}).headers["location"] == "/console/"
    )


def test_the_second_of_two_analysts_is_told_and_keeps_their_reason(analyst, pages, memory):
    form = analyst.form("review")
    assert analyst.send(form, action="accept").status_code == 303
    late = analyst.send(form, action="reject", actor="lee", reason="my own long reason")
    assert (late.status_code, "kim has ruled" in late.text, "my own long reason" in late.text) == (409, True, True)
    assert memory.values(key="allergy") == ["sesame"]


@pytest.mark.parametrize(
    ("page", "field"),
    [
        ("?since=soon", "since"),
        ("?since=2025-02-01&until=2025-01-01", "until"),
        ("?outcome=%00x", "outcome"),
        ("?said_in=D1", "said_in"),
        ("person?id=ana&true_on=0001-01-01", "true_on"),
        ("what-if?key=team&half_life_days=nan", "half_life_days"),
    ],
)
def test_a_bad_filter_gets_a_message_beside_its_field(analyst, page, field):
    assert re.search(rf'name="{field}"(?:(?!</label>).)*class="fault"', analyst.get(page, 422), re.S)


def test_filters_and_links_to_the_originals(analyst, pages):
    def count(query):
        return analyst.get(f"?{query}").count("<article")

    assert [count(each) for each in ("key=city&subject=Ana", "rule=newer_word&said_in=42", "open=1")] == [1, 1, 2]
    assert count("key=team&since=2025-02-01&until=2025-03-01") == 2
    assert "https://slack.com/archives/general/p1735689720000100" in analyst.get("")
    assert "https://discord.com/channels/7/42/300000" in analyst.get("")


def test_paging_skips_and_repeats_nothing(analyst, memory):
    memory.remember(*(claim(day, day, subject=f"U{n}") for n in range(45) for day in ("2025-01-01", "2025-02-01")))
    seen, page = [], ""
    while page is not None:
        text = analyst.get(page)
        seen += re.findall(r"conflict\?id=(\w+)", text)
        page = next(map(html.unescape, re.findall(r'rel="next" href="/console/(.*?)"', text)), None)
    assert sorted(seen) == sorted(entry["id"] for entry in memory.read("conflicts"))


def test_the_csv_holds_no_formula(analyst, pages):
    rows = list(csv.DictReader(io.StringIO(analyst.get("log.csv?key=lives_in"))))
    assert len(rows) == 3 and rows[-1]["challenger_value"].startswith("'=cmd|")


def test_lessons_verdicts_settings_and_parked_turns_are_acted_on(analyst, pages, memory):
    lesson, verdict = analyst.form("review/lessons"), analyst.form("review/verdicts")
    assert [analyst.send(lesson, action=each).status_code for each in ("approved", "rejected")] == [303, 409]
    assert [analyst.send(verdict, action=each).status_code for each in ("same", "different")] == [303, 409]
    assert (memory.summaries("lesson")[0]["review"], memory.values(key="likes")) == ("approved", ["New York City"])

    assert "4 versions of 2 values" in analyst.get("health")
    assert analyst.send(analyst.form("what-if?key=team&cardinality=many")).status_code == 303
    assert memory.values(key="team") == ["Search", "Billing"]

    assert memory.totals()["parked"] == 1
    analyst.send(("/console/health", lesson[1]))
    assert memory.totals()["parked"] == 0


def test_a_person_on_another_day_and_a_turn(analyst, pages):
    assert "<dd><bdi>Search (until 2025-02-01)" in analyst.get("person?id=Ana&true_on=2025-01-15")
    assert "Nothing had been recorded by then" in analyst.get("person?id=Ana&known_on=2025-01-15")
    told = analyst.get("turn?id=3")
    assert "Failed the value check" in told and "Prompt: user" in told and "poodle" in told


def test_a_ruling_over_http(api, pages, memory):
    path = f"/v1/conflicts/{memory.read('conflicts', outcome='disputed')[0]['id']}/ruling"

    def status(scope, actor):
        return api.post(path, api.token(scope), action="accept", actor=actor, reason="checked").status_code

    assert [status("read", "kim"), status("review", " "), status("review", "kim"), status("review", "lee")] == [
        403,
        422,
        200,
        409,
    ]
    assert memory.sql("select rule, overturned from memory_v1.overturns") == [("lower_authority", 1)]


def test_an_entry_names_the_model_that_judged_it_and_quotes_each_side_once(analyst, memory):
    memory.remember(claim("2025-01-01", "van", "owns"), claim("2025-02-01", "van", "owns", op="retract"))
    memory.sql("update claims set relation = 'ended', extractor = 'judge-1', quote = 'traded it' where op = 'retract'")
    page = analyst.get("")
    assert (page.count("judge-1"), page.count("traded it")) == (1, 1)
