"""Feed the chat, with or without faults, and compare what is left."""

import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from evals.chaos.chat import Chat
from evals.chaos.clock import stepping_clock
from evals.chaos.rig import LONGEST_CALL_SECONDS, VARIABLES, MoodyModel, Rig
from evals.chaos.subscriber import Subscriber
from evals.harness import Harness, harness, wait_until
from evals.scripted_model import ScriptedModel
from storage.events import UNTOLD

BATCH_RECORDS = 25
FAULT_GAP_SECONDS = 1.0
ALL_GAPS_SECONDS = 120
PATIENCE_SECONDS = 600

MEMORY = {
    "facts": "select audience, id, subject, key, value, standing, valid_from, valid_to, strength, confirmed_at,"
    " ended_by from facts where recorded_to is null",
    "pieces of evidence": "select audience, claim_id, fact_id from evidence where recorded_to is null",
    "live decisions": "select audience, id, outcome, rule, reason, open, challenger_weight, holder_weight"
    " from decisions where voided_at is null",
}
PUBLIC_FACTS = (
    "select id, value, valid_to from facts where recorded_to is null and audience = '' and standing <> all(%s)"
)
SAME = "The same facts, evidence and decisions. No turn or event is missing, and no window is stuck."


@dataclass(frozen=True)
class Outcome:
    memory: dict[str, set[tuple[Any, ...]]]
    texts: dict[tuple[str, str], str]
    stuck: int
    parked: int
    faults: Counter[str]
    wrong_in_copy: int
    """The public facts that a subscriber to the events has wrong, lacks, or should have dropped."""


def run(chat: Chat, faults: int, seed: int, *, unfenced: bool = False) -> Outcome:
    moody = MoodyModel(seed, LONGEST_CALL_SECONDS if faults else 0)
    batches = [chat.records[start : start + BATCH_RECORDS] for start in range(0, len(chat.records), BATCH_RECORDS)]
    with (
        ScriptedModel(moody) as model,
        stepping_clock() as step,
        harness(FACTFOLD_LLM_BASE_URL=model.url, **VARIABLES) as home,
    ):
        rig = Rig(home, moody, seed, unfenced=unfenced, step_clock=step)
        storm = rig.storm(faults)
        gap = min(FAULT_GAP_SECONDS, ALL_GAPS_SECONDS / faults) if faults else 0
        if faults:
            home.celery("beat")

        def feed(share: int, shares: int) -> None:
            for number in range(len(batches) * share // shares, len(batches) * (share + 1) // shares):
                if faults and number % 2:
                    rig.sender.deliver(batches[number])
                else:
                    rig.deliver(http, batches[number])
                time.sleep(gap * faults / len(batches))

        # Each fault strikes while its own share of the chat is arriving.
        with rig.client() as http, ThreadPoolExecutor(2) as others:
            subscriber = Subscriber(http)
            for number, name in enumerate(storm):
                fed, read = others.submit(feed, number, faults), others.submit(subscriber.read_page)
                time.sleep(gap / 2)
                _share, strike = rig.faults[name]
                strike()
                fed.result()
                read.result()
                rig.check_survivors()
            if not faults:
                feed(0, 1)
            rig.thaw()
            with suppress(TimeoutError):
                wait_until(lambda: not rig.sender.waiting(), PATIENCE_SECONDS)
            rig.check_survivors()
            rig.keep_api_running()
            return settled(home, Counter(storm), subscriber)


def settled(home: Harness, faults: Counter[str], subscriber: Subscriber) -> Outcome:
    """The workers get no help but one `retry`: a turn on which the model failed three times is parked by design."""

    def wait() -> None:
        with suppress(TimeoutError):
            wait_until(lambda: not home.pending("default"), PATIENCE_SECONDS)

    wait()
    parked = home.run("retry")[0]["retried"]
    wait()
    ((stuck,),) = home.sql("select count(*) from windows where state <> 'done'")
    texts = {(channel, id_): text for channel, id_, text in home.sql("select channel, id, text from turns")}
    memory = {name: set(home.sql(query)) for name, query in MEMORY.items()}
    subscriber.catch_up()
    told = {id_: (value, valid_to) for id_, value, valid_to in home.sql(PUBLIC_FACTS, list(UNTOLD))}
    wrong = {id_ for id_, _ in told.items() ^ subscriber.copy.items()}
    return Outcome(memory, texts, stuck + home.pending("default"), parked, faults, len(wrong))


def differences(chat: Chat, calm: Outcome, stormy: Outcome) -> Iterator[str]:
    for name, rows in calm.memory.items():
        if not rows:
            yield f"the calm run has no {name}"
        if differing := rows ^ stormy.memory[name]:
            yield f"{len(differing):,} {name} differ from the calm run's"
    if wrong := chat.final_texts.items() ^ stormy.texts.items():
        yield f"{len(wrong):,} acknowledged turns are missing, outdated or not deleted"
    if stormy.wrong_in_copy:
        yield f"{stormy.wrong_in_copy:,} facts are wrong in a copy that follows the events"
    if stormy.stuck:
        yield f"{stormy.stuck:,} windows or turns are stuck"
