"""Commands by which analysts change memory, and the trail of those changes."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from factfold.cli.conflicts import show_conflicts
from factfold.cli.database import open_database, open_reader
from factfold.cli.facts import show_facts
from factfold.cli.options import Channel, Json, Tenant, checked_name
from factfold.cli.output import Row, counted, listing, named, say, table, tell, write_json
from factfold.cli.trail import show_trail

if TYPE_CHECKING:
    from storage.database import Database

app = typer.Typer()

Actor = Annotated[str, typer.Option(help="Who rules.")]
Reason = Annotated[str, typer.Option(help="Why.")]
Pin = Annotated[bool, typer.Option("--pin", help="Hold even against the person's later word.")]
Value = Annotated[str, typer.Option(help="With set: the right value.")]


@app.command()
def rule(
    decision: Annotated[str, typer.Argument(help="A conflict's id, or its first characters.")],
    action: Annotated[Literal["accept", "reject", "both", "set", "undo"], typer.Argument()],
    actor: Actor,
    reason: Reason,
    pin: Pin = False,
    value: Value = "",
    channel: Channel = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Overrule a conflict: accept takes the challenging claim, and reject keeps the holder."""
    from pipeline.review import rulings

    _check_value(action, value)
    by = rulings.Signature.checked(actor, reason)
    with open_database(tenant) as database:
        audience = _audience(database, tenant, channel)
        entry = rulings.rule(database, tenant, audience, decision, action, by, pin=pin, value=value)
    show_conflicts([entry], json)


@app.command()
def amend(
    fact: Annotated[str, typer.Argument(help="A fact's id, or its first characters.")],
    action: Annotated[Literal["wrong", "ended", "set", "confirm", "undo"], typer.Argument()],
    actor: Actor,
    reason: Reason,
    pin: Pin = False,
    value: Value = "",
    channel: Channel = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Rule on any fact: it was never true, it has ended, it has another value, or it is right."""
    from pipeline.review import amendments
    from pipeline.review.rulings import Signature

    _check_value(action, value)
    by = Signature.checked(actor, reason)
    with open_database(tenant) as database:
        audience = _audience(database, tenant, channel)
        amended = amendments.amend(database, tenant, audience, fact, action, by, pin=pin, value=value)
    if json:
        write_json([amended])
    else:
        show_facts(amended["versions"], if_empty="No version of this fact is left.")


@app.command()
def rulings(channel: Channel = None, tenant: Tenant = "default", json: Json = False) -> None:
    """Show the audit trail of all that analysts have changed, the latest first."""
    from pipeline.review.trail import trail_page

    with open_reader(tenant, channel) as reader:
        rows, _ = trail_page(reader)
    show_trail(rows, json, "No rulings. `factfold conflicts --open` lists what waits for one.")


@app.command()
def overturns(channel: Channel = None, tenant: Tenant = "default", json: Json = False) -> None:
    """Show how often analysts overturn each rule, and the settings that would agree with them."""
    from pipeline.review.overturns import overturns, proposed_changes, with_proposals

    with open_reader(tenant, channel) as reader:
        rows, proposed = overturns(reader), list(proposed_changes(reader))
    if json:
        write_json(with_proposals(rows, proposed))
        return
    columns = ("rule", "key", "rulings", "overturned")
    table(columns, ([str(row[name]) for name in columns] for row in rows), if_empty="No ruling is in force.")
    for each in proposed:
        say(
            f"{each['key']}: {each['field']} = {each['proposed']:g} would agree with {each['would_agree']} of "
            f"{counted(each['rulings'], 'ruling')}; {each['current']:g} agrees with {each['agree_now']}."
        )


@app.command("what-if")
def what_if(
    key: Annotated[str, typer.Argument(callback=checked_name)],
    half_life_days: float | None = None,
    cardinality: Literal["one", "many"] | None = None,
    min_confidence: float | None = None,
    apply: Annotated[bool, typer.Option("--apply", help="Make the change, in every audience.")] = False,
    actor: Annotated[str | None, typer.Option(help="Who applies it, for the audit trail.")] = None,
    reason: Reason = "",
    channel: Channel = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Show which facts another setting of a key would change."""
    from pipeline.review import catalogue
    from pipeline.review.rulings import Signature
    from storage.reading import Reader

    given = {"half_life_days": half_life_days, "cardinality": cardinality, "min_confidence": min_confidence}
    if not (fields := {name: value for name, value in given.items() if isinstance(value, str | float)}):
        raise typer.BadParameter("give --half-life-days, --cardinality or --min-confidence")
    with open_database(tenant) as database:
        with database.snapshot() as connection:
            reader = Reader.for_channel(connection, tenant, channel)
            preview = catalogue.what_if(reader, key, fields)
        if apply:
            by = Signature.of_command(actor, reason)
            catalogue.change_key(database, tenant, key, fields, by, audience=reader.audience, seen=preview.version)
    listing(
        [*preview.changed, *preview.dormant, *preview.reweighed],
        json,
        ("subject", "key", "value", "was", "would be"),
        lambda row: (named(row, "subject"), row["key"], row["value"], _state(row["was"]), _state(row["would_be"])),
        if_empty="No fact differs.",
    )
    if preview.dormant:
        tell(f"{counted(len(preview.dormant), 'fact')} would turn dormant, and leave profiles and search.", "yellow")
    tell("Applied." if apply else "Nothing was changed; --apply does it.")


def _check_value(action: str, value: str) -> None:
    if bool(value) != (action == "set"):
        raise typer.BadParameter("set needs --value, and nothing else takes it")


def _audience(database: "Database", tenant: str, channel: str | None) -> str | None:
    """Return the audience that a command rules in. Without a channel it is None, which may rule in any."""
    from storage.reading import Reader

    with database.connection() as connection:
        return Reader.for_channel(connection, tenant, channel).audience if channel else None


def _state(version: Row | None) -> str:
    if version is None:
        return "part of another version"
    return f"{version['status']}, {version['weight']:.2f}" + (", dormant" if version["dormant"] else "")
