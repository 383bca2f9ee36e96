"""The command that runs labelled chats through the pipeline and prints how it did."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from factfold.cli.database import open_database
from factfold.cli.failures import FAILED
from factfold.cli.options import Json, Tenant, Timeout
from factfold.cli.output import Row, counted, say, table, tell, write_json
from factfold.cli.stopping import unwinding_when_stopped

if TYPE_CHECKING:
    from factfold.evaluation.chats import Chat
    from factfold.evaluation.results import ChatResult
    from storage.queue import Backlog

app = typer.Typer()


@dataclass(frozen=True)
class Run:
    outcomes: list["ChatResult"]
    seconds: float
    left: "Backlog"


@app.command("eval")
def eval_(
    file: Annotated[Path, typer.Argument(help="Labelled chats, as JSON Lines or YAML.")],
    timeout: Timeout = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Run labelled chats through the pipeline, and score the facts that come out."""
    from factfold.evaluation import report
    from factfold.evaluation.chats import read_chats

    run = run_chats(read_chats(file), tenant, timeout)
    overall: report.Row = {"row": "overall"} | report.figures(run.outcomes) | asdict(run.left)
    overall |= {"seconds": round(run.seconds, 1), "seconds_per_turn": round(run.seconds / overall["turns"], 3)}
    kinds, faults = list(report.by_kind(run.outcomes)), report.faults(run.outcomes)
    if json:
        write_json([overall, *kinds, *faults])
    else:
        _print_faults(faults)
        _print_figures(overall, kinds)
    if run.left.unfinished:
        tell(unfinished_warning(run.left), "red")
        raise typer.Exit(FAILED)


def run_chats(chats: Sequence["Chat"], like_tenant: str, timeout: float | None) -> Run:
    from factfold.cli.backlog import process_backlog
    from factfold.cli.models import prepare_models
    from factfold.embedded.worker_group import temporary_workers
    from factfold.evaluation.results import read_result
    from factfold.evaluation.scratch import scratch_tenants
    from pipeline.ingest.turns import Stored, store_batch
    from workers.settings import Settings

    settings = Settings()
    with (
        unwinding_when_stopped(),
        open_database(None if like_tenant == "default" else like_tenant) as database,
        # Apart, since it keeps a connection for the whole run.
        open_database() as holder,
        scratch_tenants(holder, len(chats), like=like_tenant) as tenants,
    ):
        # Started before the clock: fetching and loading a model is no cost of a turn.
        prepare_models(settings)
        with temporary_workers(settings, tenants):
            started = time.monotonic()
            for tenant, chat in zip(tenants, chats, strict=True):
                store_batch(database, tenant, chat.turns, Stored())
            left = process_backlog(settings, database, tenants, timeout)
            seconds = time.monotonic() - started
        with database.connection() as connection:
            outcomes = [read_result(connection, tenant, chat) for tenant, chat in zip(tenants, chats, strict=True)]
    return Run(outcomes, seconds, left)


def unfinished_warning(left: "Backlog") -> str:
    return (
        f"Unfinished: {counted(left.pending, 'turn')} pending and {left.parked:,} parked. "
        "They are scored as giving no facts."
    )


def _print_faults(faults: Sequence[Row]) -> None:
    if misses := [row for row in faults if row["row"] == "miss"]:
        table(("chat", "turn", "missed", "lost at"), map(_miss_cells, misses))
        stages = Counter(row["stage"] for row in misses)
        say(f"Lost at: {', '.join(f'{stage} {count}' for stage, count in stages.most_common())}.")
        say()
    if wrong := [row for row in faults if row["row"] != "miss"]:
        table(("chat", "turn", "fault", "fact"), map(_wrong_cells, wrong))
        say()


def _miss_cells(row: Row) -> list[str]:
    from factfold.evaluation.stages import Loss

    label = f"{row['subject']} {'|'.join(row['keys'])} = {'|'.join(row['values'])}"
    return [row["chat"], row["turn"] or "", label, str(Loss(row["stage"], row["detail"], row["check"]))]


def _wrong_cells(row: Row) -> list[str]:
    return [row["chat"], ", ".join(row["turns"]), row["row"], f"{row['subject']} {row['key']} = {row['value']}"]


def _print_figures(overall: Row, kinds: Sequence[Row]) -> None:
    from factfold.evaluation.report import FIGURES
    from factfold.evaluation.scoring import Share

    def cells(row: Row) -> list[str]:
        shares = (Share(row[f"{name}_count"], row[f"{name}_total"]) for name in FIGURES)
        return [row.get("kind", "overall"), str(row["chats"]), *map(str, shares)]

    table(("kind", "chats", *(name.replace("_", " ") for name in FIGURES)), map(cells, (overall, *kinds)))
    say()
    say(
        f"Per turn, over all {overall['turns']:,}: {overall['model_calls_per_turn']:.2f} model calls, "
        f"{overall['prompt_tokens_per_turn']:.0f} prompt and {overall['completion_tokens_per_turn']:.0f} "
        f"completion tokens, {overall['seconds_per_turn']:.2f} s."
    )
    say(f"The gate kept {counted(overall['gated_turns'], 'turn')} ({overall['gated_share']:.0%}) from the model.")
