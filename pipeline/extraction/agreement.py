"""Ask a local entailment model whether a turn says what its claim says."""

from dataclasses import replace

from conflict.claims import Op
from pipeline.entailment.language import is_english
from pipeline.extraction.pieces import ending
from pipeline.extraction.quotes import without_pasted
from pipeline.extraction.statements import Judge, statement
from pipeline.extraction.window import Extraction, WindowText, is_short_answer
from pipeline.extraction.words import holds_name
from storage.rows import Rejection, SourcedClaim, Turn

CONTRADICTED = 0.9
# The surer the extractor is, the less the entailment model has to agree: together they must reach this.
AGREEMENT = 1.2
BARE_ANSWER_WORDS = 3
PREMISE_CHARACTERS = 400
# The entailment model cannot read these values: "short" stands for other words, and "they/them" for nobody.
UNSTATED_KEYS = ("reply_length", "pronouns")


def check_agreement(extraction: Extraction, window: WindowText, judge: Judge) -> Extraction:
    """Refuse what the turn contradicts, and hold what it does not bear out. Other languages stay unchecked."""
    turns = {turn.id: turn for turn in window.turns}
    pairs = {
        each: (_premise(each, turn, window), _hypothesis(each, turn, window))
        for each in extraction.claims
        for turn in [turns[each.claim.turn_id or ""]]
        if _can_be_stated(each) and not _is_bare_answer(turn, window) and is_english(turn.text)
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
            if inference.entailment + claim.confidence < AGREEMENT and claim.doubt is None:
                each = each.amended(doubt="the entailment model does not find it in the turn")
            claims.append(replace(each, entailment=round(inference.entailment, 3)))
    return Extraction(claims, rejections)


def _can_be_stated(sourced: SourcedClaim) -> bool:
    """An ending is tested by having to match a fact. "Yes" and "sorry, 241" entail nothing on their own."""
    claim = sourced.claim
    return claim.op is Op.ASSERT and not claim.is_history and claim.key not in UNSTATED_KEYS and not sourced.context


def _is_bare_answer(turn: Turn, window: WindowText) -> bool:
    return len(turn.text.split()) <= BARE_ANSWER_WORDS and window.question_for(turn) is not None


def _premise(sourced: SourcedClaim, turn: Turn, window: WindowText) -> str:
    text = " ".join(without_pasted(turn.text).split())
    if len(text) > PREMISE_CHARACTERS:
        text = sourced.quote or text
    question = window.question_for(turn) if is_short_answer(turn) else None
    return f'Asked "{ending(question.text)}", I answered: {text}' if question else text


def _hypothesis(sourced: SourcedClaim, turn: Turn, window: WindowText) -> str:
    claim = sourced.claim
    if claim.subject == claim.speaker or claim.key == "decision":
        return statement(claim.key, claim.value)
    name = turn.mentions.get(claim.subject) or window.people.get(claim.subject) or claim.subject.rpartition(":")[2]
    # The model will not take "Dana" for "Dana Ruiz".
    return statement(claim.key, claim.value, name if holds_name(turn.text, name) else name.partition(" ")[0])
