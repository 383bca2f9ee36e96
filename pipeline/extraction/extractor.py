"""From a window's text to checked claims."""

from datetime import UTC, datetime
from typing import Literal

from conflict.catalogue import Catalogue
from conflict.claims import content_id
from pipeline.extraction.checks import check_proposals
from pipeline.extraction.hosted import HostedProfile
from pipeline.extraction.prompting import Profile, Record
from pipeline.extraction.small import SmallProfile
from pipeline.extraction.window import Extraction, WindowText, is_evidence
from pipeline.llm import BadReply, Llm, ProviderDown
from storage.catalogue import with_additions
from storage.rows import Turn

SCHEMA_VERSION = 1


class Extractor:
    def __init__(self, llm: Llm, profile: Literal["hosted", "small"]) -> None:
        self._llm = llm
        self._profile: Profile = HostedProfile() if profile == "hosted" else SmallProfile()
        self.name = f"{llm.endpoint.model}/{profile}/{content_id(self._profile.prompt_text)[:8]}"

    def extract(self, window: WindowText, catalogue: Catalogue, record: Record) -> Extraction:
        """Raises `BadReply` or `ProviderDown`: a model that fails has not found "no facts"."""
        if not any(map(is_evidence, window.turns)):
            return Extraction([], [])
        return check_proposals(self._profile.propose(self._llm, window, catalogue, record), window, catalogue)

    def is_answering(self) -> bool:
        """Whether a call of the usual shape, about a harmless turn, gets any reply."""
        probe = Turn(channel="probe", id="1", author="probe", ts=datetime.now(UTC), text="I will check the service.")
        try:
            self.extract(WindowText([probe], [], {}), with_additions(), lambda _: None)
        except ProviderDown:
            return False
        except BadReply:
            pass
        return True
