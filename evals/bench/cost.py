"""What an import and its first night spend, against the turns' own text and against the dry run's quote."""

from collections.abc import Iterator
from dataclasses import astuple

from evals.bench.chat import Records
from evals.bench.figure import Figure
from evals.bench.meter import MeteredModel
from evals.harness import harness
from evals.plausible_script import by_bytes
from pipeline.bill.dry_run import STAGES
from pipeline.bill.estimates import Spending

TURNS = 5000


def figures(records: Records) -> Iterator[Figure]:
    """The last hundredth of the turns comes after the first night. The embedder is hosted, so that it has a bill."""
    first = records[: len(records) * 99 // 100]
    with (
        MeteredModel() as model,
        harness(FACTFOLD_LLM_BASE_URL=model.url, FACTFOLD_EMBEDDER="openai:scripted") as home,
    ):
        (quote,) = home.run("import", home.file(first), "--dry-run")
        home.run("import", home.file(first))
        (night,) = home.run("consolidate")
        spent = {stage: model.spent.pop(stage, Spending()) for stage in STAGES}
        ((claims,),) = home.sql("select count(*) from claims")
        home.run("import", home.file(records[len(first) :]))
        (next_night,) = home.run("consolidate")

    turns, own = len(first), sum(by_bytes(record["text"]) for record in first)
    peoples = sum(by_bytes(record["text"]) for record in first if record.get("role", "user") == "user")
    reading = spent["extraction"]
    yield ratio("extraction's prompt tokens ÷ the turns' own", reading.prompt_tokens, own, at_most=2.5)
    yield ratio("the same, leaving bots' turns out of the turns' own", reading.prompt_tokens, peoples)
    yield ratio("extraction's calls a turn", reading.calls, turns, at_most=0.08)
    yield ratio("the scripted model's claims a turn", claims, turns)
    for stage, whose in (("reconciling", "the judge's"), ("night", "the first night's")):
        yield ratio(f"{whose} calls a turn", spent[stage].calls, turns)
        yield ratio(f"{whose} prompt tokens ÷ the turns' own", spent[stage].prompt_tokens, own)
    yield ratio("the calls of a night with 1% new turns ÷ the first's", next_night["model_calls"], night["model_calls"])

    total = Spending(*map(sum, zip(*map(astuple, spent.values()), strict=True)))
    quoted, paid = quote["tokens"] + quote["reply_tokens"], total.prompt_tokens + total.reply_tokens
    yield ratio("quoted ÷ spent, all tokens", quoted, paid, at_least=0.9, at_most=1.1)
    yield ratio("quoted ÷ spent, all calls", quote["calls"], total.calls, at_least=0.9, at_most=1.1)
    for stage in STAGES:
        for measure, amount in vars(spent[stage]).items():
            if amount:
                yield ratio(
                    f"quoted ÷ spent, {stage}, {measure.replace('_', ' ')}", quote["stages"][stage][measure], amount
                )


def ratio(what: str, one: int, other: int, at_least: float | None = None, at_most: float | None = None) -> Figure:
    return Figure(what, f"{one:,} and {other:,}", one / max(other, 1), at_least, at_most)
