"""What the model was shown and said, and what code refused of it."""

from collections.abc import Callable, Mapping, Sequence

from storage import sources
from storage.database import Connection
from storage.named_queries import as_json, load
from storage.rows import Rejection, Trace
from storage.sources import Source

SQL = load("traces")


def add(connection: Connection, tenant: str, traces: Sequence[Trace], listed: Callable[[Trace], list[Source]]) -> None:
    """Store traces, each with the sources that `listed` gives. One that is given none keeps only its token counts."""
    rows = [
        {
            "window_ids": trace.window_ids,
            "source_turns": (shown := listed(trace)),
            "prompt": trace.prompt if shown else None,
            "reply": trace.reply if shown else None,
            "model": trace.model,
            "prompt_tokens": trace.prompt_tokens,
            "completion_tokens": trace.completion_tokens,
            "seconds": trace.seconds,
            "error": trace.error,
        }
        for trace in traces
    ]
    if rows:
        connection.execute(SQL["add"], {"tenant": tenant, "rows": as_json(rows)})


def replace_rejections(
    connection: Connection, tenant: str, by_window: Mapping[int, tuple[Sequence[Rejection], list[Source]]]
) -> None:
    """Store what was refused of each window, given with the turns from which the model may have taken its words."""
    rows = [
        {
            "window_id": window_id,
            "turn_id": rejection.turn and rejection.turn.id,
            "key": rejection.key,
            "value": rejection.value,
            "check_name": rejection.check,
            "reason": rejection.reason,
            "source_turns": sources.listed([rejection.turn], rejection.turn.channel)
            if rejection.turn and not (rejection.key or rejection.value)
            else shown,
        }
        for window_id, (rejections, shown) in by_window.items()
        for rejection in rejections
    ]
    connection.execute(SQL["replace_rejections"], {"tenant": tenant, "windows": list(by_window), "rows": as_json(rows)})
