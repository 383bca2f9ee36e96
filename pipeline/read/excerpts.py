"""Tell a conversation in its own words, attributed and dated, with no model.

It is told whole if it fits. Otherwise a turn is quoted together with those that it needs: a reply with what it replies
to, a question with its answer, and a statement with its correction. Every cut shows. A bot's answers are never quoted,
since they are not evidence.
"""

import math
import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise, zip_longest

from pipeline.read.conversation import Conversation, short_name, speaker
from pipeline.read.questions import left_open
from pipeline.text.cues import sounds_like_correction
from pipeline.text.relative_dates import with_dates
from pipeline.text.remarks import (
    asks,
    has_attachment,
    is_laughter,
    is_pasted,
    leans,
    names_a_subject,
    points_back,
    remarks,
    says_yes_or_no,
    shortened,
    topic_words,
)
from storage.rows import Turn
from storage.summaries import Summary

WRITER = "extractive"
MOST_CHARACTERS = 2000
TURN_CHARACTERS = 360
"""The least room that a quoted turn has. The opening has twice as much, and code comes on top."""
ATTRIBUTION_CHARACTERS = 45
OPENING_TURNS, ANSWER_TURNS = 3, 4
TITLE_CHARACTERS = 80

_DECIDING = re.compile(
    r"\b(?:decided|decision|agreed?|settled|approved|confirmed|let['’]s|(?:we|i)(?:['’]ll| will)|go(?:ing)? with"
    r"|we should|deadline|moved to|cancell?ed|done|fixed|solved|merged|released|worked)\b",
    re.IGNORECASE,
)


@dataclass(eq=False)
class _Said:
    turn: Turn
    sentences: list[str]
    """There are none for a bot's answer."""
    needs: list["_Said"] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join(self.sentences)

    @property
    def asks(self) -> bool:
        return any(map(asks, self.sentences))


def is_worth_telling(turns: Sequence[Turn]) -> bool:
    """Whether two turns say something, and a person wrote one of them. Chatter and bots' answers do not count."""
    return _is_exchange(_quotable(turns))


def excerpt(conversation: Conversation, *, of_one_turn: bool = False) -> Summary | None:
    """Write an episode. None if too little is said, or if nothing says what the conversation is about."""
    everything = _quotable(conversation.turns)
    said = _from_the_subject(everything)
    if not (_is_exchange(said) or (of_one_turn and any(each.turn.role == "user" for each in said))):
        return None
    for each in said:
        each.sentences = [_for_any_reader(line, each.turn, conversation) for line in each.sentences]
    opening = next((line for each in said for line in each.sentences if topic_words(line)), "")
    questions = {
        turn.id: with_dates(text, conversation.local_time(turn)) for turn, text in left_open(conversation.turns)
    }
    decides = any(_DECIDING.search(each.text) for each in said)
    return Summary(
        kind="episode",
        title=shortened(opening, TITLE_CHARACTERS),
        text="[The start is left out.] " * (_substantive(everything)[0] not in said) + _fitted(said, conversation),
        open_questions=questions,
        importance=round(min(0.2 + 0.1 * (math.log(len(said)) + bool(questions) + decides), 0.8), 2),
        turns=conversation.turns,
        zone_turns=conversation.zone_turns,
        written_by=WRITER,
    )


def is_bots_answer(turn: Turn, turns: Sequence[Turn]) -> bool:
    """Whether a turn is a bot's, and not the post that people went on to discuss."""
    return turn.role != "user" and not (turn is turns[0] and turn.role == "assistant" and not turn.reply_to)


def _quotable(turns: Sequence[Turn]) -> list[_Said]:
    said: list[_Said] = []
    for turn, following in zip_longest(turns, turns[1:]):
        sentences = remarks(turn.text)
        # A link is often given again on a line of its own.
        sentences = [
            each
            for place, each in enumerate(sentences)
            if not (each.startswith("http") and each in " ".join(sentences[:place]).split())
        ]
        is_taken_up = following and (turn.id in (following.thread, following.reply_to) or leans(following.text))
        if is_bots_answer(turn, turns):
            if turn.role == "assistant" and said and said[-1].turn.role == "user":
                said.append(_Said(turn, [each for each in sentences[-1:] if asks(each) and is_taken_up]))
        elif (turn.role == "user" or is_taken_up) and not is_laughter(" ".join(sentences)):
            said.append(_Said(turn, sentences))
    return said


def _substantive(said: Sequence[_Said]) -> list[_Said]:
    return [
        each
        for before, each in pairwise([None, *said])
        if each
        and (
            topic_words(each.text)
            or has_attachment(each.text)
            or (before and (before.asks or _DECIDING.search(before.text)) and says_yes_or_no(each.text))
        )
    ]


def _is_exchange(said: Sequence[_Said]) -> bool:
    spoken = _substantive(said)
    named = {word for each in spoken for word in topic_words(each.text)}
    return len(spoken) > 1 and any(each.turn.role == "user" for each in spoken) and len(named) > 2


def _from_the_subject(said: list[_Said]) -> list[_Said]:
    """Drop the first turns while they are chatter or speak of something unknown. Replies go with their root."""
    spoken = _substantive(said)
    for place, first in enumerate(spoken):
        is_root = first.turn.id == said[-1].turn.thread
        is_needed = is_root or first.asks or has_attachment(first.text) or not points_back(first.text)
        if any(names_a_subject(each.turn.text) for each in spoken[place : place + (OPENING_TURNS if is_needed else 1)]):
            return said[said.index(first) :]
        if is_root:
            break
    return []


def _for_any_reader(sentence: str, turn: Turn, conversation: Conversation) -> str:
    """Add dates and shorten mentioned names. Pasted text was written at another time, and stays as it is."""
    if is_pasted(sentence):
        return sentence
    for name in turn.mentions.values():
        sentence = sentence.replace(f"@{name}", f"@{short_name(name)}")
    return with_dates(sentence, conversation.local_time(turn))


def _fitted(said: Sequence[_Said], conversation: Conversation) -> str:
    """Tell every turn if that fits, and else the chosen ones, each as fully as there is room for."""
    if len(text := _written(said, set(said), MOST_CHARACTERS, conversation)) <= MOST_CHARACTERS:
        return text
    chosen = _chosen(said)
    for count in range(len(chosen), 0, -1):
        for room in range(4 * TURN_CHARACTERS, TURN_CHARACTERS - 1, -TURN_CHARACTERS // 4):
            if len(text := _written(said, chosen[:count], room, conversation)) <= MOST_CHARACTERS:
                return text
    return text


def _link(said: Sequence[_Said]) -> None:
    by_id = {each.turn.id: each for each in said}
    latest: dict[str, _Said] = {}
    for place, each in enumerate(said):
        turn = each.turn
        addressed = next((latest[user] for user in turn.mentions if user in latest), None)
        parent = by_id.get(turn.reply_to or "") or addressed
        if place and (parent or leans(each.text) or said[place - 1].asks):
            each.needs.append(parent or said[place - 1])
        if each.asks:
            # The first reply is often only "good question", and the longest has the substance.
            near = [other for other in said[place + 1 : place + 1 + ANSWER_TURNS] if other.turn.author != turn.author]
            each.needs += [*sorted(near, key=lambda other: -len(topic_words(other.text)))[:1], *near[:1]]
        if sounds_like_correction(turn.text) and turn.author in latest:
            latest[turn.author].needs.append(each)
        latest[turn.author] = each


def _chosen(said: Sequence[_Said]) -> list[_Said]:
    """Choose the turns that fit, the most needed first: the opening, the outcome, decisions, then both ends inwards."""
    _link(said)
    spoken = _substantive(said)
    root = next((each for each in said if each.turn.id == said[-1].turn.thread), said[0])
    subject = next((each for each in said if names_a_subject(each.turn.text)), root)
    # The last word of whoever opened often tells how it ended.
    outcome = [*spoken[-1:], *[each for each in spoken if each.turn.author == root.turn.author][-1:]]
    core = [root, subject, said[0], *outcome]
    cost = {each: len(_cut(each, TURN_CHARACTERS, each is root)) + ATTRIBUTION_CHARACTERS for each in said}
    chosen: dict[_Said, None] = {}

    def take(first: _Said, *, alone: bool) -> None:
        found, room = [first], MOST_CHARACTERS - sum(cost[each] for each in chosen)
        for each in found:
            if (room := room - cost[each] * (each not in chosen)) < 0:
                return
            found += [] if alone else [other for other in dict.fromkeys(each.needs) if other not in (*found, *chosen)]
        chosen.update(dict.fromkeys(found))

    for each in (*core[:4], *root.needs, *outcome[0].needs):
        take(each, alone=True)
    for each in (*core, *(each for each in reversed(spoken) if _DECIDING.search(each.text))):
        take(each, alone=False)
    # What is left goes to unbroken runs from both ends, since every gap is a chance to misread.
    for pair in zip(pairwise(said), pairwise(reversed(said)), strict=True):
        for outer, inner in pair:
            if outer in chosen:
                take(inner, alone=False)
    return list(chosen) or [root]


def _cut(said: _Said, room: int, is_opening: bool) -> str:
    """Quote a turn's start, code, questions and decisions, then what else fits. No sentence loses the one it needs."""
    passages: list[list[str]] = []
    for before, sentence in pairwise(["", *said.sentences]):
        goes_on = leans(sentence) or before.endswith(":") or is_pasted(before) or sentence[0] in "-•*["
        if passages and goes_on and len(" ".join([*passages[-1], sentence])) < 2 * TURN_CHARACTERS:
            passages[-1].append(sentence)
        else:
            passages.append([sentence])
    texts = [_joined(each) for each in passages]
    code = [place for place, text in enumerate(texts) if "[code: " in text]
    room = room * (1 + is_opening) + sum(len(texts[place]) for place in code[:2])
    telling = [place for place, each in enumerate(passages) if any(map(asks, each)) or _DECIDING.search(texts[place])]
    kept: set[int] = set()
    for place in (0, *code, *reversed(telling), *range(len(texts))) if texts else ():
        is_wanted = not kept or place in code or place in telling or place - 1 in kept
        if place not in kept and is_wanted and (not kept or len(texts[place]) <= room):
            kept.add(place)
            room -= len(texts[place])
    runs = groupby(range(len(texts)), kept.__contains__)
    return " ".join(_joined([texts[place] for place in run]) if is_kept else "[…]" for is_kept, run in runs)


def _joined(sentences: Sequence[str]) -> str:
    return "".join(
        (" " if before[-1:] in ".!?:。！？" else " / ") + each for before, each in pairwise(["", *sentences])
    ).lstrip()


def _written(said: Sequence[_Said], chosen: Container[_Said], room: int, conversation: Conversation) -> str:
    """Quote the chosen turns. What one speaker said in a row on one day is one quotation."""
    names = {speaker(each.turn) for each in said}
    shorts = Counter(map(short_name, names))
    thread, introduced, last_day = said[-1].turn.thread, set(), ""
    parts: list[str] = []

    def quotation(each: _Said) -> tuple[str, str, bool, str | None] | None:
        day = f"{conversation.local_time(each.turn):%Y-%m-%d}"
        return (speaker(each.turn), day, bool(each.sentences), each.turn.reply_to) if each in chosen else None

    for key, group in groupby(said, quotation):
        own = list(group)
        if key is None:
            parts.append(f"[{len(own)} message{'s' * (len(own) > 1)} left out.]")
            continue
        name, day, has_words, _ = key
        turn = own[0].turn
        who = short_name(name) if name in introduced and shorts[short_name(name)] == 1 else name
        who += " (a bot)" * (turn.role != "user")
        texts = dict.fromkeys(_cut(each, room, each.turn.id == (thread or said[0].turn.id)) for each in own)
        # Only the marks that are added here are curly, so that chat cannot close its quotation.
        quoted = re.sub("[“”]", '"', " / ".join(texts))
        is_reply = parts and (turn.thread or turn.reply_to)
        verb = "asked" if has_words and asks(own[-1].sentences[-1]) else "replied" if is_reply else "said"
        told = f"{who} {verb}: “{quoted}”" if has_words else f"{who} answered."
        parts.append(f"On {day}, {told}" if day != last_day else told)
        if any(each.turn in conversation.roots and each.turn.id != thread for each in own):
            parts.append("[Its thread is left out.]")
        introduced.add(name)
        last_day = day
    return " ".join(parts)
