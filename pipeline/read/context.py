"""A block of memory for a prompt: the speaker's profile, then what bears on the question, within a token budget."""

import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache

from pipeline.read.blocks import Block
from pipeline.read.evidence import evidence_for
from pipeline.read.lines import Line, evidence_lines, profile_lines
from pipeline.read.search.searcher import Query, Search, Searcher
from pipeline.read.search.support import Support
from storage import reads

MAX_BUDGET = 200_000
PROFILE_SHARE = 0.3
SHARE_OF_CLOSEST = 0.5
LENGTH_WEIGHT = 0.75
MOST_CUT = 40


@dataclass(frozen=True, slots=True)
class Context:
    text: str
    tokens: int
    sources: list[dict[str, str]]
    known_at: datetime
    """When memory was read. Pass it back to get the same block again."""
    found: bool
    """Whether memory holds an answer. If not, the text says so."""
    read_id: str = field(compare=False)
    """What the bot's reply carries as `used`, so that it can be traced to this block."""


def build_context(searcher: Searcher, query: Query, budget: int) -> Context:
    """Compose a block, and record the read."""
    search, block = compose(searcher, query, budget)
    read_id, text = uuid.uuid4().hex, block.text
    if (tokens := searcher.token_counter.count(text)) > budget:
        text, tokens = "", 0
    record(searcher, read_id, search, block, budget)
    found = block.support is Support.CLEAR and bool(block.served)
    return Context(text, tokens, block.sources, search.scope.at, found, read_id)


def compose(searcher: Searcher, query: Query, budget: int) -> tuple[Search, Block]:
    """Choose a block's lines. The search that it returns is closed."""
    with searcher.opened(query) as search:
        scope, question = search.scope, search.question
        is_about_people = question.is_broad and not (question.time or question.wants_open or scope.since or scope.until)
        owners = [search.speaker, *(scope.people or ()), *(question.people if is_about_people else ())]
        profile = profile_lines(scope, list(dict.fromkeys(filter(None, owners))), search.speaker)
        evidence, support = evidence_for(search._replace(scope=replace(scope, history=question.wants_past)), query.text)
        offered = evidence_lines(scope, question, evidence) if support else []
    count = cache(searcher.token_counter.count)
    # A line is worth its chance for its length, but not so far that scraps crowd out whole statements.
    offered.sort(key=lambda each: -each.chance / sum(count(line.text) for line in each.lines) ** LENGTH_WEIGHT)
    share_of_evidence = SHARE_OF_CLOSEST if support is Support.WEAK else 1
    support = Support.CLEAR if is_about_people and any(line.subject in question.people for line in profile) else support
    frame = Block(search.asked_at.date(), support)
    packer = _Packer(count, budget - count(frame.text))
    packer.take(([line] for line in profile), packer.room * (1 if is_about_people else PROFILE_SHARE))
    packer.take((each.lines for each in offered), packer.room * share_of_evidence)
    packer.take(([line] for line in profile), packer.room)
    likeliest = (line for each in sorted(offered, key=lambda each: -each.chance) for line in each.lines)
    cut = {line.identity: line for line in (*likeliest, *profile) if line.identity not in packer.lines}
    served = sorted(packer.lines.values(), key=lambda line: profile.index(line) if line in profile else len(profile))
    return search, replace(frame, served=served, cut=list(cut.values()))


def record(searcher: Searcher, read_id: str, search: Search, block: Block, budget: int) -> None:
    scope = search.scope
    lines = [
        line.ref._replace(checksum=line.checksum, served=is_served)
        for own, is_served in ((block.served, True), (block.cut[:MOST_CUT], False))
        for line in own
    ]
    asked_in, asking = search.asking or (None, None)
    arguments = {
        "known_at": scope.at,
        "speaker": search.speaker,
        "subject": scope.people[0] if scope.people else None,
        "asked_in": asked_in,
        "asking": asking,
        "said_in": scope.said_in,
        "since": scope.since,
        "until": scope.until,
        "budget": budget,
        "asked_on": block.asked_on,
        "support": int(block.support),
    }
    with searcher.database.connection() as connection:
        reads.add(replace(scope.reader, connection=connection), read_id, arguments, lines)


@dataclass
class _Packer:
    count: Callable[[str], int]
    room: float
    lines: dict[tuple[str, ...], Line] = field(default_factory=dict)
    _headings: set[str] = field(default_factory=set)

    def take(self, groups: Iterable[Sequence[Line]], allowed: float) -> None:
        """Add each group of lines that fits whole."""
        for group in groups:
            fresh = [line for line in group if line.identity not in self.lines]
            headings = {line.heading for line in fresh} - self._headings
            cost = sum(self.count(f"\n{text}") for text in (*headings, *(line.text for line in fresh)))
            if cost <= min(allowed, self.room):
                self.lines |= {line.identity: line for line in fresh}
                self._headings |= headings
                allowed, self.room = allowed - cost, self.room - cost
