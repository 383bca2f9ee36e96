"""What a window would cost, with no model call."""

from dataclasses import dataclass

from conflict.catalogue import Catalogue
from pipeline.extraction.extractor import ProfileName, profile_named
from pipeline.extraction.gate import is_chatter
from pipeline.extraction.window import WindowText, is_evidence
from pipeline.tokens import BYTES_PER_TOKEN

TEMPLATE_TOKENS_PER_MESSAGE = 4


@dataclass(frozen=True, slots=True)
class Estimate:
    calls: int
    prompt_tokens: int
    gated_turns: int


def estimate(profile: ProfileName, window: WindowText, catalogue: Catalogue) -> Estimate:
    calls = profile_named(profile).calls(window, catalogue)
    sizes = [len(message["content"].encode()) for call in calls for message in call.messages]
    gated = sum(is_evidence(turn) and is_chatter(turn, window) for turn in window.turns)
    return Estimate(len(calls), sum(sizes) // BYTES_PER_TOKEN + TEMPLATE_TOKENS_PER_MESSAGE * len(sizes), gated)
