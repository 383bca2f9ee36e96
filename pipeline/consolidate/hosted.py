"""A strong model writes the episodes and lessons of several conversations in one call, and code checks each."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from pipeline.consolidate.grounding import borrows, is_grounded, stems_of_lines
from pipeline.consolidate.lessons import exchanges, lesson
from pipeline.models.llm import BadReply, Llm
from pipeline.models.prompting import Call, RecordTrace, as_literal, ask, parse_json
from pipeline.read.conversation import Conversation, speaker
from pipeline.read.excerpts import TITLE_CHARACTERS, is_bots_answer
from pipeline.read.questions import MOST_QUESTIONS
from pipeline.text.cleaning import clean, one_line
from pipeline.text.relative_dates import with_dates
from pipeline.text.remarks import SENTENCE_CHARACTERS, remarks, shortened
from pipeline.text.sentences import sentences
from pipeline.text.tokens import count_tokens
from pipeline.text.words import words
from storage.rows import Turn
from storage.summaries import Summary

REPLY_TOKENS, REPLY_TOKENS_EACH = 1600, 400
TURN_CHARACTERS = 2000
CONVERSATION_TOKENS = 8000
EPISODE_CHARACTERS = 1600
NAMED_SPEAKERS = 5


class _Strict(BaseModel):
    model_config = ConfigDict(json_schema_extra={"additionalProperties": False}, allow_inf_nan=False)


class _Lesson(_Strict):
    when: str
    do: str
    turns: list[int]


class _Question(_Strict):
    turn: int
    question: str


class _Episode(_Strict):
    conversation: int
    title: str
    text: str
    open_questions: list[_Question]
    importance: float
    lessons: list[_Lesson]


class _Answer(_Strict):
    episodes: list[_Episode]


class _Unchecked(BaseModel):
    episodes: list[Any]


SCHEMA = _Answer.model_json_schema()
PROMPT = (files("pipeline.consolidate") / "prompts" / "episode.txt").read_text(encoding="utf-8") + json.dumps(SCHEMA)

Outcome = list[Summary] | BadReply
"""A conversation's episode and lessons, or why it has none."""


@dataclass(frozen=True)
class Transcript:
    """A conversation as the model is shown it."""

    conversation: Conversation

    @cached_property
    def texts(self) -> dict[Turn, str]:
        """Its turns in order, with their dates resolved. Of a very long one, only the opening and the end."""
        turns, room = self.conversation.turns, CONVERSATION_TOKENS
        kept: dict[Turn, str] = {}
        for place in sorted(range(len(turns)), key=lambda place: min(2 * place, len(turns) - place)):
            said_at = self.conversation.local_time(turn := turns[place])
            text = " ".join(with_dates(each, said_at).strip() for each in sentences(turn.text[:TURN_CHARACTERS]))
            if (room := room - count_tokens(self._line(place, turn, text))) < 0 and kept:
                break
            kept[turn] = text
        return {turn: kept[turn] for turn in turns if turn in kept}

    @cached_property
    def lines(self) -> str:
        numbered = enumerate(self.conversation.turns, 1)
        return "\n".join(self._line(number, turn, self.texts[turn]) for number, turn in numbered if turn in self.texts)

    def said(self, turns: Iterable[Turn]) -> str:
        """Return all that a summary of these turns may draw on."""
        shown = (turn for turn in turns if turn in self.texts)
        return "\n".join(f"{self.day(turn)} {speaker(turn)}: {self.texts[turn]}" for turn in shown)

    def day(self, turn: Turn) -> str:
        return f"{self.conversation.local_time(turn):%Y-%m-%d}"

    def _line(self, number: int, turn: Turn, text: str) -> str:
        who = as_literal(speaker(turn)) + " (bot)" * (turn.role != "user")
        return f"{number} {self.day(turn)} {who}: {as_literal(text)}"


def written_by_model(llm: Llm, transcripts: Sequence[Transcript], record: RecordTrace) -> list[Outcome]:
    """Ask about conversations of one audience. Raises ProviderDown, or BadReply if nothing can be read of the reply."""
    call = call_for(transcripts)
    return ask(llm, call, lambda reply: list(_checked(parse_json(reply, _Unchecked), transcripts, llm)), record)


def call_for(transcripts: Sequence[Transcript]) -> Call:
    chat = "\n\n".join(f"Conversation {number}\n{each.lines}" for number, each in enumerate(transcripts, 1))
    shown = tuple(dict.fromkeys(turn for each in transcripts for turn in each.texts))
    return _call(chat, shown, len(transcripts))


def probe(llm: Llm, record: RecordTrace) -> None:
    """Ask about a harmless conversation, to learn whether the server works at all."""
    chat = 'Conversation 1\n1 2000-01-01 "A": "Is lunch at noon?"\n2 2000-01-01 "B": "Yes."'
    ask(llm, _call(chat, (), 1), lambda _: None, record)


def _call(chat: str, shown: tuple[Turn, ...], count: int) -> Call:
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": chat}]
    return Call(messages=messages, shown=shown, max_tokens=REPLY_TOKENS + REPLY_TOKENS_EACH * count, schema=SCHEMA)


def _checked(answer: _Unchecked, transcripts: Sequence[Transcript], llm: Llm) -> Iterator[Outcome]:
    said = [each.said(each.texts) for each in transcripts]
    in_the_call = stems_of_lines("\n".join(said))
    for number, transcript in enumerate(transcripts, 1):
        given = [each for each in answer.episodes if isinstance(each, dict) and each.get("conversation") == number]
        try:
            written = _Episode.model_validate(given[0] if len(given) == 1 else None)
            made = [
                *_episode(written, transcript, llm.endpoint.model),
                *_lessons(written, transcript, llm.endpoint.model),
            ]
        except ValidationError:
            yield BadReply("the reply leaves it out, or does not follow the schema")
        except BadReply as failure:
            yield failure
        else:
            texts = [written.title, written.text, *(each.question for each in written.open_questions)]
            texts += [f"{each.when} {each.do}" for each in written.lessons]
            is_mixed = borrows(clean("\n".join(texts)), said[number - 1], in_the_call)
            yield BadReply("the summary has words of another conversation") if is_mixed else made


def _episode(written: _Episode, transcript: Transcript, writer: str) -> Iterator[Summary]:
    turns = transcript.conversation.turns
    title, text = (one_line(clean(each)) for each in (written.title, written.text))
    asked = {
        each.turn: shortened(one_line(clean(each.question)), SENTENCE_CHARACTERS) for each in written.open_questions
    }
    questions = [(turn.id, asked[n]) for n, turn in enumerate(turns, 1) if asked.get(n) and turn.role == "user"]
    if not is_grounded("\n".join([title, text, *asked.values()]), transcript.said(turns)):
        raise BadReply("the summary holds a name, number or date that its turns do not")
    if len(text) > EPISODE_CHARACTERS:
        raise BadReply("the summary is too long")
    # What only a bot's answer says is not evidence.
    evidence = transcript.said(turn for turn in turns if not is_bots_answer(turn, turns))
    evidence += "".join(f"\n{transcript.day(turn)} {speaker(turn)}" for turn in turns)
    if kept := " ".join(each for each in remarks(text) if is_grounded(each, evidence)):
        yield Summary(
            kind="episode",
            title=shortened(title if title and is_grounded(title, evidence) else kept, TITLE_CHARACTERS),
            text=_with_who_and_when(kept, transcript),
            open_questions=dict(questions[-MOST_QUESTIONS:]),
            importance=min(max(written.importance, 0.1), 1),
            turns=turns,
            zone_turns=transcript.conversation.zone_turns,
            written_by=writer,
        )


def _with_who_and_when(text: str, transcript: Transcript) -> str:
    turns = transcript.conversation.turns
    names = list(dict.fromkeys(speaker(turn) for turn in turns if turn.role == "user"))
    if re.search(r"\d{4}-\d\d-\d\d", text) and not set(words(text)).isdisjoint(words(" ".join(names))):
        return text
    who = ", ".join(names[:NAMED_SPEAKERS]) + " and others" * (len(names) > NAMED_SPEAKERS)
    return f"From a conversation of {transcript.day(turns[0])} with {who}: {text}"


def _lessons(written: _Episode, transcript: Transcript, writer: str) -> Iterator[Summary]:
    """Keep the lessons that cite a bot's answer and a person's reply to it."""
    turns = transcript.conversation.turns
    for proposed in written.lessons:
        cited = {turn for number, turn in enumerate(turns, 1) if number in proposed.turns}
        when, do = clean(proposed.when), clean(proposed.do)
        exchange = next((each for each in exchanges(turns) if cited.issuperset(each[1:])), None)
        if exchange and do.strip():
            drawn_on = [turn for turn in turns if turn in cited or turn in exchange]
            said = transcript.said(drawn_on)
            # It is written in the imperative, so its first word may be new.
            text = "\n".join(each[:1].lower() + each[1:] for each in (when, do))
            if is_grounded(text, said):
                yield lesson(when, do, drawn_on, writer)
