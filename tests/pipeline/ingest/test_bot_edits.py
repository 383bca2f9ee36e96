"""A bot streams its reply by editing it."""

import pytest

from evals.scripted_model import claims, default_script, proposal
from tests.memory import turn


def reply(text, edited_minute=None, number=2):
    edited = edited_minute and f"2025-01-01T00:{edited_minute:02}:00Z"
    return turn(number, text, author="bot", role="assistant", edited_ts=edited)


def test_eight_edits_cost_no_call_and_the_last_text_is_summarized_and_found(memory, scripted, drain):
    memory.store(turn(1, "lives_in = Leeds"), reply("Thinking"), turn(3, "likes = tea"), live=True)
    drain()
    memory.consolidate()
    assert memory.found("Thinking", kinds=["turn"])
    calls = len(scripted.requests)
    for minute in range(10, 18):
        memory.store(reply(f"The ferry leaves from pier {minute}", minute), live=True)
        drain()
    assert len(scripted.requests) == calls and sorted(memory.values()) == ["Leeds", "tea"]
    assert memory.sql("select summarized from windows join turns on window_id = windows.id where turns.id = '2'") == [
        (False,)
    ]
    found = " ".join(memory.found("ferry pier Thinking"))
    assert "pier 17" in found and "Thinking" not in found


def test_a_member_who_wrote_after_an_edit_that_came_late_is_read_with_it(memory, scripted, drain):
    memory.store(reply("Thinking"), turn(5, "the harbour office"))
    drain()
    memory.store(reply("Where do you work?", 3))
    drain()
    assert "Where do you work?" in scripted.requests[-1].body["messages"][-1]["content"]


def test_edits_while_the_model_reads_cost_no_second_call(memory, scripted, drain):
    def streaming(request):
        if (minute := 9 + len(scripted.requests)) < 18:
            memory.store(reply(f"Part {minute}", minute), live=True)
        return default_script(request)

    scripted.respond = streaming
    memory.store(turn(1, "lives_in = Leeds"), reply("Thinking"), live=True)
    drain()
    assert (len(scripted.requests), memory.values()) == (1, ["Leeds"])


@pytest.mark.parametrize("while_read", [False, True])
def test_a_claim_that_rested_on_the_old_text_goes(memory, scripted, drain, while_read):
    edit = reply("Do you want a reminder?", 10)

    def agreeing(request):
        if while_read:
            memory.store(edit)
        answers = [number for number, text in request.turns.items() if text == "yes"]
        return claims(*(proposal(number, "lives_in", "Leeds", "yes") for number in answers))

    scripted.respond = agreeing
    memory.store(reply("Do you live in Leeds?"), turn(3, "yes"))
    drain()
    assert memory.values() == ([] if while_read else ["Leeds"])
    memory.store(edit)
    drain()
    assert (len(scripted.requests), memory.values()) == (2, [])
