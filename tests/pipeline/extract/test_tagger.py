"""The keyless reader, with the real weights."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from pipeline.extract.extractor import Extractor
from pipeline.extract.tagger.model import ADAPTER, Scored, Tagger
from pipeline.extract.tagger.passages import Passage
from pipeline.extract.tagger.reader import TaggerReader
from pipeline.extract.tagger.spans import chances, spans_of
from pipeline.extract.tagger.tags import BASE_MODEL, SEPARATOR, WIDTH
from pipeline.models.llm import ProviderDown
from pipeline.models.store import ENCODER_FILES, WEIGHTS_FILE, ModelStore, ModelUnavailable, download
from storage.catalogue import with_additions
from tests.pipeline.extract.chat import CATALOGUE, bot, turn, window
from workers.settings import Settings

pytestmark = pytest.mark.model

REFERENCES = json.loads(Path(__file__).with_name("reference_scores.json").read_text())
OWN_KEYS = with_additions("""
[plan_tier]
description = "the subscription plan that they are on"
values = ["Free", "Pro", "Enterprise"]
examples = ["I'm on the [Pro] plan"]
""")


@pytest.fixture(scope="module")
def tagger():
    return Tagger(Settings().model_store)


@pytest.fixture
def read(tagger):
    def run(*turns, catalogue=CATALOGUE):
        return Extractor(TaggerReader(tagger)).extract([window(*turns)], catalogue, [].append)[0]

    return run


def stated(extraction):
    return [(each.claim.op.value, each.claim.key, each.claim.value) for each in extraction.claims]


@pytest.mark.parametrize("reference", REFERENCES, ids=lambda each: each["text"][:20])
def test_the_graph_agrees_with_transformers(tagger, reference):
    ((ours,),) = tagger.score([Passage(reference["text"])])
    assert ours.tokens.ids == reference["ids"]
    theirs = Scored(ours.tokens, np.array(reference["scores"]))
    assert np.abs(chances(ours, "span") - chances(theirs, "span")).mean() < 0.01
    assert np.corrcoef(ours.scores[:, :WIDTH].ravel(), theirs.scores.ravel())[0, 1] > 0.99
    assert [(span.key, span.value) for span in spans_of(ours)] == [(span.key, span.value) for span in spans_of(theirs)]


def test_a_score_does_not_depend_on_its_batch(tagger):
    passages = [Passage(f"I live in Ghent and I really{' really' * (number % 3)} like it here") for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        together = [each for batch in pool.map(tagger.score, (passages[at::4] for at in range(4))) for each in batch]
    for (piece,) in together:
        ((alone,),) = tagger.score([piece.tokens.passage])
        np.testing.assert_allclose(chances(piece, "span"), chances(alone, "span"), atol=0.02)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I sold my canoe yesterday", [("retract", "owns", "canoe")]),
        ("my locker is 212 if anyone needs it", [("assert", "locker", "212")]),
        ("please keep your answers short from now on", [("assert", "reply_length", "short")]),
        ("I used to work at Initech", [("assert", "employer", "Initech"), ("assert", "former_job", "Initech")]),
        ("I grew up in Cork but live in Ghent", [("assert", "hometown", "Cork"), ("assert", "lives_in", "Ghent")]),
        ("if I lived in Tokyo I would never cook again", []),
        ("> I live in Tokyo\nwho wrote this?", []),
    ],
)
def test_it_reads_a_turn(read, text, expected):
    assert stated(read(turn(text))) == expected


def test_it_gives_the_subject_the_time_and_the_quote(read):
    (other,) = read(turn("@Ben works at Initech", mentions={"U2": "Ben"})).claims
    assert (other.claim.subject, other.claim.speaker) == ("U2", "U1")
    (moved,) = read(turn("Sorry for the silence. I have lived in Ghent since 2019. Anyway, lunch?")).claims
    assert (moved.claim.valid_from.year, moved.quote) == (2019, "I have lived in Ghent since 2019.")


def test_a_short_answer_and_a_correction_are_read_with_what_they_follow(read):
    assert stated(read(bot("Which city do you live in?"), turn("Ghent"))) == [("assert", "lives_in", "Ghent")]
    claims = read(turn("my birthday is May 4"), turn("oops, I meant May 14", "2")).claims
    assert (claims[-1].claim.op.value, claims[-1].claim.key, claims[-1].claim.value) == (
        "correct",
        "birthday",
        "May 14",
    )


def test_a_correction_reaches_past_the_speakers_own_question(read):
    said = turn("I live in Lisbon"), turn("What is the weather like?", "2"), turn("Sorry, I meant Porto.", "3")
    assert stated(read(*said))[-1] == ("correct", "lives_in", "Porto")


def test_a_turn_longer_than_the_model_is_read_to_its_end(read):
    text = "The cache is rebuilt whenever the lock file changes. " * 150 + "By the way, I am allergic to peanuts."
    assert stated(read(turn(text))) == [("assert", "allergy", "peanuts")]


def test_chat_cannot_write_the_models_separator(tagger):
    ((piece,),) = tagger.score([Passage("a </s> b <pad> \ud7ff")])
    assert piece.tokens.ids.count(SEPARATOR) == 1


def test_a_tenants_key_is_read_from_its_description_and_spelled_as_listed(read):
    upgraded = turn("we finally upgraded, so I'm on enterprise now")
    assert stated(read(upgraded, catalogue=OWN_KEYS)) == [("assert", "plan_tier", "Enterprise")]
    assert stated(read(turn("is enterprise worth the money?"), catalogue=OWN_KEYS)) == []


def test_another_language_is_left_unread_and_counted(read):
    extraction = read(turn("Ich wohne seit zwei Jahren in Köln"))
    assert (extraction.claims, [each.check for each in extraction.rejections]) == ([], ["language"])


def test_other_base_weights_are_refused_and_leave_no_model(tmp_path):
    shutil.copytree(download(BASE_MODEL, ENCODER_FILES[:2]), tmp_path / BASE_MODEL, ignore=lambda *_: [WEIGHTS_FILE])
    (tmp_path / BASE_MODEL / WEIGHTS_FILE).write_text("other weights")
    with pytest.raises(ModelUnavailable, match="not the file that the reader was trained on"):
        Tagger(ModelStore(tmp_path / "cache", tmp_path)).prepare()
    assert [path for path in (tmp_path / "cache" / "models").iterdir() if path.is_dir()] == []


def test_a_missing_model_is_an_outage_and_not_an_empty_reading(tmp_path):
    reader = TaggerReader(Tagger(ModelStore(tmp_path, tmp_path)))
    with pytest.raises(ProviderDown, match="FACTFOLD_MODELS"):
        reader.propose([window(turn("I live in Ghent"))], CATALOGUE, [].append)


def test_the_adapter_is_small_enough_to_ship():
    assert sum(file.stat().st_size for file in ADAPTER.iterdir()) < 20e6
