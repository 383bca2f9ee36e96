import pytest

from evals.bench.meter import MeteredModel
from evals.workspace_chat import workspace_chat
from pipeline.bill.dry_run import Plan, count_cost
from pipeline.extract.defaults import PACK_TOKENS
from pipeline.records.schemas import turn_or_deletion
from tests.memory import POLICY, turn


@pytest.fixture
def scripted():
    with MeteredModel() as model:
        yield model


def dry_run(memory, records, **plan):
    plan = Plan(**{"policy": POLICY, "pack_tokens": PACK_TOKENS, "hosted": True} | plan)
    return count_cost(memory.database, map(turn_or_deletion, records), memory.tenant, plan)


def test_a_dry_run_stores_nothing_and_counts_what_the_import_then_does(memory, drain, scripted):
    records = [turn(number, f"likes = tea {number}", channel=f"c{number % 2}") for number in reversed(range(450))]
    records += [records[0], turn(900, "@Bo my password is hunter2", mentions={"U2": "Bo"})]
    records += [turn(2000), {"id": "2000", "channel": "general", "deleted": True}]
    empty = memory.everything_stored()
    cost = dry_run(memory, records)
    assert (memory.everything_stored(), scripted.spent) == (empty, {})

    memory.store(*records)
    drain()
    assert (cost.read, cost.turns, cost.redacted) == (454, 451, 1)
    assert [(cost.windows,)] == memory.sql("select count(*) from windows")
    assert cost.stages["extraction"].calls == scripted.spent["extraction"].calls

    again = dry_run(memory, [*records, turn(2000), turn(900, "likes = rain", edited_ts="2025-02-01T00:00:00Z")])
    assert (again.turns, again.total.calls) == (1, 1)


def test_the_quote_is_within_a_tenth_of_what_an_import_and_its_night_spend(memory, drain, scripted, llm, hosted_judge):
    records = list(workspace_chat(800, seed=1))
    cost = dry_run(memory, records)
    memory.store(*records)
    drain()
    memory.consolidate(llm, hosted_judge)

    assert scripted.spent.keys() == {"extraction", "reconciling", "night"}
    for stage in ("extraction", "night"):
        assert cost.stages[stage].prompt_tokens == pytest.approx(scripted.spent[stage].prompt_tokens, rel=0.03)
    assert cost.stages["night"].calls == scripted.spent["night"].calls
    spent = scripted.spent.values()
    assert cost.total.calls == pytest.approx(sum(each.calls for each in spent), rel=0.1)
    tokens = sum(each.prompt_tokens + each.reply_tokens for each in spent)
    assert cost.total.prompt_tokens + cost.total.reply_tokens == pytest.approx(tokens, rel=0.1)


def test_channels_of_different_audiences_are_quoted_a_call_each(memory):
    memory.store(turn(0, channel="stored", visibility="private"))
    said = [turn(1, channel=channel) for channel in ("a", "stored", "z")] + [turn(1, channel="m", visibility="dm")]
    assert dry_run(memory, said).stages["extraction"].calls == 3


@pytest.mark.parametrize(
    ("plan", "billed"),
    [
        ({}, {"extraction", "reconciling", "night"}),
        ({"judge": False, "hosted_embedder": True}, {"extraction", "embedding", "night"}),
        ({"hosted": False}, {"extraction"}),
    ],
)
def test_only_the_stages_that_the_settings_call_for_are_quoted(memory, plan, billed):
    cost = dry_run(memory, workspace_chat(200), **plan)
    assert {stage for stage, spending in cost.stages.items() if spending.calls} == billed
