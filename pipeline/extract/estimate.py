"""What a pack of windows would cost, with no model call."""

from collections.abc import Sequence
from dataclasses import dataclass

from conflict.catalogue import Catalogue
from pipeline.extract.gate import worth_reading
from pipeline.extract.hosted import call_for
from pipeline.extract.window_text import WindowText, is_evidence
from pipeline.text.tokens import BYTES_PER_TOKEN

TEMPLATE_TOKENS_PER_MESSAGE = 4


@dataclass(frozen=True, slots=True)
class Estimate:
    calls: int
    prompt_tokens: int
    gated_turns: int


def estimate(pack: Sequence[WindowText], catalogue: Catalogue, *, hosted: bool) -> Estimate:
    """Estimate a pack's one call. The embedded reader reads only the turns, with no prompt, and a window at a time."""
    read = [worth_reading(window) for window in pack]
    call = call_for(pack, catalogue) if hosted else None
    texts = [message["content"] for message in call.messages] if call else [turn.text for each in read for turn in each]
    tokens = sum(len(text.encode()) for text in texts) // BYTES_PER_TOKEN + TEMPLATE_TOKENS_PER_MESSAGE * len(texts)
    gated = sum(is_evidence(turn) for window in pack for turn in window.turns) - sum(map(len, read))
    return Estimate(1 if call else sum(map(bool, read)), tokens, gated)
