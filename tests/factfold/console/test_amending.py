import html
import re

import pytest

from tests.factfold.console.test_pages import Browser
from tests.memory import claim, turn


@pytest.fixture
def analyst(api):
    return Browser(api, api.token("review"))


def pages_from(analyst, page, relation="next"):
    while page is not None:
        yield (text := analyst.get(page))
        page = next(map(html.unescape, re.findall(rf'rel="{relation}" href="/console/(.*?)"', text)), None)


def listed(text):
    return re.findall(r'<li><a href="/console/person\?id=([^"]+)"', text)


def test_a_fact_is_amended_on_its_persons_page_once_and_a_stale_form_is_refused(analyst, memory):
    memory.remember(claim("2025-01-01", "Leeds"))
    form = analyst.form("person?id=ana")
    assert [analyst.send(form, action="set", value="York").status_code for _ in range(2)] == [303, 303]
    late = analyst.send(form, action="wrong", actor="lee", reason="my own long reason")
    assert (late.status_code, "kim has ruled" in late.text, "my own long reason" in late.text) == (409, True, True)
    assert (memory.values(), memory.sql("select count(*), count(token) as signed from rulings")) == (["York"], [(1, 1)])
    assert "in place of <bdi>Leeds" in analyst.get("rulings")
    assert analyst.send(analyst.form("person?id=ana"), action="undo").status_code == 303
    assert memory.values() == ["Leeds"]


def test_amending_and_the_trail_over_http(api, memory):
    memory.remember(*(claim("2025-01-01", value, "likes") for value in ("tea", "jam", "figs")))
    memory.remember(claim("2025-01-01", "Zanzibar", channel="D1", visibility="dm"))
    token, signed = api.token("review"), {"action": "wrong", "actor": "kim", "reason": "checked"}

    def amend(fact, token=token, **more):
        return api.post(f"/v1/facts/{fact['id']}/ruling", token, **signed | more).status_code

    def get(path):
        return api.http.get(f"/v1/{path}", headers={"Authorization": f"Bearer {token}"})

    first, *others = memory.read("facts")
    (private,) = memory.read("facts", "D1", key="lives_in")
    version = get(f"facts/{first['id']}").json()["version"]
    assert [amend(first, api.token("read")), amend(private, channel="D1"), amend(first, action="set")] == [
        403,
        404,
        422,
    ]
    assert [amend(each) for each in others] + [amend(first, version=version)] == [200, 200, 409]
    assert amend(first, version=get(f"facts/{first['id']}").json()["version"]) == 200
    assert amend(private, api.token("review", channels=["D1"]), channel="D1") == 200
    page = get("rulings?limit=2").json()
    rest = get(f"rulings?limit=2&cursor={page['next_cursor']}").json()
    assert (page["rulings"] + rest["rulings"], rest["next_cursor"]) == (get("rulings").json()["rulings"], None)
    assert (len(rest["rulings"]), get("rulings?cursor=x").status_code) == (1, 422)
    assert get("overturns").json() == {"overturns": []}
    assert memory.sql("select kind, count(token) from memory_v1.rulings group by 1") == [("fact", 3)]


def test_what_if_refuses_an_edited_field_and_a_mistyped_key(analyst, memory):
    memory.remember(claim("2025-01-01", "Leeds"))
    form = analyst.form("what-if?key=lives_in&half_life_days=900")
    edited = analyst.send(form, half_life_days="9")
    assert (edited.status_code, "nothing was applied" in edited.text) == (409, True)
    assert "No key here is called livs" in analyst.get("what-if?key=livs&half_life_days=9", 422)
    assert (analyst.send(form, key="livs").status_code, memory.sql("select * from rulings")) == (422, [])
    assert [analyst.send(form).status_code for _ in range(2)] == [303, 303]
    assert analyst.get("rulings").count("half_life_days = 900") == 1


def test_people_rulings_and_a_timeline_are_paged(analyst, memory):
    memory.store(*(turn(n, author=f"U{n}", author_name=f"Name {n % 70}") for n in range(130)))
    memory.remember(*(claim("2025-01-01", "Leeds", subject=f"U{n}") for n in range(250)))
    found = [id_ for text in pages_from(analyst, "people") for id_ in listed(text)]
    assert sorted(found) == sorted(f"U{n}" for n in range(250))

    memory.remember(*(claim(f"{1900 + n}-01-01", f"team {n}", "team") for n in range(90)))
    memory.remember(*(claim("2025-01-01", "yes", f"a{n}") for n in range(60)))
    first, second = pages_from(analyst, "person?id=ana")
    earlier = list(pages_from(analyst, "person?id=ana&start=team", "prev"))[1:]
    shown = re.findall(r'id="fact-(\w+)"', "".join([first, second, *earlier]))
    assert sorted(shown) == sorted(fact["id"] for fact in memory.read("facts", subject="ana", history=True))

    memory.sql(
        "insert into rulings (tenant, kind, action, key, value, channels, actor, reason, ruled_at)"
        " select 'default', 'setting', 'tune', 'team', 'v', '{}', 'kim', 'why ' || n, now()"
        " from generate_series(1, 230) as n"
    )
    assert sorted(map(int, re.findall(r"why (\d+)", "".join(pages_from(analyst, "rulings"))))) == [*range(1, 231)]


def test_a_name_brings_suggestions_that_tell_people_apart(analyst, memory):
    names = {"U1": "Maya Müller", "U2": "José Silva", "U3": "Alex Kim", "U4": "Alex Kim"}
    memory.store(*(turn(int(id_[1]), author=id_, author_name=name, channel=f"C{id_}") for id_, name in names.items()))
    memory.store(turn(8, author="U2", author_name="Secret", channel="D1", visibility="dm"))
    memory.store(turn(9, channel="C01", channel_name="launch"))
    memory.remember(*(claim("2025-01-01", "Leeds", subject=id_) for id_ in (*names, "channel:C01", "project:atlas")))
    wanted = {"Maya": ["U1"], "muller": ["U1"], "jose": ["U2"], "Alex Kim": ["U3", "U4"], "Secret": [], "'\\:*": []}
    wanted |= {"atl": ["project%3Aatlas"], "laun": ["channel%3AC01"]}
    for page in ("people?name=", "person?id="):
        assert {name: listed(analyst.get(page + name)) for name in wanted} == wanted
    assert all(f"#C{id_}" in analyst.get("person?id=Alex Kim") for id_ in ("U3", "U4"))
    assert "<h1><bdi>#launch" in analyst.get("person?id=channel:C01")


def test_an_earlier_day_shows_what_held_then_with_its_weight_and_source_then(analyst, memory):
    said = [("2024-01-01", "Leeds", "lives_in"), ("2025-06-01", "Leeds", "lives_in"), ("2025-07-01", "tea", "likes")]
    memory.remember(*(claim(*each, channel="general", turn=f"t{n}") for n, each in enumerate(said)))
    (fact,) = memory.read("facts", key="lives_in")
    page = analyst.get("person?id=ana&true_on=2024-12-30")
    assert f"weight {2 ** (-365 / fact['half_life_days']):.2f}" in page
    assert ("id=t0" in page, "id=t1" in page, "<bdi>tea" in page, "<dd><bdi>Leeds" in page) == (
        True,
        False,
        False,
        True,
    )
