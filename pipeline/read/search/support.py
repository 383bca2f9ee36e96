"""Judge whether memory holds anything on a question. Ranks cannot tell, since something always comes first."""

import math
from collections.abc import Sequence
from enum import IntEnum

from pipeline.read.search.questions import Question
from pipeline.read.search.ranking import Hit

# Fitted to the default embedder, on three chats of REALTALK.
WORTH_OF_WORDS = 0.21
WEAK_FROM, CLEAR_FROM = 0.44, 0.585
USUAL_SIZE = 1000
# Among ten times the passages, the nearest is this much nearer by chance alone.
CHANCE_BY_TENFOLD = 0.07


class Support(IntEnum):
    NONE = 0
    WEAK = 1
    CLEAR = 2


def support_for(question: Question, hits: Sequence[Hit], size: int) -> Support:
    """Weigh the best match in meaning and the best in words, out of `size` passages."""
    coverage = max((hit.coverage for hit in hits), default=0)
    similarity = max((hit.similarity for hit in hits), default=0)
    lacks_id = any(map(str.isascii, question.exact_terms)) and not any(hit.is_exact for hit in hits)
    if lacks_id or (question.has_proper_name and not coverage):
        return Support.WEAK if coverage else Support.NONE
    if coverage > 0.9 or not similarity:
        return Support.CLEAR if coverage else Support.NONE
    strength = similarity + WORTH_OF_WORDS * math.log1p(coverage * len(question.terms))
    strength -= CHANCE_BY_TENFOLD * math.log10(max(size, 10) / USUAL_SIZE)
    return Support((strength >= WEAK_FROM or coverage >= 0.5) + (strength >= CLEAR_FROM))
