"""Ask a local entailment model whether a turn says what its claim says."""

import tomllib
from collections.abc import Callable, Sequence
from dataclasses import replace

from conflict.claims import Op
from pipeline.entailment.language import is_english
from pipeline.entailment.model import Inference
from pipeline.extraction.pieces import ending
from pipeline.extraction.prompting import read_prompt
from pipeline.extraction.quotes import without_pasted
from pipeline.extraction.window import Extraction, WindowText, is_short_answer
from storage.rows import Rejection, SourcedClaim, Turn

Judge = Callable[[Sequence[tuple[str, str]]], list[Inference]]

CONTRADICTED = 0.9
UNSUPPORTED = 0.02
PREMISE_CHARACTERS = 400

_STATEMENTS: dict[str, str] = tomllib.loads(read_prompt("statements.toml"))


def check_agreement(extraction: Extraction, window: WindowText, judge: Judge) -> Extraction:
    """Refuse what the turn contradicts, and hold what it does not bear out. Other languages stay unchecked."""
    turns = {turn.id: turn for turn in window.turns}
    pairs = {
        each: (_premise(each, turn, window), _hypothesis(each, window))
        for each in extraction.claims
        for turn in [turns[each.claim.turn_id or ""]]
        if _can_be_stated(each) and is_english(turn.text)
    }
    inferences = dict(zip(pairs, judge(list(pairs.values())), strict=True)) if pairs else {}
    claims, rejections = [], list(extraction.rejections)
    for each in extraction.claims:
        claim, inference = each.claim, inferences.get(each)
        if inference is None:
            claims.append(each)
        elif inference.contradiction >= CONTRADICTED:
            reason = f"the entailment model finds that the turn contradicts “{pairs[each][1]}”"
            turn = turns[claim.turn_id or ""]
            rejections.append(Rejection(turn=turn, key=claim.key, value=claim.value, check="entailment", reason=reason))
        else:
            if inference.entailment < UNSUPPORTED and claim.doubt is None:
                doubted = replace(claim, doubt="the entailment model does not find it in the turn")
                claim = doubted.identified(f"quoting {each.quote}")
            claims.append(replace(each, claim=claim, entailment=round(inference.entailment, 3)))
    return Extraction(claims, rejections)


def _can_be_stated(sourced: SourcedClaim) -> bool:
    """An ending is tested by having to match a fact. "Yes" and "sorry, 241" entail nothing on their own."""
    claim = sourced.claim
    return claim.op is Op.ASSERT and not claim.is_history and claim.key != "reply_length" and sourced.context is None


def _premise(sourced: SourcedClaim, turn: Turn, window: WindowText) -> str:
    text = " ".join(without_pasted(turn.text).split())
    if len(text) > PREMISE_CHARACTERS:
        text = sourced.quote or text
    question = window.question_for(turn) if is_short_answer(turn) else None
    return f'Asked "{ending(question.text)}", I answered: {text}' if question else text


def _hypothesis(sourced: SourcedClaim, window: WindowText) -> str:
    claim = sourced.claim
    if claim.subject == claim.speaker or claim.key == "decision":
        forms = {"I": "I", "my": "My", "am": "am", "s": ""}
    else:
        mentioned = next((turn.mentions for turn in window.turns if turn.id == claim.turn_id), {})
        name = mentioned.get(claim.subject) or window.people.get(claim.subject) or claim.subject.partition(":")[2]
        forms = {"I": name, "my": f"{name}'s", "am": "is", "s": "s"}
    template = _STATEMENTS.get(claim.key, "{my} {key} is {value}.")
    return template.format(key=claim.key.replace("_", " "), value=claim.value, **forms)
