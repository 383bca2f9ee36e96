"""Take forgotten values out of refused records. No reader sees those, so they are searched for the words themselves."""

import json
import re
from collections.abc import Collection, Iterable

from pipeline.privacy.echoes import SHORTEST_VALUE
from pipeline.privacy.names import called_by
from pipeline.text.phrases import Phrases
from storage import people, refused
from storage.database import Connection

WITHHELD = "it was not valid, and its text is not kept, as it may be of something erased, forgotten or excluded"


def withhold_refused(connection: Connection, tenant: str, values: Iterable[str], ids: Collection[str] = ()) -> None:
    """Drop the text of the records that have one of these values, and are a bot's or name one of these people."""
    if not (values := [value for value in values if len(value) >= SHORTEST_VALUE]):
        return
    phrases = Phrases()
    for value in values:
        phrases.add_value(value)
    names = called_by(people.all_names(connection, tenant, ids)) if ids else ()
    for rows in refused.having(connection, tenant, [refused.BY_A_BOT, *ids, *names]):
        refused.drop_text(connection, tenant, [row for row in rows if phrases.are_in(_text(row["record"]))], WITHHELD)


def _text(record: str) -> str:
    """Return a record's text, or all that it holds if it has not the shape of a turn."""
    item = json.loads(record)
    if isinstance(item, dict) and isinstance(item.get("text"), str):
        return str(item["text"])
    return re.sub(r"\\+[nrt]", " ", json.dumps(item, ensure_ascii=False))
