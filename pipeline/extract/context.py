"""Read all that extraction needs for a pack of windows."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache

from conflict.catalogue import Catalogue
from pipeline.extract.window_text import Extraction, WindowText
from pipeline.zones import Zone, zones_of
from storage import people, tenants, turns
from storage.database import Connection, Database
from storage.rows import Turn
from storage.turns import Standing

CONTEXT_TURNS = 4
HISTORY_TURNS = 300

_WORD = re.compile(r"\w+")


def read_windows(database: Database, tenant: str, window_ids: Collection[int]) -> tuple[list[WindowText], Catalogue]:
    """Load windows, each conversation's together and in order. One that has lost all its turns is left out."""

    @cache
    def history(turn: Turn) -> list[Turn]:
        # Only on demand: few turns point back at another.
        with database.connection() as connection:
            return turns.history_of(connection, tenant, turn, HISTORY_TURNS)

    @cache
    def zone(turn: Turn) -> Zone:
        with database.connection() as connection:
            return zones_of(connection, tenant, [(turn.channel, turn.id)])[turn.channel, turn.id]

    with database.connection() as connection:
        loaded = turns.of_windows(connection, tenant, window_ids, CONTEXT_TURNS)
        named = _people_named(connection, tenant, {id_: [*own, *context] for id_, (own, context) in loaded.items()})
        catalogue, instructions = tenants.prompt_settings(connection, tenant)
    found = [
        WindowText(own, context, named[id_], instructions, history, zone, id_)
        for id_, (own, context) in loaded.items()
        if own
    ]
    return sorted(
        found, key=lambda each: (each.turns[0].channel, each.turns[0].thread or "", each.turns[0].ts)
    ), catalogue


def _people_named(connection: Connection, tenant: str, shown: dict[int, Sequence[Turn]]) -> dict[int, dict[str, str]]:
    """Find, for each window, the members whose names might occur in it. It takes one query for each channel."""
    words_in = cache(lambda text: set(_WORD.findall(text.lower())))
    by_channel: dict[str, dict[int, set[str]]] = defaultdict(dict)
    for id_, turns_shown in shown.items():
        if turns_shown:
            by_channel[turns_shown[0].channel][id_] = set().union(*(words_in(turn.text) for turn in turns_shown))
    named = {}
    for channel, of_windows in by_channel.items():
        called = people.called(connection, tenant, channel, set().union(*of_windows.values()))
        for id_, words in of_windows.items():
            named[id_] = {user: name for user, name in called.items() if name.lower().split(" ")[0] in words}
    return named


def turns_relied_on(window: WindowText, extraction: Extraction | None) -> list[Turn]:
    """List the turns that must still be there, unchanged, for an extraction to be stored. Its own come first."""
    claims, recalled = (extraction.claims, extraction.recalled) if extraction else ((), ())
    cited = (turn for each in claims for turn in (each.context, each.target_turn, each.zone_turn))
    return list(dict.fromkeys([*window.turns, *window.context, *recalled, *filter(None, cited)]))


def still_stands(window: WindowText, extraction: Extraction | None, standing: Standing) -> bool:
    """Say whether an extraction may be stored. A bot that streams its reply by edits spoils only one that cites it."""
    claims, refused = (extraction.claims, extraction.rejections) if extraction else ((), ())
    cited = {turn for each in claims for turn in (each.context, each.target_turn, each.zone_turn)}
    if any(each.key or each.value for each in refused):
        cited.update(window.shown)  # Its words may come from any of them.
    streamed = {(turn.channel, turn.id) for turn in window.shown if turn.role != "user" and turn not in cited}
    excused = replace(standing, changed=standing.changed - (streamed & standing.reworded))
    return excused.are_unchanged(turns_relied_on(window, extraction), window.turns[0].channel)
