"""What bots report of channels and threads, apart from their turns."""

from collections.abc import Sequence

from pipeline.intake.audiences import open_tenant
from pipeline.privacy.deletion import delete_turns
from pipeline.privacy.erasure import erase_channel
from pipeline.records import ChannelRecord, ThreadRecord
from storage import erasure, turns
from storage.channels import ChannelNews
from storage.database import Database


def update_channels(database: Database, tenant: str, records: Sequence[ChannelRecord]) -> None:
    news: dict[str, ChannelNews] = {}
    for record in records:
        if record.ts:
            news.setdefault(record.channel, ChannelNews(record.channel)).note(
                record.ts, record.channel_name, record.visibility
            )
    with database.transaction() as connection:
        open_tenant(connection, tenant, news.values())
    for record in records:
        if record.deleted:
            erase_channel(database, tenant, record.channel)


def end_threads(database: Database, tenant: str, records: Sequence[ThreadRecord]) -> None:
    with database.transaction() as connection:
        open_tenant(connection, tenant, [], alone=any(record.deleted for record in records))
        for record in records:
            if record.deleted:
                delete_turns(connection, tenant, erasure.turns_in(connection, tenant, record.channel, record.thread))
            else:
                turns.end_conversation(connection, tenant, record.channel, record.thread or "")
