"""What reconciling adds to reading, in keyless time and in hosted tokens, and how it grows with a person's claims."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from itertools import groupby
from typing import Any

from evals.harness import START, Harness, harness, seconds
from evals.reader_speed import reading_seconds, real_shaped_turns
from evals.scripted_model import ScriptedModel, default_script
from pipeline.models.llm import Endpoint, Llm
from pipeline.reconcile.hosted import HostedJudge
from pipeline.reconcile.reconciler import Reconciler
from pipeline.text.tokens import count_tokens
from training.pair_examples import labelled
from training.pair_labels import Change
from workers.factories import build_embedder, build_reconciler

CLAIMS = (60, 600)


def one_persons_turns(count: int) -> Iterator[dict[str, Any]]:
    """One person states that many facts, and says one more thing after each, which may be a change."""
    changes = (each for each in labelled() if isinstance(each, Change) and each.key != "decision")
    blocks = [next(later) for _, later in groupby(changes, lambda each: each.quote)]
    texts = (text for each in blocks[:: len(blocks) // count][:count] for text in (each.quote, each.text))
    for number, text in enumerate(texts):
        said = (START + timedelta(minutes=number)).isoformat()
        yield {"id": str(number), "channel": "general", "author": "U1", "ts": said, "text": text}


def reconciling_seconds(reconciler: Reconciler, tenant: str) -> float:
    def work() -> None:
        while reconciler.work(tenant):
            pass

    return seconds(work)


def pairs(home: Harness, tenant: str) -> int:
    return int(home.sql("select count(*) from comparisons where tenant = %s", tenant)[0][0])


def hosted_tokens(reconciler: Reconciler, tenant: str) -> int:
    """Count the tokens that the same pairs would take with a hosted judge, in its prompts and replies."""
    with ScriptedModel() as model, closing(Llm(Endpoint(model.url, "scripted", None, 30))) as llm:
        reconciling_seconds(replace(reconciler, judge=HostedJudge(llm)), tenant)
    prompts = (message["content"] for request in model.requests for message in request.body["messages"])
    replies: Iterator[Any] = (default_script(request).body for request in model.requests)
    return sum(map(count_tokens, [*prompts, *(reply["choices"][0]["message"]["content"] for reply in replies)]))


def main() -> None:
    turns = list(real_shaped_turns())
    with harness() as home:
        home.run("download")
        # The worker only reads, so that the two steps are timed apart.
        home.celery("worker", FACTFOLD_EMBEDDER="none", FACTFOLD_JUDGE="false")
        home.celery("beat")
        home.wait_for_workers(1)
        reconciler = build_reconciler(home.settings, home.database, build_embedder(home.settings))
        assert reconciler is not None
        reading_seconds(home, "first", list(one_persons_turns(10)))
        reconciling_seconds(reconciler, "first")

        reading = reading_seconds(home, "keyless", turns)
        added = reconciling_seconds(reconciler, "keyless")
        print(f"{len(turns):,} turns, {pairs(home, 'keyless'):,} pairs")
        print(f"keyless: reading {reading:.1f} s, reconciling {added:.1f} s, which adds {added / reading:.2f}")

        hosted = {"FACTFOLD_LLM_BASE_URL": "http://127.0.0.1:9/v1"}
        (estimate,) = home.run("import", home.file(turns), "--dry-run", "--tenant", "estimate", **hosted)
        reading_seconds(home, "hosted", turns)
        read, judged = estimate["stages"]["extraction"]["prompt_tokens"], hosted_tokens(reconciler, "hosted")
        print(f"hosted: reading {read:,} prompt tokens, judging {judged:,}, which adds {judged / read:.2f}")

        taken = []
        for count in CLAIMS:
            reading_seconds(home, f"person-{count}", list(one_persons_turns(count)))
            taken.append(reconciling_seconds(reconciler, f"person-{count}"))
            print(f"one person, {count} facts: {pairs(home, f'person-{count}'):,} pairs in {taken[-1]:.1f} s")
        print(f"ten times the claims cost {taken[1] / taken[0]:.1f} times as much")


if __name__ == "__main__":
    main()
