"""`rule`, `rulings`, `overturns` and `what-if`."""

from factfold.cli.access import open_database, open_reader
from factfold.cli.listing import conflict_table, named
from factfold.cli.output import SHORT_ID, Row, counted, minute, say, table, tell, write_json
from pipeline.facts.keys import Fields, change_key, what_if
from pipeline.review import ruling
from pipeline.review.overturns import overturns, proposed_changes
from storage import rulings
from storage.reading import Reader
from workers.settings import Settings


def rule(
    tenant: str,
    channel: str | None,
    decision: str,
    choice: ruling.Choice,
    actor: str,
    reason: str,
    as_json: bool,
    *,
    pin: bool,
    value: str,
) -> None:
    by = ruling.Signature.checked(actor, reason)
    with open_database(Settings()) as database:
        with database.connection() as connection:
            audience = Reader.speaking_in(connection, tenant, channel).audience if channel else None
        entry = ruling.rule(database, tenant, audience, decision, choice, by, pin=pin, value=value)
    if as_json:
        write_json([entry])
    else:
        conflict_table([entry])


def trail(tenant: str, channel: str | None, as_json: bool) -> None:
    with open_reader(tenant, channel) as reader:
        rows = rulings.trail(reader.connection, tenant, reader.audience)
    if as_json:
        write_json(rows)
        return
    table(
        ("conflict", "time (UTC)", "actor", "action", "subject", "value", "reason", "undone"),
        (
            (
                *(row["decision_id"][:SHORT_ID], minute(row["ruled_at"]), row["actor"]),
                *(row["action"] + ", pinned" * row["pinned"], named(row, "subject"), row["value"], row["reason"]),
                f"{row['undone_by']}: {row['undo_reason']}" if row["undone_at"] else "",
            )
            for row in rows
        ),
        if_empty="No rulings. `factfold conflicts --open` lists what waits for one.",
    )


def overturned(tenant: str, channel: str | None, as_json: bool) -> None:
    with open_reader(tenant, channel) as reader:
        rows, proposed = overturns(reader), list(proposed_changes(reader))
    if as_json:
        write_json(row | {"proposals": [each for each in proposed if each["key"] == row["key"]]} for row in rows)
        return
    columns = ("rule", "key", "rulings", "overturned")
    table(columns, ([str(row[name]) for name in columns] for row in rows), if_empty="No ruling is in force.")
    for each in proposed:
        say(
            f"{each['key']}: {each['field']} = {each['proposed']:g} would agree with {each['would_agree']} of "
            f"{counted(each['rulings'], 'ruling')}; {each['current']:g} agrees with {each['agree_now']}."
        )


def try_setting(tenant: str, channel: str | None, key: str, fields: Fields, as_json: bool, *, apply: bool) -> None:
    with open_database(Settings()) as database:
        with database.snapshot() as connection:
            preview = what_if(Reader.speaking_in(connection, tenant, channel), key, fields)
        if apply:
            change_key(database, tenant, key, fields, "by what-if")
    rows = [*preview.changed, *preview.reweighed]
    if as_json:
        write_json(rows)
    else:
        cells = (
            (named(row, "subject"), row["key"], row["value"], _state(row["was"]), _state(row["would_be"]))
            for row in rows
        )
        table(("subject", "key", "value", "was", "would be"), cells, if_empty="No fact differs.")
    tell("Applied." if apply else "Nothing was changed; --apply does it.")


def _state(version: Row | None) -> str:
    return f"{version['status']}, {version['weight']:.2f}" if version else "part of another version"
