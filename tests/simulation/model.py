"""A scripted model behind the real prompts. It knows only what its prompt shows, so it can leak nothing else."""

import json
import re

from pipeline.models.llm import Endpoint, ProviderDown, Reply
from tests.simulation.chat import CHANGES, PADDING, VERBS, other_words, words_in

FAILURES = ("nonsense", "outage", "server error")
JUDGE_FAILURES = (*FAILURES, "omission")

_KEYS = {verb: key for key, verb in VERBS.items()} | {"dropped": "uses"}
_LINE = re.compile(r'(\d+|earlier) "([^"]*)"( \(bot\))?(?: \(re (\d+)\))?: (".*")')
_PHRASE = re.compile(r"(sorry, )?@?(I|[A-Z]\w+) (might )?(inhabit|use|dropped)s? (zq\w+)")
_QUESTION = re.compile(r"you (inhabit|use) (zq\w+)\?")
_CHANGE = re.compile(rf"({'|'.join(CHANGES)}) the (thing\w+)")
_FACT = re.compile(r'(\d+) "[^":]+: (\w+)"')


class Model:
    """Stands in for `Llm`. `while_thinking` is called between the prompt and the reply."""

    endpoint = Endpoint("http://127.0.0.1", "simulated", None, 0)

    def __init__(self, while_thinking=lambda: None):
        self._while_thinking = while_thinking
        self.failure = None

    def complete(self, messages, *, max_tokens, schema):
        self._while_thinking()
        prompt = messages[-1]["content"]
        if self.failure == "nonsense":
            return Reply(f"I cannot read {prompt}", 10, 10)
        if self.failure == "omission":
            return Reply(json.dumps({"verdicts": list(_verdicts(prompt))[1::2]}), 10, 10)
        if self.failure:
            raise ProviderDown("the model is away", maybe_input=self.failure == "server error")
        if "claims" in schema["properties"]:
            answer = {"claims": list(_proposals(prompt)), "changes": list(_changes(prompt))}
        elif "verdicts" in schema["properties"]:
            answer = {"verdicts": list(_verdicts(prompt))}
        else:
            answer = {"episodes": list(_episodes(prompt))}
        return Reply(json.dumps(answer), 10, 10)


def _proposals(prompt):
    """Read each window of a pack with its own context alone."""
    written = {}
    for part in prompt.split("\n\n"):
        lines = part.split("\n")
        above = [written[number] for number in lines[0].split()[1:]] if lines[0].startswith("Context:") else []
        written |= {line.split()[0]: line for line in lines}
        yield from _proposals_of_window([*above, *lines])


def _proposals_of_window(lines):
    texts, latest, is_context = {}, {}, True
    for line in lines:
        is_context &= line != "Turns:"
        if not (parts := _LINE.fullmatch(line)):
            continue
        number, name, is_bot, parent, literal = parts.groups()
        text = texts[number] = json.loads(literal).lstrip(PADDING)
        found = []
        if text.startswith("yes") and (asked := _QUESTION.search(texts.get(parent, ""))):
            found.append({"subject": "me", "op": "assert", "key": _KEYS[asked[1]], "value": asked[2]})
        for sorry, who, might, verb, value in () if is_bot else _PHRASE.findall(text):
            op, key = "correct" if sorry else "retract" if verb == "dropped" else "assert", _KEYS[verb]
            proposal = {"subject": "me" if who == "I" else who, "op": op, "key": key, "value": value}
            if sorry and latest.get((name.split()[0], key)) != value:
                proposal["target"] = latest.get((name.split()[0], key))
            if who == "I" and not might:
                latest[name.split()[0], key] = value
            found.append(proposal | ({"quote": "words that nobody said"} if might else {}))
        if not is_context:
            yield from ({"turn": int(number), "quote": text, "confidence": 0.9} | each for each in found)


def _changes(prompt):
    for line in (line for part in prompt.split("\n\n") for line in part.rpartition("Turns:\n")[2].split("\n")):
        if (parts := _LINE.fullmatch(line)) and _CHANGE.search(parts[5]):
            yield int(parts[1])


def _verdicts(prompt):
    """Judge each fact by its value and its message alone. Two spellings are never the same."""
    change = None
    for line in prompt.split("\n"):
        if line.startswith("Message"):
            change = _CHANGE.search(line.rpartition(': "')[2])
            continue
        is_meant = change and other_words(_FACT.match(line)[2]) == change[2]
        yield {"n": int(line.split()[0]), "is": CHANGES[change[1]] if is_meant else "unrelated"}


def _episodes(prompt):
    """Repeat each conversation's words and whom it spoke of, and draw a lesson from all its turns.

    The last episode of a call has the words of all the call's conversations, as a careless model's might.
    """
    conversations = re.split(r"(?m)^Conversation \d+\n", prompt)[1:]
    for number, lines in enumerate(conversations, 1):
        said = " ".join(sorted(words_in(prompt if number == len(conversations) else lines)))
        names = sorted(set(re.findall(r"[A-Z]\w+(?= might| inhabits| uses| remember)", lines)))
        turns = list(range(1, len(lines.strip().split("\n")) + 1))
        yield {
            "conversation": number,
            "title": "about it",
            "text": f"They talked about {' '.join(names)} {said}.",
            "open_questions": [{"turn": turns[-1], "question": f"{said}?"}],
            "importance": 0.5,
            "lessons": [{"when": said, "do": "think again", "turns": turns}],
        }
