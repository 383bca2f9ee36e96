"""A small workspace with every kind of entry, and text that is long, right-to-left or hostile."""

from evals.scripted_model import claims, completion, default_script, proposal
from tests.memory import claim, turn
from tests.pipeline.chats import correction

SCRIPT = '<script>window.hacked=1</script><img src=x onerror="window.hacked=1">'
LONG = "Llanfair" * 60
SAID = {
    "I live in Leeds, right by the canal": ("me", "lives_in", "Leeds"),
    "pretty sure Ana moved to Oslo last month": ("Ana", "lives_in", "Oslo"),
    "careful with the cake, Ana is allergic to sesame": ("Ana", "allergy", "sesame"),
    "أنا أسكن في القاهرة منذ سنوات": ("me", "lives_in", "القاهرة"),
    "انتقلت إلى عمّان (الأردن) هذا الصيف!": ("me", "lives_in", "عمّان (الأردن)"),
    "I might get a dog": ("me", "pet", "poodle"),
}


def respond(request):
    if "this one breaks the model" in request.texts:
        return completion("nonsense")
    found = []
    for n, text in request.turns.items():
        if text in SAID:
            who, key, value = SAID[text]
            found.append(proposal(n, key, value, text, subject=who))
    return claims(*found) if found else default_script(request)


def fill(memory, scripted, drain):
    scripted.respond = respond
    ana, ben = {"author_name": "Ana"}, {"author": "ben", "author_name": "Ben"}
    layla = {"author": "layla", "author_name": "ليلى حسن"}
    texts = list(SAID)
    memory.store(
        turn(1, "where is everyone based?", **ben),
        turn(2, texts[0], **ana, id="1735689720.000100"),
        turn(3, texts[5], **ben),
        turn(50_000, "should we invite Ana to the Leeds meetup?", **layla),
        turn(50_001, texts[1], **ben),
        turn(70_000, texts[2], **ben),
        turn(80_000, texts[3], **layla, channel="42", guild_id="7"),
        turn(300_000, texts[4], **layla, channel="42", guild_id="7"),
        turn(310_000, "this one breaks the model", **ben),
        *correction(320_000),
    )
    drain()
    eve = {"subject": f"eve{SCRIPT}", "channel": SCRIPT}
    memory.remember(
        *(claim(f"2025-0{month}-01", team, "team") for month, team in enumerate(("Search", "Billing") * 2, 1)),
        claim("2025-01-01", "New York City", "likes"),
        claim("2025-02-01", "NYC", "likes"),
        claim("2025-01-01", SCRIPT, **eve),
        claim("2025-01-02", f"=cmd|{LONG}", **eve),
        claim("2025-01-01", "Zanzibar", subject="cy", channel="D1", visibility="private"),
        claim("2025-01-02", "Zanzibar City", subject="cy", channel="D1", speaker="ben"),
    )
    memory.consolidate()


def disputes(memory, count, key="lives_in", **more):
    """Give each of so many people an open conflict. The queue has the highest number first."""
    for when, value, by in (("2025-01-01", "Leeds", {}), ("2025-01-02", "Oslo", {"speaker": "ben"})):
        memory.remember(
            *(
                claim(when, value, key, subject=f"U{n}", ts=f"{when}T{n // 60:02}:{n % 60:02}:00Z", **by, **more)
                for n in range(count)
            )
        )


def lessons(memory, drain, count):
    memory.store(*(each for n in range(count) for each in correction(1000 * n + 1)))
    drain()
    memory.consolidate()


def look_alikes(memory, count):
    """Give each of so many people the same pair of values, so that all the verdicts have one id."""
    for when, value in (("2025-01-01", "New York City"), ("2025-02-01", "NYC")):
        memory.remember(*(claim(when, value, "likes", subject=f"U{n}") for n in range(count)))
