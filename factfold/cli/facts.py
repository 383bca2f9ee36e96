"""Commands that list turns and facts, and explain one of them."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Annotated

import typer

from conflict.claims import USER_LIST
from factfold.cli.conflicts import show_conflicts
from factfold.cli.database import open_reader
from factfold.cli.failures import BadInput
from factfold.cli.options import (
    Channel,
    Json,
    KnownAt,
    Moment,
    Since,
    Subject,
    Tenant,
    Until,
    moment_option,
    optional_name,
)
from factfold.cli.output import SHORT_ID, Row, counted, day, listing, minute, named, say, say_lines, table, write_json
from factfold.cli.trail import show_trail
from pipeline.text.cleaning import clean
from pipeline.text.remarks import shortened

CUT_CHARACTERS = 140

app = typer.Typer()


@app.command()
def turns(
    channel: Channel = None,
    thread: Annotated[str | None, optional_name("ID", "Only this thread, with its root.")] = None,
    since: Since = None,
    until: Until = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """List the turns of all public channels, or of one channel."""
    from pipeline.read.lookups import linked_turns

    with (
        open_reader(tenant, channel) as reader,
        closing(linked_turns(reader, thread=thread, since=since, until=until)) as rows,
    ):
        listing(
            rows,
            json,
            ("id", "channel", "author", "time (UTC)", "text"),
            lambda row: (row["id"], named(row, "channel"), named(row, "author"), minute(row["ts"]), row["text"]),
            if_empty="No turns here. `factfold import PATH` stores some; --channel shows a private channel's.",
        )


@app.command()
def facts(
    subject: Subject = None,
    channel: Channel = None,
    key: Annotated[str | None, optional_name("KEY", "Only this key.")] = None,
    value: Annotated[str | None, optional_name("TEXT", "Only values that hold these whole words.")] = None,
    as_of: Annotated[Moment, moment_option("What was true then.")] = None,
    known_at: KnownAt = None,
    history: Annotated[bool, typer.Option("--history", help="Every version, whatever its status.")] = False,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """List the facts that hold."""
    from pipeline.read.lookups import facts_with_value

    with open_reader(tenant, channel) as reader:
        asked = {"subject": reader.subject_called(subject), "key": key, "as_of": as_of, "known_at": known_at}
        with closing(facts_with_value(reader, value, history=history, **asked)) as rows:
            show_facts(rows, json, "No facts here. `factfold status` shows what is pending; --history, every version.")


@app.command()
def why(
    fact: Annotated[str | None, typer.Argument(help="A fact's id, or its first characters.")] = None,
    turn: Annotated[str | None, typer.Option(metavar="ID", help="A message's id.")] = None,
    channel: Channel = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Tell one fact's whole story, or what became of one message."""
    from pipeline.read import explain

    if fact and not turn:
        with open_reader(tenant, channel) as reader:
            found = explain.of_fact(reader, clean(fact))
        stories = [found] if found else []
        unknown = f"no fact has the id {fact}. `factfold facts --history` lists them."
    elif turn and not fact:
        with open_reader(tenant, channel) as reader:
            stories = explain.of_turn(reader, clean(turn))
        unknown = f"no turn has the id {turn}. `factfold turns` lists them."
    else:
        raise typer.BadParameter("give a fact's id, or --turn ID")
    if not stories:
        raise BadInput(f"{unknown} If it is private, name its --channel.")
    if json:
        write_json(stories)
        return
    explain_one = _explain_fact if fact else _explain_turn
    for number, story in enumerate(stories):
        if number:
            say()
        explain_one(story)


def show_facts(rows: Iterable[Row], as_json: bool = False, if_empty: str | None = None) -> None:
    listing(
        rows,
        as_json,
        ("id", "subject", "key", "value", "status", "from", "to", "weight"),
        lambda row: (
            *(row["id"][:SHORT_ID], named(row, "subject"), row["key"], row["value"], row["status"]),
            *(day(row["valid_from"]), day(row["valid_to"]), f"{row['weight']:.2f}"),
        ),
        if_empty=if_empty,
    )


def _explain_fact(story: Row) -> None:
    say(f"{named(story, 'subject')}, {story['key']}: {story['value']} ({story['status']})", "bold")
    say(
        f"Weight {story['weight']:.2f}: last confirmed on {day(story['confirmed_at'])}, "
        f"and halving every {story['half_life_days']:g} days."
    )
    _heading("Evidence")
    table(("said (UTC)", "by", "where", "turn", "quote"), map(_evidence_cells, story["claims"]))
    _heading("Versions")
    show_facts(story["versions"])
    if story["rulings"]:
        _heading("Rulings")
        show_trail(story["rulings"])
    _show_decisions(story["decisions"])


def _explain_turn(story: Row) -> None:
    say(f"{named(story, 'author')} in #{named(story, 'channel')}, {minute(story['ts'])}: {story['text']}", "bold")
    say(f"Outcome: {story['outcome']}.")
    if story["read"]:
        _explain_read(story["read"])
    elif story["used"]:
        say("The read that it names is not on record here. It may be private, or have expired.")
    if window := story["window"]:
        say(f"Window {window['id']}: {counted(window['turns'], 'turn')}, closed by {window['closed_by']}.")
    if traces := story["traces"]:
        tokens = sum(trace["prompt_tokens"] + trace["completion_tokens"] for trace in traces)
        say(f"Shown in {counted(len(traces), 'model call')} of {tokens:,} tokens; --json has the prompts and replies.")
    for revision in story["revisions"]:
        say(f"Before an edit, from {minute(revision['written_at'])}: {revision['text']}")
    if claims := [claim for claim in story["claims"] if not claim["relation"]]:
        _heading("Claims")
        table(("subject", "op", "key", "value", "confidence", "outcome", "quote"), map(_claim_cells, claims))
    if rejected := [each for each in story["rejected"] if each["check"] not in ("gate", "language")]:
        _heading("Refused")
        table(("key", "value", "check", "reason"), ((r["key"], r["value"], r["check"], r["reason"]) for r in rejected))
    if compared := story["comparisons"]:
        _heading("Compared with earlier claims")
        table(("key", "value", "verdict"), ((c["key"], c["value"], c["relation"] or "waiting") for c in compared))
    if story["facts"]:
        _heading("Facts")
        show_facts(story["facts"])
    _show_decisions(story["decisions"])


def _claim_cells(claim: Row) -> tuple[str, ...]:
    stated = named(claim, "subject"), claim["op"], claim["key"], claim["value"]
    return *stated, f"{claim['confidence']:.2f}", claim["outcome"], claim["quote"] or ""


def _explain_read(read: Row) -> None:
    if asked := read["question"]:
        say(f"It answers {named(asked, 'author')}: {asked['text']}")
    _heading(f"Served at {minute(read['read_at'])}, within {read['budget']:,} tokens")
    say_lines(read["text"], if_empty="")
    if read["gone"]:
        say(f"It also had {counted(read['gone'], 'line')} that can no longer be shown.")
    _heading("Cut by the budget")
    cut = ((line["heading"], shortened(line["text"], CUT_CHARACTERS)) for line in read["cut"])
    table(("where", "line"), cut, if_empty="Nothing.")
    _heading("Changed since")
    changed = [(line["text"], line["changed"]) for line in (*read["served"], *read["cut"]) if line.get("changed")]
    learned = [(f"- {named(fact, 'subject')}, {fact['key']}: {fact['value']}", "new") for fact in read["learned"]]
    table(("line", "change"), [*changed, *learned], if_empty="Nothing.")
    say()


def _evidence_cells(claim: Row) -> tuple[str, ...]:
    where = f"#{named(claim, 'channel')}" if claim["channel"] else ""
    writer = "".join(f", by token {token}" for token in filter(None, [claim["token"]]))
    origin = "from Slack’s user list" if claim["speaker"] == USER_LIST else "ready-made"
    quote = claim["quote"] or f"({'an agent’s hearsay' if claim['secondhand'] else origin}{writer})"
    return minute(claim["said_at"]), named(claim, "speaker"), where, claim["turn"] or "", quote


def _show_decisions(decisions: Sequence[Row]) -> None:
    if decisions:
        _heading("Conflicts")
        show_conflicts(decisions)


def _heading(title: str) -> None:
    say()
    say(title, "bold underline")
