"""From a window's text to checked claims."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal

from conflict.catalogue import Catalogue
from conflict.claims import content_id
from pipeline.extraction.agreement import check_agreement
from pipeline.extraction.checks import check_proposals
from pipeline.extraction.gate import is_chatter
from pipeline.extraction.hosted import HostedProfile
from pipeline.extraction.prompting import Profile, Record
from pipeline.extraction.small import SmallProfile
from pipeline.extraction.statements import Judge
from pipeline.extraction.window import Extraction, WindowText, is_evidence
from pipeline.llm import BadReply, Llm, ProviderDown
from pipeline.local_models.files import ModelUnavailable
from storage.catalogue import with_additions
from storage.rows import Rejection, Turn

SCHEMA_VERSION = 1

ProfileName = Literal["hosted", "small"]


def profile_named(name: ProfileName, judge: Judge | None = None) -> Profile:
    return HostedProfile() if name == "hosted" else SmallProfile(judge)


class Extractor:
    def __init__(self, llm: Llm, profile: ProfileName, judge: Judge | None = None) -> None:
        """Without a judge of entailment, claims are stored as unchecked."""
        self._llm = llm
        self._profile = profile_named(profile, judge)
        self._judge = judge
        self.name = f"{llm.endpoint.model}/{profile}/{content_id(self._profile.prompt_text)[:8]}"

    def extract(self, window: WindowText, catalogue: Catalogue, record: Record) -> Extraction:
        """Raises `BadReply` or `ProviderDown`: a model that fails has not found "no facts"."""
        proposals = self._profile.propose(self._llm, window, catalogue, record)
        extraction = check_proposals(proposals, window, catalogue)
        if self._judge:
            try:
                extraction = check_agreement(extraction, window, self._judge)
            except ModelUnavailable as error:
                raise ProviderDown(str(error), needs_person=True) from error
        cited = {proposal.turn for proposal in proposals}
        gated = [
            Rejection(turn=turn, key="", value="", check="gate", reason="the turn is pure chatter")
            for number, turn in enumerate(window.turns, len(window.context) + 1)
            if number not in cited and is_evidence(turn) and is_chatter(turn, window)
        ]
        return replace(extraction, rejections=extraction.rejections + gated)

    def is_answering(self) -> bool:
        """Whether a call of the usual shape, about a harmless turn, gets any reply."""
        probe = Turn(channel="probe", id="1", author="probe", ts=datetime.now(UTC), text="I will check the service.")
        try:
            self._profile.propose(self._llm, WindowText([probe], [], {}), with_additions(), lambda _: None)
        except ProviderDown:
            return False
        except BadReply:
            pass
        return True
