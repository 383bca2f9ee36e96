"""Slack messages in their documented shapes, each with the role and the text that it is stored with."""


def text(words, **more):
    return {"type": "text", "text": words} | more


def run(*elements, kind="section"):
    return {"type": f"rich_text_{kind}", "elements": list(elements)}


def rich(*parts):
    return {"type": "rich_text", "elements": list(parts)}


def section(words):
    return {"type": "section", "text": {"type": "mrkdwn", "text": words}}


BOT = {"subtype": "bot_message", "bot_id": "B2", "user": None, "text": ""}
APP = {"bot_id": "B9", "app_id": "A9"}
TABLE = {"type": "table", "rows": [[{"type": "raw_text", "text": "a<b"}, rich(run(text("two")))]]}
INLINE = [
    {"type": "user", "user_id": "U2"},
    text(" <@U1> & "),
    {"type": "channel", "channel_id": "C1"},
    text(" "),
    {"type": "link", "url": "https://a.example/?a&b", "text": "docs"},
    {"type": "emoji", "name": "wave"},
    text("Leeds", style={"strike": True, "bold": True}),
]
PARTS = [run(text("I am\nvegan"), kind="quote"), run(text("ls"), kind="preformatted"), run(run(text("a")), kind="list")]
FIELDS = {"type": "section", "fields": [{"text": "eu"}], "accessory": {"type": "button", "text": {"text": "Go"}}}
BUTTONS = {"type": "actions", "elements": [{"type": "button", "text": {"text": "Retry"}}]}
CONTEXT = {"type": "context", "elements": [{"type": "image", "alt_text": "logo"}, {"text": "by <@U2>"}]}

MESSAGES = [
    (
        {"text": "", "blocks": [rich(run(*INLINE))]},
        "user",
        "@Ben <@U1> & #general docs (https://a.example/?a&b):wave:~Leeds~",
    ),
    ({"text": "", "blocks": [rich(*PARTS)]}, "user", "> I am\n> vegan\n```ls```\n• a"),
    ({"text": "*hi*", "blocks": [rich(run(text("hi", style={"bold": True})))]}, "user", "*hi*"),
    ({"text": "owners:", "blocks": [rich(run(text("owners:"))), TABLE]}, "user", "owners:\na<b | two"),
    ({"text": "pasted", "attachments": [{"blocks": [TABLE]}]}, "user", "pasted\na<b | two"),
    ({"text": "see", "attachments": [{"is_share": True, "blocks": [TABLE]}, {"text": "a preview"}]}, "user", "see"),
    (
        APP | {"text": "I moved", "blocks": [rich(run(text("I moved")))], "attachments": [{"text": "ad"}]},
        "user",
        "I moved",
    ),
    (APP | {"text": "", "attachments": [{"text": "off today"}]}, "user", "off today"),
    (APP | {"text": "Noted", "user": "UBOT"}, "assistant", "Noted"),
    (APP | {"text": "Noted", "user": "U404"}, "assistant", "Noted"),
    (BOT | {"text": "Alert", "blocks": [section("disk full")]}, "assistant", "Alert\ndisk full"),
    (BOT | {"text": "Disk full", "blocks": [section("*disk* full on db1")]}, "assistant", "*disk* full on db1"),
    (BOT | {"text": "This content can't be displayed.", "blocks": [section("up")]}, "assistant", "up"),
    (
        BOT | {"blocks": [FIELDS, BUTTONS, CONTEXT, {"type": "markdown", "text": "# ok"}]},
        "assistant",
        "eu\nby @Ben\n# ok",
    ),
    (BOT | {"attachments": [{"fallback": "[no preview]", "blocks": [section("down")]}]}, "assistant", "down"),
    (
        BOT | {"text": "Build", "attachments": [{"text": "red"}, {"from_url": "u", "text": "ad"}]},
        "assistant",
        "Build\nred",
    ),
    (BOT | {"text": "odd", "blocks": [7, {"type": [], "elements": {}}, {"type": "table"}]}, "assistant", "odd"),
]
