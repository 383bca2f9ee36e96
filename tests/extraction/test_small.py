import json

import pytest

from conflict.claims import Op
from pipeline.extraction.extractor import Extractor
from pipeline.extraction.small import PIECE_BYTES
from pipeline.extraction.window import Extraction, WindowText
from pipeline.llm import BadReply, Llm
from storage.rows import Trace
from tests.extraction.chat import CATALOGUE, bot, turn, window
from tests.scripted_model import ScriptedModel, completion


def extract(llm: Llm, text: WindowText) -> tuple[Extraction, list[Trace]]:
    traces: list[Trace] = []
    return Extractor(llm, "small").extract(text, CATALOGUE, traces.append), traces


@pytest.mark.parametrize(
    ("sentence", "answer", "op", "is_history"),
    [
        ("Sorry I'm late, I have a new bike!", "owns: bike", Op.ASSERT, False),
        ("I meant a bike.", "owns: bike", Op.CORRECT, False),
        ("The bike is gone.", "end owns: bike", Op.RETRACT, False),
        ("I used to have a bike.", "owns: bike", Op.ASSERT, True),
    ],
)
def test_a_line_is_a_claim_quoting_its_sentence(
    server: ScriptedModel, llm: Llm, sentence: str, answer: str, op: Op, is_history: bool
) -> None:
    server.always(completion(answer))
    [sourced] = extract(llm, window(turn(f"Hi all. {sentence} Bye")))[0].claims
    assert (sourced.claim.op, sourced.claim.is_history, sourced.quote) == (op, is_history, sentence)


def test_a_copied_example_is_rejected(server: ScriptedModel, llm: Llm) -> None:
    server.always(completion("lives_in: Perth"))
    extraction, _ = extract(llm, window(turn("lol")))
    assert (extraction.claims, [rejection.check for rejection in extraction.rejections]) == ([], ["value"])


def test_prose_is_a_bad_reply(server: ScriptedModel, llm: Llm) -> None:
    server.always(completion("I found no facts."))
    with pytest.raises(BadReply):
        extract(llm, window(turn("lol")))


def test_an_earlier_turn_is_shown_only_for_a_short_answer_or_correction(server: ScriptedModel, llm: Llm) -> None:
    server.always(completion("none"))
    turns = bot("which locker?"), turn("214"), turn("nice", "2", "U2"), turn("sorry, 241", "3"), turn("> hi", "4")
    _, traces = extract(llm, window(*turns))
    assert [[shown.id for shown in trace.shown] for trace in traces] == [["0", "1"], ["2"], ["1", "3"]]
    assert all(trace.prompt[:-1] == traces[0].prompt[:-1] for trace in traces)


@pytest.mark.parametrize("text", ["One more line. " * 300, "word " * 900, "成" * 2000, "<|x" * 900])
def test_a_long_turn_is_read_whole_in_pieces(server: ScriptedModel, llm: Llm, text: str) -> None:
    server.always(completion("none"))
    sent = [trace.prompt[-1]["content"] for trace in extract(llm, window(turn(text)))[1]]
    assert max(len(piece.encode()) for piece in sent) <= PIECE_BYTES
    assert "".join(map(json.loads, sent)).replace(" ", "") == text.replace(" ", "")
