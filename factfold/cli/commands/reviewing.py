"""Commands for analysts."""

from typing import Annotated, Literal

import typer

from factfold.cli.options import Channel, Json, Tenant, checked_name

app = typer.Typer()


@app.command()
def rule(
    decision: Annotated[str, typer.Argument(help="A conflict's id, or its first characters.")],
    action: Annotated[Literal["accept", "reject", "both", "set", "undo"], typer.Argument()],
    actor: Annotated[str, typer.Option(help="Who rules.")],
    reason: Annotated[str, typer.Option(help="Why.")],
    pin: Annotated[bool, typer.Option("--pin", help="Hold even against the person's later word.")] = False,
    value: Annotated[str, typer.Option(help="With set: the right value.")] = "",
    channel: Channel = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Overrule a conflict: accept takes the challenging claim, and reject keeps the holder."""
    from factfold.cli import reviewing

    if bool(value) != (action == "set"):
        raise typer.BadParameter("set needs --value, and nothing else takes it")
    reviewing.rule(tenant, channel, decision, action, actor, reason, json, pin=pin, value=value)


@app.command()
def rulings(channel: Channel = None, tenant: Tenant = "default", json: Json = False) -> None:
    """Show the audit trail, the latest first."""
    from factfold.cli import reviewing

    reviewing.trail(tenant, channel, json)


@app.command()
def overturns(channel: Channel = None, tenant: Tenant = "default", json: Json = False) -> None:
    """Show how often analysts overturn each rule, and the settings that would agree with them."""
    from factfold.cli import reviewing

    reviewing.overturned(tenant, channel, json)


@app.command("what-if")
def what_if(
    key: Annotated[str, typer.Argument(callback=checked_name)],
    half_life_days: float | None = None,
    cardinality: Literal["one", "many"] | None = None,
    min_confidence: float | None = None,
    apply: Annotated[bool, typer.Option("--apply", help="Make the change, in every audience.")] = False,
    channel: Channel = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Show which facts another setting of a key would change."""
    from factfold.cli import reviewing

    given = {"half_life_days": half_life_days, "cardinality": cardinality, "min_confidence": min_confidence}
    if not (fields := {name: value for name, value in given.items() if isinstance(value, str | float)}):
        raise typer.BadParameter("give --half-life-days, --cardinality or --min-confidence")
    reviewing.try_setting(tenant, channel, key, fields, json, apply=apply)
