import pytest
from playwright.sync_api import expect

from tests.factfold.console.workspace import disputes, lessons, look_alikes

pytestmark = pytest.mark.browser


def typed(page, *pieces):
    with page.expect_navigation():
        for piece in pieces:
            page.keyboard.type(piece)
            page.keyboard.press("Enter")


def in_hand(page):
    """The number, among those of the page, of the entry that has the focus."""
    return page.evaluate("[...document.querySelectorAll('article')].indexOf(document.activeElement.closest('article'))")


def test_a_ruling_its_undoing_and_the_next_ruling_are_on_one_entry_which_keeps_its_place(memory, signed_in):
    disputes(memory, 30)
    page = signed_in("review")
    for pieces, told in ((("jjjjakim", "sure"), "Oslo"), (("ua slip",), "Leeds"), (("rnot so",), "Leeds")):
        typed(page, *pieces)
        assert in_hand(page) == 3
        expect(page.locator(":focus").get_by_role("status")).to_have_text(f"Readers are now told: {told}")
        expect(page.get_by_role("status")).to_be_in_viewport(ratio=1)
    assert memory.sql("select subject, action from rulings order by id") == [("U26", "accept"), ("U26", "reject")]
    typed(page, "jathe next")
    assert (in_hand(page), memory.values(subject="U25")) == (3, ["Oslo"])


def test_no_entry_is_skipped_when_a_colleague_rules_above_or_on_a_later_page(memory, signed_in):
    disputes(memory, 30)
    kim, lee = signed_in("review"), signed_in("review")
    typed(lee, "jalee", "sure")
    typed(lee, "jasure")
    typed(kim, "jjjjakim", "sure")
    kim.keyboard.press("j")
    expect(kim.locator(":focus h2")).to_contain_text("U25")
    typed(kim, "j" * 25)
    typed(kim, "jjasure")
    assert (in_hand(kim), memory.values(subject="U5"), "after=" in kim.url) == (1, ["Oslo"], True)


@pytest.mark.parametrize("width", [1280, 360])
@pytest.mark.parametrize(
    ("address", "first", "second", "record"),
    [
        ("review", "a", "r", "select action, actor, undone_at from rulings"),
        ("conflict?id=", "a", "r", "select action, actor, undone_at from rulings"),
        ("review/lessons", "a", "u", "select review, reviewed_by from summaries order by id"),
        ("review/verdicts", "d", "s", "select same, decided_by from verdicts order by subject"),
    ],
)
def test_a_stale_form_is_refused_in_view_and_no_key_overrules_the_colleague_unread(
    memory, drain, signed_in, address, first, second, record, width
):
    if "lessons" in address:
        lessons(memory, drain, 8)
    else:
        (look_alikes if "verdicts" in address else disputes)(memory, 8)
    if address.endswith("="):
        address += memory.read("conflicts")[0]["id"][:8]
    kim, lee = signed_in(address), signed_in(address)
    lee.set_viewport_size({"width": width, "height": 600})
    typed(kim, f"jjjjjj{first}kim", "sure")
    kims = memory.sql(record)
    typed(lee, f"jjjjjj{first}lee", "my own long reason")

    expect(lee.get_by_role("alert")).to_be_in_viewport(ratio=1)
    expect(lee.locator(":focus")).to_contain_text("nothing was changed")
    expect(lee.locator("article:focus-within").get_by_label("Reason")).to_have_value("my own long reason")
    posts = []
    lee.on("request", lambda request: request.method == "POST" and posts.append(request))
    for keys in (second, f"{second}just checked again\n", "\n"):
        lee.keyboard.type(keys)
    lee.keyboard.press("Escape")
    lee.keyboard.press(second)
    expect(lee.locator(":focus")).to_contain_text("nothing was changed")
    assert (posts, memory.sql(record)) == ([], kims)

    with lee.expect_navigation():
        for key in ("Tab", "Space", second):
            lee.keyboard.press(key)
    assert len(posts) == 1 and memory.sql(record) != kims


def test_enter_twice_sends_once(memory, signed_in):
    disputes(memory, 2)
    page = signed_in("review")
    # A listener on the window hears what the page's own have decided, and keeps the page from leaving meanwhile.
    page.evaluate("""() => {
        window.sent = [];
        addEventListener("submit", (event) => { sent.push(!event.defaultPrevented); event.preventDefault(); });
    }""")
    page.keyboard.type("jakim\nsure\n\n")
    assert page.evaluate("sent") == [True, False]


@pytest.mark.parametrize("leave", ["by signing out", "as another token signs in"])
def test_the_next_analyst_does_not_inherit_a_name(memory, api, signed_in, leave):
    disputes(memory, 2)
    page, token = signed_in(), api.token("review")
    page.goto(f"{api.url}/console/review?token={token}")
    typed(page, "jakim", "sure")
    expect(page.get_by_label("Your name").last).to_have_value("kim")
    if leave == "by signing out":
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
    else:
        token = api.token("review")
    page.goto(f"{api.url}/console/review?token={token}")
    expect(page.get_by_label("Your name")).to_have_value("")


def test_choosing_an_audience_or_a_rule_keeps_the_page_and_its_filters(memory, api, signed_in):
    disputes(memory, 2)
    disputes(memory, 2, "team", channel="D1", visibility="private")
    page = signed_in("person?id=U1", channels=["D1"])
    with page.expect_navigation():
        page.get_by_label("Audience", exact=True).select_option("D1")
    assert page.url.endswith("/person?id=U1&channel=D1")
    page.goto(f"{api.url}/console/?subject=U1&key=team&channel=D1")
    page.get_by_role("link", name="lower authority").click()
    assert page.url.endswith("/?subject=U1&key=team&channel=D1&rule=lower_authority")
    with page.expect_navigation():
        page.get_by_label("Audience", exact=True).select_option("")
    assert page.url.endswith("/?subject=U1&key=team&rule=lower_authority&channel=")


def test_arrows_reach_any_audience_and_enter_chooses_it(memory, signed_in):
    for channel in ("D1", "D2"):
        disputes(memory, 1, channel=channel, visibility="private")
    page = signed_in("review/lessons", all_channels=True)
    page.get_by_label("Audience", exact=True).focus()
    with page.expect_navigation():
        for key in ("ArrowDown", "ArrowDown", "Enter"):
            page.keyboard.press(key)
    assert page.url.endswith("/review/lessons?channel=D2")
