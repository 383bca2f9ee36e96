"""Commands that erase, forget and merge people, and choose what is recorded."""

from dataclasses import asdict
from functools import partial
from typing import Annotated

import typer

from factfold.cli.database import open_database, open_existing_database, tell_if_unknown
from factfold.cli.every_tenant import AllTenants, Failures, NamedTenant, refuse_both
from factfold.cli.failures import BadInput
from factfold.cli.options import Channel, Channels, Json, Person, Tenant, checked_name, optional_name
from factfold.cli.output import counted, listing, result, tell
from factfold.cli.progress import progress

app = typer.Typer()


@app.command()
def erase(
    person: Annotated[str | None, optional_name("PERSON", "The person with this id or name, under every id.")] = None,
    channel: Annotated[str | None, optional_name("CHANNEL", "This channel.")] = None,
    whole_tenant: Annotated[bool, typer.Option("--whole-tenant", help="Everything of the tenant.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Confirm: it cannot be undone.")] = False,
    all_tenants: AllTenants = False,
    tenant: NamedTenant = None,
    json: Json = False,
) -> None:
    """Erase a person, a channel or the tenant, with all that was derived."""
    from pipeline.privacy import erasure
    from pipeline.privacy.names import UnknownPerson
    from storage.reading import Reader

    if sum(map(bool, (person, channel, whole_tenant))) != 1:
        raise typer.BadParameter("give one of --person, --channel and --whole-tenant")
    if not yes:
        raise typer.BadParameter("erasing cannot be undone; add --yes")
    refuse_both(tenant, all_tenants)
    if all_tenants:
        if not person:
            raise typer.BadParameter("--all-tenants goes only with --person")
        _erase_everywhere(person, json)
        return
    tenant = tenant or "default"
    # A person who is not there is refused below, once their id is blocked.
    with open_database(None if person else tenant) as database:
        if person:
            tell_if_unknown(database, tenant)
            try:
                erased = erasure.erase_person(database, tenant, person)
            except UnknownPerson as error:
                blocked = "If that is an id, its turns will be left out until `factfold opt-in`."
                raise BadInput(f"{error}, so nothing was erased. {blocked}") from None
            afterwards = f"Nothing more by or about {person} is recorded, until `factfold opt-in`."
        elif channel:
            with database.connection() as connection:
                channel = Reader.for_channel(connection, tenant, channel).channel or channel
            erased = erasure.erase_channel(database, tenant, channel)
            afterwards = "New turns there are recorded, unless `factfold channels --exclude ID` names it."
        else:
            erased = erasure.erase_tenant(database, tenant)
            afterwards = "Its tokens and receivers are gone too. No receiver is told, so clear their copies yourself."
    sentence = f"Erased {counted(erased.turns, 'turn')} and {counted(erased.claims, 'claim')}. {afterwards}"
    result(asdict(erased), sentence, json)


def _erase_everywhere(person_id: str, as_json: bool) -> None:
    from pipeline.all_tenants import erase_person_everywhere

    failures = Failures()
    with open_existing_database() as database:
        rows = list(failures.noted(erase_person_everywhere(database, person_id)))
    known = [row for row in rows if row.get("known")]
    listing(
        rows if as_json else known,
        as_json,
        ("tenant", "turns erased", "claims erased"),
        lambda row: (row["tenant"], f"{row['turns']:,}", f"{row['claims']:,}"),
    )
    blocked = counted(len(rows) - len(failures.tenants), "tenant")
    tell(f"Nothing more by or about the id {person_id} is recorded in {blocked}, until `factfold opt-in` in each.")
    failures.exit_if_any()
    if not known:
        raise BadInput(f"nobody has the id {person_id}, so nothing was erased. --all-tenants takes an id, not a name")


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
    from pipeline.privacy import forgetting

    if bool(fact) == bool(key) or (value and not key):
        raise typer.BadParameter("give --fact, or --key and perhaps --value")
    with open_database() as database:
        tell_if_unknown(database, tenant)
        count = forgetting.forget(database, tenant, person, fact=fact, key=key, value=value, channel=channel)
    later = " It is also left out of what was said before now and is read later." if key else ""
    result({"forgotten": count}, f"Forgot {counted(count, 'fact version')}.{later}", json)


@app.command("opt-in")
def opt_in(person: Person, tenant: Tenant = "default", json: Json = False) -> None:
    """Record an erased person again, from now on."""
    from pipeline.privacy import erasure

    with open_database() as database:
        tell_if_unknown(database, tenant)
        lifted = erasure.opt_in(database, tenant, person)
    sentence = f"{person} is recorded from now on." if lifted else f"{person} had not opted out."
    result({"was_opted_out": lifted}, sentence, json)


@app.command()
def merge(
    person: Annotated[str, typer.Argument(callback=checked_name, help="The id, or name, that stays the subject.")],
    other: Annotated[str, typer.Argument(callback=checked_name, help="Another id, or name, of the same person.")],
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Make two ids one person."""
    from pipeline.privacy import merging

    with open_database() as database:
        tell_if_unknown(database, tenant)
        ids = merging.merge(database, tenant, person, other)
    result({"subject": ids[0], "ids": ids}, f"These are now one person, {ids[0]}: {', '.join(ids)}.", json)


@app.command()
def split(
    other: Annotated[str, typer.Argument(callback=checked_name, help="An id that was merged into another.")],
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Undo a merge."""
    from pipeline.privacy import merging

    with open_database(tenant) as database:
        if not merging.split(database, tenant, other):
            raise BadInput(f"{other} is not merged into another id; give the second id of `factfold merge`")
    result({"subject": other}, f"{other} has its own facts again.", json)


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
    from pipeline.privacy.visibility import overrule
    from storage.channels import of_tenant
    from storage.reading import Reader

    excluded = dict.fromkeys(include or (), False) | dict.fromkeys(exclude or (), True)
    closed = dict.fromkeys(public or (), False) | dict.fromkeys(private or (), True)
    with open_database(None if excluded or closed else tenant) as database, database.transaction() as connection:
        ids = {name: Reader.for_channel(connection, tenant, name).channel or name for name in excluded | closed}
        closed_by_id = {ids[name]: flag for name, flag in closed.items()}
        overrule(connection, tenant, closed_by_id, {ids[name]: flag for name, flag in excluded.items()})
        rows = of_tenant(connection, tenant)
    listing(
        rows,
        json,
        ("id", "name", "visibility", "recorded"),
        lambda row: (row["id"], row["name"] or "", row["visibility"], "no" if row["excluded"] else "yes"),
        if_empty="No channels yet.",
    )


@app.command()
def expire(tenant: Tenant = "default", json: Json = False) -> None:
    """Drop the turns and traces that the tenant keeps no longer, once they have their episodes."""
    from pipeline.consolidate.episodes import EpisodeWriter
    from pipeline.consolidate.report import Report
    from pipeline.privacy import expiry
    from storage import retention
    from workers.factories import build_consolidator
    from workers.model_choice import destination
    from workers.settings import Settings

    with open_database(tenant) as database, progress() as show:
        with database.connection() as connection:
            is_waiting = retention.waits_for_episodes(connection, tenant)
        if is_waiting:
            job = build_consolidator(Settings(), database, None, None)
            tell(destination(Settings()))
            EpisodeWriter(database, tenant, job.llm, job.concurrency).write_all(Report(), partial(show, "Summarizing"))
        gone = expiry.expire(database, tenant)
    sentence = f"Dropped the text of {counted(gone.turns, 'turn')} and {counted(gone.traces, 'trace')}."
    result(asdict(gone), sentence, json)
