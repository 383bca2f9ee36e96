import random
from dataclasses import replace

import pytest

from pipeline.extract.estimate import estimate
from pipeline.extract.extractor import Extractor
from pipeline.extract.gate import is_chatter
from pipeline.extract.hosted import HostedReader
from tests.pipeline.extract.chat import CATALOGUE, bot, turn, window


@pytest.mark.parametrize("text", ["lol", "HAHAHA niiice", "thanks all! :tada:", "🎉", "https://a.test/x", "@Ben +1"])
def test_reactions_are_chatter(text):
    assert is_chatter(turn(text), window(turn(text)))


@pytest.mark.parametrize("text", ["vegan", "241", "我住在成都", "she/her", "yes, Oslo"])
def test_a_single_telling_word_is_not(text):
    assert not is_chatter(turn(text), window(turn(text)))


@pytest.mark.parametrize(("before", "chatter"), [("still vegan?", False), ("I am vegan.", True)])
def test_yes_is_an_answer_only_after_a_question(before, chatter):
    assert is_chatter(turn("yes"), window(bot(before), turn("yes"))) is chatter


def test_chatter_costs_no_call_and_is_on_record(scripted, llm):
    (extraction,) = Extractor(HostedReader(llm)).extract([window(turn("lol"), turn("nice", "2"))], CATALOGUE, [].append)
    assert (scripted.requests, [each.check for each in extraction.rejections]) == ([], ["gate", "gate"])


def test_a_tenants_instructions_follow_the_shared_prefix(scripted, llm):
    plain = window(turn("the build passed"))
    for each in (plain, replace(plain, instructions="Record $rack numbers."), window(turn("it rains", "2", "U2"))):
        Extractor(HostedReader(llm)).extract([each], CATALOGUE, [].append)
    first, instructed, last = (request.body["messages"][0]["content"] for request in scripted.requests)
    assert first == last
    assert instructed.startswith(first) and instructed.endswith("Record $rack numbers.")


def test_the_estimate_counts_the_calls_that_extraction_makes(scripted, llm):
    texts = random.Random(0).choices(["lol", "the build passed", "it rains"], k=12)
    busy = window(*(turn(text, str(number)) for number, text in enumerate(texts)))
    Extractor(HostedReader(llm)).extract([busy], CATALOGUE, [].append)
    assert estimate([busy], CATALOGUE, hosted=True).calls == len(scripted.requests) == 1
    embedded = estimate([busy], CATALOGUE, hosted=False)
    assert (embedded.calls, embedded.gated_turns) == (1, texts.count("lol"))
