"""Show rows of the audit trail."""

from collections.abc import Iterable

from factfold.cli.output import SHORT_ID, Row, listing, minute, named


def show_trail(rows: Iterable[Row], as_json: bool = False, if_empty: str | None = None) -> None:
    columns = ("on", "time (UTC)", "actor", "action", "subject", "key", "value", "reason", "undone")
    listing(rows, as_json, columns, _cells, if_empty=if_empty)


def _cells(row: Row) -> tuple[str, ...]:
    id_ = row["decision_id"] or row["fact_id"] or row["lesson_id"] or ""
    return (
        *(f"{row['kind']} {id_[:SHORT_ID]}".strip(), minute(row["ruled_at"]), _signer(row["actor"], row["token"])),
        *(row["action"] + ", pinned" * row["pinned"], named(row, "subject") if row["subject"] else ""),
        *(row["key"] or "", row["value"], row["reason"]),
        f"{_signer(row['undone_by'], row['undo_token'])}: {row['undo_reason']}" if row["undone_at"] else "",
    )


def _signer(actor: str, token: str | None) -> str:
    return f"{actor} (token {token})" if token else actor
