import pytest

from evals.scripted_model import claims, completion, proposal
from pipeline.entailment.model import Entailment
from pipeline.extraction.extractor import Extractor
from pipeline.llm import ProviderDown
from pipeline.local_models.files import ModelUnavailable
from tests.extraction.chat import CATALOGUE, turn, window
from workers.settings import Settings


@pytest.fixture(scope="module")
def judge():
    return Entailment(Settings().cache).judge


@pytest.fixture
def extract(server, llm, judge):
    def run(text, key, value, using=judge, **fields):
        server.always(claims(proposal(1, key, value, text, **fields)))
        return Extractor(llm, "hosted", using).extract(window(turn(text)), CATALOGUE, [].append)

    return run


@pytest.mark.model
@pytest.mark.parametrize(("text", "subject"), [("I moved to Ghent in May", "me"), ("Dana moved to Ghent", "Dana")])
def test_a_claim_that_the_turn_bears_out_keeps_the_figure(extract, text, subject):
    [sourced] = extract(text, "lives_in", "Ghent", subject=subject).claims
    assert sourced.entailment > 0.5 and sourced.claim.doubt is None


@pytest.mark.model
def test_a_claim_that_the_turn_contradicts_is_refused_with_the_reason(extract):
    extraction = extract("I have never owned a car", "owns", "car")
    assert extraction.claims == []
    assert [(each.check, "I own car" in each.reason) for each in extraction.rejections] == [("entailment", True)]


@pytest.mark.model
def test_a_language_that_the_checker_does_not_know_is_unchecked_and_untranslated(extract):
    [sourced] = extract("我住在成都", "lives_in", "成都").claims
    assert (sourced.claim.value, sourced.entailment, sourced.claim.doubt) == ("成都", None, None)


def test_a_missing_checker_pauses_the_work_and_waves_nothing_through(extract):
    def missing(_):
        raise ModelUnavailable("no download")

    with pytest.raises(ProviderDown, match="no download"):
        extract("I moved to Ghent in May", "lives_in", "Ghent", using=missing)


@pytest.mark.model
@pytest.mark.parametrize(
    ("text", "answer", "ended"),
    [
        ("I don't have the tandem these days", "none", ["red tandem"]),
        ("I don't have the tandem today", "none", []),
        ("the tandem has a flat tyre", "none", []),
        ("got myself a blue tandem", "owns: blue tandem", []),
    ],
)
def test_a_turn_ends_what_it_mentions_and_contradicts(server, llm, judge, text, answer, ended):
    old = turn("my red tandem squeaks", "0")
    server.respond = lambda request: completion("owns: red tandem" if old.text in str(request.body) else answer)
    extraction = Extractor(llm, "small", judge).extract(window(turn(text), context=[old]), CATALOGUE, [].append)
    assert [each.claim.value for each in extraction.claims if each.claim.op == "retract"] == ended
