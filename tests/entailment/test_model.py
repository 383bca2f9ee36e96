import huggingface_hub
import pytest

from pipeline.entailment.language import is_english
from pipeline.entailment.model import (
    GRAPH_FILE,
    TOKENIZER_FILE,
    Entailment,
    ModelUnavailable,
    ensure_entailment_model,
)
from pipeline.entailment.network import PADDING, SEPARATOR, START, Network
from workers.settings import Settings


@pytest.fixture(scope="module")
def entailment():
    return Entailment(Settings().cache)


@pytest.mark.model
def test_it_tells_what_follows_from_what_is_open_or_denied(entailment):
    follows, left_open, denied = entailment.judge(
        [
            ("I finally moved to Denver last week, loving it", "I live in Denver."),
            ("I finally moved to Denver last week, loving it", "I own a kayak."),
            ("I don't drink coffee any more", "I like coffee."),
        ]
    )
    assert min(follows.entailment, left_open.neutral, denied.contradiction) > 0.9
    assert follows.entailment + follows.neutral + follows.contradiction == pytest.approx(1, abs=1e-4)


@pytest.mark.model
def test_a_long_premise_is_cut_and_the_hypothesis_kept(entailment):
    premise = "I live in Denver. " + "The build broke again. " * 5000 + "I have left Denver for good."
    assert entailment.judge([(premise, "I live in Denver.")])[0].entailment > 0.5


@pytest.mark.model
def test_marker_tokens_and_broken_text_stay_text():
    folder = ensure_entailment_model(Settings().cache)
    tokens = Network(folder / GRAPH_FILE, folder / TOKENIZER_FILE).tokens("[CLS] a [SEP] b ［SEP］ [PAD] \ud83d")
    assert len(tokens) > 12
    assert not {PADDING, START, SEPARATOR} & set(tokens)


def test_nothing_is_loaded_until_there_is_a_question(tmp_path):
    assert Entailment(tmp_path).judge([]) == []
    assert list(tmp_path.iterdir()) == []


def test_a_failed_download_names_its_cause(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", refuse)
    with pytest.raises(ModelUnavailable, match="no route"):
        ensure_entailment_model(tmp_path)


def test_a_failed_conversion_leaves_no_model_behind(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "model.safetensors").write_text("cut short")
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: tmp_path)
    with pytest.raises(ModelUnavailable, match="Could not convert"):
        ensure_entailment_model(tmp_path / "cache")
    assert [path for path in (tmp_path / "cache" / "models").iterdir() if path.is_dir()] == []


@pytest.mark.parametrize(
    "text", ["", "241 🎉", "haha same", "nah im in Düsseldorf now", "i use neovim n tmux", "my name is 田中", "Köln"]
)
def test_sloppy_or_doubtful_chat_is_english(text):
    assert is_english(text)


@pytest.mark.parametrize(
    "text", ["Ich wohne in Köln", "tengo dos gatos", "j'habite à Lyon", "私はPostgreSQLを使っています", "я врач"]
)
def test_other_languages_are_not(text):
    assert not is_english(text)
