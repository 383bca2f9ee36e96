"""From a window's text to checked claims."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Protocol

from conflict.catalogue import Catalogue
from pipeline.extract.checks.proposals import check_proposals
from pipeline.extract.gate import is_chatter
from pipeline.extract.proposal import Reading
from pipeline.extract.statements import statements_of
from pipeline.extract.window_text import Extraction, WindowText, is_evidence
from pipeline.models.llm import BadReply, ProviderDown
from pipeline.models.prompting import RecordTrace
from storage.catalogue import with_additions
from storage.rows import Rejection, Turn

SCHEMA_VERSION = 1


class ClaimReader(Protocol):
    """A model that proposes claims."""

    @property
    def name(self) -> str:
        """The name that is stored with each claim. It changes with the model, the weights and the prompt."""

    def knows_language_of(self, turn: Turn) -> bool: ...

    def propose(self, pack: Sequence[WindowText], catalogue: Catalogue, record: RecordTrace) -> list[Reading]:
        """Read windows of one tenant and one audience, and return a reading of each."""


class Extractor:
    def __init__(self, reader: ClaimReader) -> None:
        self._reader = reader
        self.name = reader.name

    def extract(self, pack: Sequence[WindowText], catalogue: Catalogue, record: RecordTrace) -> list[Extraction]:
        """Have the model propose each window's claims, and check them. It may raise `BadReply` or `ProviderDown`."""
        readings = self._reader.propose(pack, catalogue, record)
        return [self._checked(*each, catalogue) for each in zip(pack, readings, strict=True)]

    def _checked(self, window: WindowText, reading: Reading, catalogue: Catalogue) -> Extraction:
        checked = check_proposals(reading.proposals, window, catalogue)
        unread = self._unread(window, cited={proposal.turn for proposal in reading.proposals})
        stated = statements_of(window, reading, checked.claims)
        return Extraction(checked.claims, [*checked.rejections, *unread], stated, reading.recalled)

    def is_answering(self) -> bool:
        """Whether an ordinary call, about a harmless turn, gets any reply."""
        probe = Turn(channel="probe", id="1", author="probe", ts=datetime.now(UTC), text="I will check the service.")
        try:
            self._reader.propose([WindowText([probe], [], {})], with_additions(), lambda _: None)
        except ProviderDown:
            return False
        except BadReply:
            pass
        return True

    def _unread(self, window: WindowText, cited: set[int]) -> Iterator[Rejection]:
        for number, turn in enumerate(window.turns, len(window.context) + 1):
            if number in cited or not is_evidence(turn):
                continue
            if is_chatter(turn, window):
                yield Rejection(turn=turn, key="", value="", check="gate", reason="the turn is pure chatter")
            elif not self._reader.knows_language_of(turn):
                yield Rejection(turn=turn, key="", value="", check="language", reason="the turn is not in English")
