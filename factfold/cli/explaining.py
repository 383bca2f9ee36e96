"""`why`."""

from collections.abc import Sequence

from factfold.cli.access import open_reader
from factfold.cli.failures import BadInput
from factfold.cli.listing import conflict_table, fact_table, named
from factfold.cli.output import Row, counted, day, minute, say, table, write_json
from pipeline.text import clean
from storage import stories

_WHERE_ELSE = "If it is private, name its --channel."


def fact(tenant: str, channel: str | None, fact_id: str, as_json: bool) -> None:
    with open_reader(tenant, channel) as reader:
        story = stories.of_fact(reader, clean(fact_id))
    if story is None:
        raise BadInput(f"no fact has the id {fact_id}. `factfold facts --history` lists them. {_WHERE_ELSE}")
    if as_json:
        write_json([story])
        return
    say(f"{named(story, 'subject')}, {story['key']}: {story['value']} ({story['status']})", "bold")
    say(
        f"Weight {story['weight']:.2f}: last confirmed on {day(story['confirmed_at'])}, "
        f"and halving every {story['half_life_days']:g} days."
    )
    _heading("Evidence")
    table(("said (UTC)", "by", "where", "turn", "quote"), map(_evidence, story["claims"]))
    _heading("Versions")
    fact_table(story["versions"])
    _decisions(story["decisions"])


def turn(tenant: str, channel: str | None, turn_id: str, as_json: bool) -> None:
    with open_reader(tenant, channel) as reader:
        found = stories.of_turn(reader, clean(turn_id))
    if not found:
        raise BadInput(f"no turn has the id {turn_id}. `factfold turns` lists them. {_WHERE_ELSE}")
    if as_json:
        write_json(found)
        return
    for number, story in enumerate(found):
        if number:
            say()
        _turn_story(story)


def _turn_story(story: Row) -> None:
    say(f"{named(story, 'author')} in #{named(story, 'channel')}, {minute(story['ts'])}: {story['text']}", "bold")
    say(f"Outcome: {story['outcome']}.")
    if window := story["window"]:
        say(f"Window {window['id']}: {counted(window['turns'], 'turn')}, closed by {window['closed_by']}.")
    if traces := story["traces"]:
        tokens = sum(trace["prompt_tokens"] + trace["completion_tokens"] for trace in traces)
        say(f"Shown in {counted(len(traces), 'model call')} of {tokens:,} tokens; --json has the prompts and replies.")
    for revision in story["revisions"]:
        say(f"Before an edit, from {minute(revision['written_at'])}: {revision['text']}")
    if claims := story["claims"]:
        _heading("Claims")
        table(("op", "key", "value", "confidence", "entailment", "quote"), map(_claim, claims))
    if rejected := [each for each in story["rejected"] if each["check"] != "gate"]:
        _heading("Refused")
        table(("key", "value", "check", "reason"), ((r["key"], r["value"], r["check"], r["reason"]) for r in rejected))
    if story["facts"]:
        _heading("Facts")
        fact_table(story["facts"])
    _decisions(story["decisions"])


def _claim(claim: Row) -> tuple[str, ...]:
    entailment = "unchecked" if claim["entailment"] is None else f"{claim['entailment']:.2f}"
    return claim["op"], claim["key"], claim["value"], f"{claim['confidence']:.2f}", entailment, claim["quote"] or ""


def _evidence(claim: Row) -> tuple[str, ...]:
    where = f"#{named(claim, 'channel')}" if claim["channel"] else ""
    return (
        minute(claim["said_at"]),
        named(claim, "speaker"),
        where,
        claim["turn"] or "",
        claim["quote"] or "(ready-made)",
    )


def _decisions(decisions: Sequence[Row]) -> None:
    if decisions:
        _heading("Conflicts")
        conflict_table(decisions)


def _heading(title: str) -> None:
    say()
    say(title, "bold underline")
