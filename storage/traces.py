"""What the model was shown and said, and what code refused of it."""

from collections.abc import Collection, Sequence

from storage.database import Connection
from storage.named_queries import as_json, load
from storage.rows import Rejection, Trace
from storage.turns import TurnKey, keyed

SQL = load("traces")


def add(connection: Connection, tenant: str, window_id: int, traces: Sequence[Trace], *, with_text: bool) -> None:
    rows = [
        {
            "shown": [[turn.channel, turn.id] for turn in trace.shown],
            "prompt": trace.prompt if with_text else None,
            "reply": trace.reply if with_text else None,
            "model": trace.model,
            "prompt_tokens": trace.prompt_tokens,
            "completion_tokens": trace.completion_tokens,
            "seconds": trace.seconds,
            "error": trace.error,
        }
        for trace in traces
    ]
    if rows:
        connection.execute(SQL["add"], {"tenant": tenant, "window": window_id, "rows": as_json(rows)})


def replace_rejections(connection: Connection, tenant: str, window_id: int, rejections: Sequence[Rejection]) -> None:
    rows = [
        {
            "turn_id": rejection.turn and rejection.turn.id,
            "key": rejection.key,
            "value": rejection.value,
            "check_name": rejection.check,
            "reason": rejection.reason,
        }
        for rejection in rejections
    ]
    scope = {"tenant": tenant, "window": window_id}
    connection.execute(SQL["replace_rejections"], scope | {"rows": as_json(rows)})


def forget(connection: Connection, tenant: str, turns: Collection[TurnKey]) -> None:
    """Drop the text of every call that showed one of these turns, and what was refused of it. Token counts stay."""
    connection.execute(SQL["forget"], keyed(tenant, turns))


def forget_elsewhere(connection: Connection, tenant: str, channel: str) -> None:
    """Drop the text of the calls for other channels that showed a turn of this one."""
    connection.execute(SQL["forget_elsewhere"], {"tenant": tenant, "channel": channel})
