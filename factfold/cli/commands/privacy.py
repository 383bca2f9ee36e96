"""Commands that erase, forget and merge people, and say what is recorded."""

from typing import Annotated

import typer

from factfold.cli.options import Channel, Channels, Json, Person, Tenant, checked_name, optional_name

app = typer.Typer()


@app.command()
def erase(
    person: Annotated[str | None, optional_name("ID", "This person, with every id merged with theirs.")] = None,
    channel: Annotated[str | None, optional_name("CHANNEL", "This channel.")] = None,
    whole_tenant: Annotated[bool, typer.Option("--whole-tenant", help="Everything of the tenant.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Confirm: it cannot be undone.")] = False,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Erase a person, a channel or the tenant, with all that was derived."""
    from factfold.cli import privacy

    if sum(map(bool, (person, channel, whole_tenant))) != 1:
        raise typer.BadParameter("give one of --person, --channel and --whole-tenant")
    if not yes:
        raise typer.BadParameter("erasing cannot be undone; add --yes")
    privacy.erase(tenant, person, channel, json)


@app.command()
def forget(
    person: Person,
    fact: Annotated[str | None, optional_name("ID", "The fact with this id.")] = None,
    key: Annotated[str | None, optional_name("KEY", "Their facts under this key.")] = None,
    value: Annotated[str | None, optional_name("VALUE", "With --key: only this value.")] = None,
    channel: Channel = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Forget one of a person's facts, with its history and its words."""
    from factfold.cli import privacy

    if bool(fact) == bool(key) or (value and not key):
        raise typer.BadParameter("give --fact, or --key and perhaps --value")
    privacy.forget(tenant, person, fact, key, value, channel, json)


@app.command("opt-in")
def opt_in(person: Person, tenant: Tenant = "default", json: Json = False) -> None:
    """Record an erased person again, from now on."""
    from factfold.cli import privacy

    privacy.opt_in(tenant, person, json)


@app.command()
def merge(
    person: Annotated[str, typer.Argument(callback=checked_name, help="The id that stays the subject.")],
    other: Annotated[str, typer.Argument(callback=checked_name, help="Another id of the same person.")],
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Make two ids one person."""
    from factfold.cli import privacy

    privacy.merge(tenant, person, other, json)


@app.command()
def split(
    other: Annotated[str, typer.Argument(callback=checked_name, help="An id that was merged into another.")],
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Undo a merge."""
    from factfold.cli import privacy

    privacy.split(tenant, other, json)


@app.command()
def channels(
    exclude: Annotated[Channels, optional_name("CHANNEL", "Record nothing more from it.")] = None,
    include: Annotated[Channels, optional_name("CHANNEL", "Record it again.")] = None,
    private: Annotated[Channels, optional_name("CHANNEL", "Make it private.")] = None,
    public: Annotated[Channels, optional_name("CHANNEL", "Make it public, with all that was said there.")] = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """List the channels, exclude some, or change who may read them."""
    from factfold.cli import privacy

    excluded = dict.fromkeys(include or (), False) | dict.fromkeys(exclude or (), True)
    closed = dict.fromkeys(public or (), False) | dict.fromkeys(private or (), True)
    privacy.manage_channels(tenant, excluded, closed, json)


@app.command()
def expire(tenant: Tenant = "default", json: Json = False) -> None:
    """Drop the turns and traces that the tenant keeps no longer. Workers do so every hour."""
    from factfold.cli import privacy

    privacy.expire(tenant, json)
