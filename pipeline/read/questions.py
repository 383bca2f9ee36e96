"""Tell by replies, words and English cues which questions are left open, and which later turn answers one."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta

from pipeline.read.conversation import REPLY_REACH
from pipeline.text.remarks import asks, has_attachment, leans, points_back, remarks, says_yes_or_no, topic_words
from storage.questions import Question
from storage.rows import Turn

ANSWER_REACH = timedelta(days=30)
"""How late a turn can answer a question without being a reply to it."""
MOST_QUESTIONS = 3
SHARED_WORDS = 2
SHARE_IN_THE_CHANNEL = 0.5
SHARE_ELSEWHERE = 0.66

_NO_ANSWER = re.compile(
    r"\b(?:no (?:idea|clue|news|update|answer)|not sure|(?:don['’]?t|do not) know|idk|dunno|wondering|bump\w*"
    r"|(?:same|good|great) question|(?:like|love|want|need) to know|(?:nobody|no one) (?:has|knows)"
    r"|still (?:need|wait|look|open|no|don|have)\w*|waiting (?:for|on)"
    r"|(?:i['’]ll|i will|let me) (?:check|ask|look|find out|get back))\b",
    re.IGNORECASE,
)
_RHETORICAL = re.compile(
    r"\?!|!\?|, (?:right|no|eh|huh)\?|\b(?:lol|(?:ha){2,}|who knew|guess what|why not|how (?:\w+ is th(?:at|is)|could)"
    r"|(?:is|would)n['’]t (?:it|that|this))\b",
    re.IGNORECASE,
)
_ADDRESSING = re.compile(r"@|\b(?:i|we|our|you|your|any\w*|some(?:one|body))\b", re.IGNORECASE)
# However short, such a question leaves a task without an owner or a date.
_ASKS_WHO = re.compile(r"(?:who|when)\b", re.IGNORECASE)
_SETTLED = re.compile(r"\b(?:never ?mind|nvm|figured|found (?:it|out|the)|solved|fixed|got it|sorted)\b", re.IGNORECASE)


def question_in(turn: Turn) -> str | None:
    """Return a turn's question, with the sentence before it if it needs that. None if it cannot be read alone."""
    said = remarks(turn.text) if turn.role == "user" else []
    for place in (place for place, sentence in enumerate(said) if asks(sentence)):
        # One that is put to nobody, with a link or a speech after it, is a headline.
        rest = said[place + 1 :]
        is_headline = not _ADDRESSING.search(" ".join(said)) and (len(rest) > 2 or any(map(has_attachment, rest)))
        if is_headline or _RHETORICAL.search(said[place]):
            continue
        for start in range(place, max(place - 2, -1), -1):
            if not leans(text := " ".join(said[start : place + 1])):
                return text
        if _ASKS_WHO.match(said[place]) and topic_words(said[place]) and not points_back(said[place]):
            return said[place]
    return None


def left_open(turns: Sequence[Turn]) -> list[tuple[Turn, str]]:
    """List the latest questions after which nobody in the conversation said anything that may be an answer."""
    found = []
    for place, turn in enumerate(turns):
        if (text := question_in(turn)) and not any(
            _may_answer(turns[later], turn) for later in range(place + 1, len(turns))
        ):
            found.append((turn, text))
    return found[-MOST_QUESTIONS:]


def answers(questions: Iterable[Question], turns: Iterable[Turn]) -> Iterator[tuple[Question, Turn]]:
    """Pair each question with every turn that answers it, whoever may see the two."""
    by_channel, by_word = defaultdict(list), defaultdict(list)
    for question in questions:
        by_channel[question.channel].append(question)
        for word in topic_words(question.text):
            by_word[word].append(question)
    for turn in turns if by_channel else ():
        if stated := _stated(turn):
            near = [*by_channel[turn.channel], *(each for word in topic_words(stated) for each in by_word[word])]
            yield from ((each, turn) for each in dict.fromkeys(near) if _answers(turn, stated, each))


def _stated(turn: Turn) -> str:
    """Return what a turn states. It is empty if the turn only asks, chats, or says that it has no answer."""
    said = [each for each in remarks(turn.text) if not asks(each) and not _NO_ANSWER.search(each)]
    return " ".join(each for each in said if topic_words(each) or has_attachment(each) or says_yes_or_no(each))


def _may_answer(turn: Turn, asking: Turn) -> bool:
    if turn.author == asking.author:
        return bool(_SETTLED.search(turn.text))
    # "Have you tried restarting it?" is an answer too.
    suggests = (turn.thread == asking.id or turn.reply_to == asking.id) and not _NO_ANSWER.search(turn.text)
    return bool(_stated(turn) or (suggests and topic_words(turn.text) - topic_words(asking.text)))


def _answers(turn: Turn, stated: str, question: Question) -> bool:
    delay, is_here = turn.ts - question.asked_at, turn.channel == question.channel
    is_in_its_place = is_here and turn.thread == question.told_in
    if delay <= timedelta(0) or (is_in_its_place and question.told_until and turn.ts <= question.told_until):
        return False
    is_theirs = turn.author == question.author
    if is_here and question.turn_id in (turn.reply_to, turn.thread):
        return not is_theirs or bool(_SETTLED.search(stated))
    if turn.role != "user" or delay > ANSWER_REACH:
        return False
    asked, said = topic_words(question.text), topic_words(stated)
    shared = len(asked & said)
    is_addressed = is_here and not is_theirs and (turn.id == question.next_turn_id or question.author in turn.mentions)
    if is_addressed and (shared or (delay <= REPLY_REACH and leans(stated) and points_back(stated))):
        return True
    least = max(SHARED_WORDS, len(asked) * (SHARE_IN_THE_CHANNEL if is_here else SHARE_ELSEWHERE))
    return shared >= least and (bool(said - asked) or has_attachment(stated) or says_yes_or_no(stated))
