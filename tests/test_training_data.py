from pathlib import Path

import pytest

from pipeline.evaluation.chats import read_chats
from pipeline.extraction.words import words
from training.examples import parse, read

ROOT = Path(__file__).parents[1]
SHARED_RUN = 8


def runs(text):
    found = words(text)
    return {tuple(found[start : start + SHARED_RUN]) for start in range(len(found) - SHARED_RUN + 1)}


def test_every_training_turn_parses_and_shares_no_passage_with_an_evaluation_chat():
    examples = [each for path in (ROOT / "training" / "data").glob("*/*.txt") for each in read(path)]
    chats = [chat for path in (ROOT / "evals" / "chats").glob("*.jsonl") for chat in read_chats(path)]
    evaluated = {run for chat in chats for turn in chat.turns for run in runs(turn.text)}
    assert len(examples) > 3000 and evaluated
    assert [each.text for each in examples if runs(each.text) & evaluated] == []


def test_a_value_that_is_not_in_its_turn_is_refused():
    with pytest.raises(ValueError, match="letter for letter"):
        parse("home is ghent => lives_in: Ghent")
