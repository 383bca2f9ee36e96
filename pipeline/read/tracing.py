"""Trace a bot's reply to the block that it was served: what it had, what was cut, and what has changed since."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from pipeline.read.blocks import Block
from pipeline.read.episodes import NOTE
from pipeline.read.exchanges import key_of
from pipeline.read.lines import Line, dated, profile_line, quoted, summed_up
from pipeline.read.profiles import fact_sentence
from pipeline.read.search.ranking import Hit
from pipeline.read.search.results import Found, described
from pipeline.read.search.support import Support
from storage import people, reads
from storage.database import Row, now
from storage.passages import Kind, Passage, SearchFilter
from storage.reading import Reader
from storage.reads import LineRef

MOST_LEARNED = 20
ARGUMENTS = ("id", "read_at", "known_at", "channel", "speaker", "subject", "said_in", "since", "until", "budget")


def read_behind(viewer: Reader, turn: Row) -> Row | None:
    """Word again the block that a turn was made from. None if no read that the viewer may see is on record."""
    if (read := reads.used_by(viewer, turn["channel"], turn["id"])) is None:
        return None
    reader = replace(viewer, channel=read["channel"], audience=read["audience"])
    then = SearchFilter(reader=reader, at=read["known_at"], known_at=read["known_at"], history=True)
    today = SearchFilter(reader=reader, at=now(reader.connection), history=True)
    pairs = list(_worded(then, read["lines"], read["speaker"]))
    lines = [replace(line, ref=line.ref._replace(checksum=ref.checksum, served=ref.served)) for ref, line in pairs]
    served, cut = ([line for line in lines if line.ref.served is wanted] for wanted in (True, False))
    changes = dict(_changes(today, lines))
    block = Block(read["asked_on"], Support(read["support"]), served, cut)
    names = people.names(reader.connection, reader.tenant, reader.audience, list(filter(None, [read["speaker"]])))
    return {name: read[name] for name in ARGUMENTS} | {
        "speaker_name": names.get(read["speaker"]),
        "question": _question(today, read["asking"], turn),
        "found": block.support is Support.CLEAR,
        "text": block.text,
        "served": [shown(part, changes) for part in block.parts()],
        "cut": [shown(line, changes) for line in cut],
        "gone": sum(ref.served for ref in read["lines"]) - len(served),
        "learned": _learned(then, {read["speaker"], read["subject"], *(line.subject for line in lines)} - {None}),
    }


def shown(part: Line | str, changes: dict[tuple[str, ...], str]) -> Row:
    """Describe a line with what it stands for, or a heading."""
    if isinstance(part, str):
        return {"text": part, "kind": None}
    row = {"text": part.text, "kind": part.ref.kind, "id": part.ref.id, "subject": part.subject}
    return row | {"heading": part.heading, "sources": part.sources, "changed": changes.get(part.identity)}


def _found(scope: SearchFilter, refs: Sequence[LineRef]) -> dict[tuple[str, str], Found]:
    """Look up what is left of each line's fact, summary or turn, by its stored id."""
    turns = scope.standing_among([int(ref.id) for ref in refs if ref.kind == "turn"])
    others = [Passage(0, cast(Kind, ref.kind), ref.id, None, [], scope.at) for ref in refs if ref.kind != "turn"]
    found = described(scope, [Hit(passage, 1) for passage in (*turns.values(), *others)])
    return {_stored_as(each.hit.passage): each for each in found}


def _stored_as(passage: Passage) -> tuple[str, str]:
    return passage.kind, str(passage.id) if passage.kind == "turn" else passage.ref


def _worded(then: SearchFilter, refs: Sequence[LineRef], speaker: str | None) -> Iterator[tuple[LineRef, Line]]:
    found = _found(then, refs)
    left = [(ref, found[ref.kind, ref.id]) for ref in refs if (ref.kind, ref.id) in found]
    rows = [quoted(each.stored, ref.spans) if ref.kind == "turn" else summed_up(each) for ref, each in left]
    for (ref, each), line in zip(left, dated(then.reader, rows), strict=True):
        yield ref, profile_line(each.stored, speaker) if ref.in_profile else line


def _changes(today: SearchFilter, lines: Sequence[Line]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Say how each line has changed, if it has."""
    subjects = {line.subject for line in lines if line.subject}
    facts = {fact["id"]: fact for fact in today.reader.facts(subjects=subjects, history=True)}
    turns = today.turns([key_of(line.sources[0]) for line in lines if line.ref.kind == "turn"])
    for line in lines:
        fact, turn = facts.get(line.ref.id), turns.get((line.ref.channel, line.ref.id))
        if line.ref.kind == "fact" and not (fact and fact["status"] in ("current", "upcoming")):
            yield line.identity, _instead(fact, list(facts.values())) if fact else "no longer a fact"
        elif turn and turn["outdated"]:
            yield line.identity, "its facts no longer hold"
        elif turn and turn["replaced"] and NOTE not in line.text:
            yield line.identity, "some of its facts no longer hold"
        elif line.checksum != line.ref.checksum:
            yield line.identity, "it read otherwise then: its words or a name have changed"


def _instead(ended: Row, facts: Sequence[Row]) -> str:
    slot = ended["subject"], ended["slot"], "current"
    holding = [fact_sentence(fact) for fact in facts if (fact["subject"], fact["slot"], fact["status"]) == slot]
    return f"now {ended['status']}" + (f"; what holds is {'; '.join(holding[:3])}" if holding else "")


def _learned(then: SearchFilter, subjects: set[str]) -> list[Row]:
    """List the facts about these subjects that hold now, and that the read could not have had."""
    reader = then.reader
    before = {fact["id"] for fact in reader.facts(subjects=subjects, as_of=then.at, known_at=then.at, upcoming=True)}
    fresh = [fact for fact in reader.facts(subjects=subjects, upcoming=True) if fact["id"] not in before]
    return sorted(fresh, key=lambda fact: fact["confirmed_at"])[:MOST_LEARNED]


def _question(today: SearchFilter, asking: int | None, reply: Row) -> Row | None:
    """Find the turn that asked: the one that the read named, or else the one that the reply follows."""
    named = [(each.channel or "", each.ref) for each in today.standing_among([asking] if asking else []).values()]
    own = today.turns([key_of(reply)]).get(key_of(reply))
    keys = named if asking else [(reply["channel"], own["prompt"])] if own and own["prompt"] else []
    fields = ("channel", "id", "author", "author_name", "text")
    return next(({name: turn[name] for name in fields} for turn in today.turns(keys).values()), None)
