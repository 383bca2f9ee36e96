"""What each check adds: labelled chats through the pipeline, with one check off at a time.

It runs in one process against real Postgres and the embedded model. Replies are kept in build/, so each prompt is
paid for once.
"""

import argparse
import json
import shelve
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

from factfold.embedded.crew import ensure_model_server
from factfold.embedded.crew_environment import model_url
from factfold.embedded.folders import private_folder
from factfold.embedded.home import stop_all
from factfold.embedded.postgres import ensure_postgres
from factfold.embedded.weights import model_name
from pipeline.entailment.model import Entailment, Inference
from pipeline.evaluation.chats import Chat, read_chats
from pipeline.evaluation.outcomes import Outcome, read_outcome
from pipeline.evaluation.scoring import Score, score
from pipeline.evaluation.scratch import scratch_tenants
from pipeline.extraction.extractor import Extractor
from pipeline.facts.judging import judge_nominated
from pipeline.intake.ingest import Stored, store_batch
from pipeline.llm import Endpoint, Llm, Reply
from pipeline.windows.breaks import BreakPolicy
from pipeline.windows.leases import LeaseKeeper
from pipeline.windows.processing import WindowProcessor
from pipeline.windows.windowing import close_due_windows
from storage.database import Database
from workers.logs import configure_logging
from workers.settings import Settings

REPLIES = Path(__file__).parent.parent / "build" / "replies"
EXTRACTION = "pipeline.extraction"


def _replaced(**stand_ins: Callable[..., Any]) -> Callable[[], AbstractContextManager[object]]:
    """Each name is a module of the extraction package and one of its functions, joined by two underscores."""

    @contextmanager
    def apply() -> Iterator[None]:
        with ExitStack() as stack:
            for name, stand_in in stand_ins.items():
                stack.enter_context(patch(f"{EXTRACTION}.{name.replace('__', '.', 1)}", stand_in))
            yield

    return apply


def _never(*_: object) -> bool:
    return False


SWITCHES: Mapping[str, Callable[[], AbstractContextManager[object]]] = {
    "all on": nullcontext,
    "no confidence threshold": _replaced(small___confidence=lambda *_: 1.0),
    "no entailment": _replaced(extractor__check_agreement=lambda extraction, *_: extraction),
    "no value check": _replaced(checks___check_value=lambda *_: None),
    "no pasted-text check": _replaced(readings__without_pasted=str, checks__without_pasted=str, checks__own_words=str),
    "no earlier turns": _replaced(
        readings__earlier_turn_meant=lambda *_: None, endings__turns_mentioning=lambda *_: []
    ),
    "no second look": _replaced(
        readings___worth_a_second_look=lambda *_: [], readings___as_an_arrival=_never, readings___as_the_speakers=_never
    ),
    "no doubting of none": lambda: patch(f"{EXTRACTION}.readings.SURE_OF_NOTHING", 0),
    "no implied endings": _replaced(small__implied_endings=lambda *_: []),
    "no verdicts": lambda: patch(f"{__name__}.judge_nominated", _never),
    "no gate": _replaced(readings__is_chatter=_never, readings__is_chatter_text=_never, extractor__is_chatter=_never),
}


class RememberingLlm(Llm):
    def complete(self, messages: Sequence[Mapping[str, str]], **options: Any) -> Reply:
        question = json.dumps([self.endpoint.model, messages, options])
        with shelve.open(str(REPLIES)) as replies:
            if question not in replies:
                replies[question] = super().complete(messages, **options)
            reply: Reply = replies[question]
        return reply


class RememberingEntailment(Entailment):
    def __init__(self, cache_folder: Path) -> None:
        super().__init__(cache_folder)
        self._judge_one = cache(lambda pair: Entailment.judge(self, [pair])[0])

    def judge(self, pairs: Sequence[tuple[str, str]]) -> list[Inference]:
        return list(map(self._judge_one, pairs))


def run(chats: Sequence[Chat], database: Database, llm: Llm, entailment: Entailment) -> list[Outcome]:
    leases = LeaseKeeper(database, timedelta(minutes=1))
    processor = WindowProcessor(database, leases, Extractor(llm, "small", entailment.judge), "embedded")
    with scratch_tenants(database, len(chats), like="default") as tenants:
        for tenant, chat in zip(tenants, chats, strict=True):
            store_batch(database, tenant, chat.turns, Stored())
            close_due_windows(database, tenant, BreakPolicy(), everything=True)
            while processor.process_next() or judge_nominated(database, entailment, tenant, 100):
                pass
        leases.stop()
        with database.connection() as connection:
            outcomes = [read_outcome(connection, tenant, chat) for tenant, chat in zip(tenants, chats, strict=True)]
    if any(story["window"]["state"] != "done" for each in outcomes for story in each.stories.values()):
        raise SystemExit("Some windows were not processed, so the figures would mislead.")
    return outcomes


@contextmanager
def embedded_parts() -> Iterator[tuple[Database, Llm, Entailment]]:
    configure_logging("WARNING")
    REPLIES.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(home=Path(folder), database_url=None)
        try:
            server = ensure_model_server(settings, "checks", private_folder(settings.home, "crews", "checks"), None)
            endpoint = Endpoint(model_url(server), model_name(), server.password, settings.llm_timeout)
            with Database(ensure_postgres(settings)) as database, closing(RememberingLlm(endpoint)) as llm:
                yield database, llm, RememberingEntailment(settings.cache)
        finally:
            stop_all(settings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chats", type=Path)
    chats = read_chats(parser.parse_args().chats)
    print("| | precision | recall | stale | trapped | model calls |\n| --- | --- | --- | --- | --- | --- |")
    with embedded_parts() as parts:
        for name, switch in SWITCHES.items():
            with switch():
                outcomes = run(chats, *parts)
            total = sum((score(each.chat, each.current) for each in outcomes), Score())
            calls = sum(each.cost.model_calls for each in outcomes)
            print(f"| {name} | {total.precision} | {total.recall} | {total.stale} | {total.trapped} | {calls} |")


if __name__ == "__main__":
    main()
