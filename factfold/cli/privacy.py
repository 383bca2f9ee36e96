"""`erase`, `forget`, `opt-in`, `merge`, `split`, `channels` and `expire`."""

from dataclasses import asdict

from factfold.cli.access import open_database
from factfold.cli.failures import BadInput
from factfold.cli.output import counted, result, table, write_json
from pipeline.intake.audiences import overrule
from pipeline.privacy import erasure, expiry, forgetting, merging
from storage import channels, member_export
from storage.reading import Reader
from workers.settings import Settings


def erase(tenant: str, person: str | None, channel: str | None, as_json: bool) -> None:
    """With neither, the whole tenant. A person is given by id alone: a name could fit the wrong one."""
    with open_database(Settings()) as database:
        if person:
            erased = erasure.erase_person(database, tenant, person)
            afterwards = f"Nothing more by or about {person} is recorded, until `factfold opt-in`."
        elif channel:
            with database.connection() as connection:
                channel = Reader.speaking_in(connection, tenant, channel).channel or channel
            erased = erasure.erase_channel(database, tenant, channel)
            afterwards = "New turns there are recorded, unless `factfold channels --exclude` names it."
        else:
            erased, afterwards = erasure.erase_tenant(database, tenant), "The tenant's tokens are gone too."
    sentence = f"Erased {counted(erased.turns, 'turn')} and {counted(erased.claims, 'claim')}. {afterwards}"
    result(asdict(erased), sentence, as_json)


def forget(
    tenant: str, person: str, fact: str | None, key: str | None, value: str | None, channel: str | None, as_json: bool
) -> None:
    with open_database(Settings()) as database:
        count = forgetting.forget(database, tenant, person, fact=fact, key=key, value=value, channel=channel)
    result({"forgotten": count}, f"Forgot {counted(count, 'fact version')}.", as_json)


def export_person(tenant: str, person: str) -> None:
    with open_database(Settings()) as database, database.connection() as connection:
        write_json([member_export.of_person(connection, tenant, person)])


def opt_in(tenant: str, person: str, as_json: bool) -> None:
    with open_database(Settings()) as database:
        lifted = erasure.opt_in(database, tenant, person)
    sentence = f"{person} is recorded from now on." if lifted else f"{person} had not opted out."
    result({"was_opted_out": lifted}, sentence, as_json)


def merge(tenant: str, person: str, other: str, as_json: bool) -> None:
    with open_database(Settings()) as database:
        ids = merging.merge(database, tenant, person, other)
    result({"subject": ids[0], "ids": ids}, f"The facts of {', '.join(ids)} are those of {ids[0]}.", as_json)


def split(tenant: str, id_: str, as_json: bool) -> None:
    with open_database(Settings()) as database:
        if not merging.split(database, tenant, id_):
            raise BadInput(f"{id_} is not merged into another id; give the second id of `factfold merge`")
    result({"subject": id_}, f"{id_} has its own facts again.", as_json)


def manage_channels(tenant: str, excluded: dict[str, bool], private: dict[str, bool], as_json: bool) -> None:
    with open_database(Settings()) as database, database.transaction() as connection:
        ids = {name: Reader.speaking_in(connection, tenant, name).channel or name for name in excluded | private}
        closed = {ids[name]: flag for name, flag in private.items()}
        overrule(connection, tenant, closed, {ids[name]: flag for name, flag in excluded.items()})
        rows = channels.of_tenant(connection, tenant)
    if as_json:
        write_json(rows)
        return
    table(
        ("id", "name", "visibility", "recorded"),
        ((row["id"], row["name"] or "", row["visibility"], "no" if row["excluded"] else "yes") for row in rows),
        if_empty="No channels yet.",
    )


def expire(tenant: str, as_json: bool) -> None:
    with open_database(Settings()) as database:
        gone = expiry.expire(database, tenant)
    result(
        asdict(gone), f"Dropped the text of {counted(gone.turns, 'turn')} and {counted(gone.traces, 'trace')}.", as_json
    )
