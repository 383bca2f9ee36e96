"""Walk the schema: every column that can hold chat must be emptied by each way of removing it.

A new table or column with text fails here until the `filled` fixture puts the word in it and the removals take it out,
or until it is listed as holding no chat.
"""

import json

import pytest

from evals.scripted_model import claims, default_script, episode, proposal
from pipeline.extract.reextract import Reextraction
from pipeline.ingest.enqueued import accept
from pipeline.privacy.erasure import erase_channel, erase_person, erase_tenant
from pipeline.review.rulings import Signature, rule
from storage import sources
from storage.previews import Selection
from tests.memory import turn
from tests.pipeline.chats import OUTAGE

WORD = "zanzibar"
# Ids have the "C" collation, and need no entry.
NO_CHAT = {
    "tenants": "catalogue instructions timezone vector_space",
    "tokens": "name scopes channels",
    "channels": "visibility guild",
    "turns": "role timezone",
    "tombstones": "kind",
    "windows": "closed_by state error",
    "providers": "reason",
    "traces": "source_turns model error",
    "rejections": "source_turns check_name reason",
    "claims": "source_turns op relation extractor",
    "comparisons": "relation decided_by",
    "staged_extractions": "source_turns recipe",
    "verdicts": "decided_by",
    "rulings": "kind action sources holder_source channels actor undone_by rule outcome",
    "slots": "fingerprint",
    "facts": "standing",
    "decisions": "outcome rule",
    "consolidations": "report",
    "summaries": "source_turns kind written_by review reviewed_by",
    "profiles": "facts",
    "passages": "kind people",
    "reads": "lines",
    "webhooks": "url secret types skipped_because reason",
    "heartbeats": "name",
    "chore_failures": "reason",
    "factfold_migrations": "name",
}
NAMES = {"channels": "name", "people": "name"}
"""Names are not derived from one turn. They go with their person or channel."""
TEXT_COLUMNS = """
    select relname, attname from pg_class join pg_attribute on attrelid = pg_class.oid
    where relnamespace = 'public'::regnamespace and relkind = 'r' and attnum > 0 and not attisdropped
        and atttypid::regtype::text ~ 'text|char|json|tsvector' and attcollation <> '"C"'::regcollation
"""


def tables_with_chat(memory):
    return {table for table, column in memory.sql(TEXT_COLUMNS) if column not in NO_CHAT.get(table, "").split()}


def tables_with_the_word(memory):
    tables = {table for table, _ in memory.sql(TEXT_COLUMNS)}
    return {table for table in tables if WORD in str(memory.sql(f"select * from {table}")).lower()}


@pytest.fixture
def filled(memory, scripted, drain, extractor, llm):
    def reading(request):
        if not request.turns:
            return episode(f"a trip to {WORD}")
        found = default_script(request).body["choices"][0]["message"]["content"]
        return claims(*json.loads(found)["claims"], proposal(min(request.turns), "pet", WORD, "never said"))

    scripted.respond = reading
    named = {"author_name": f"Ana {WORD}", "channel_name": WORD}
    said = [f"{WORD} first draft", f"lives_in = {WORD} Town", f"lives_in = {WORD} Towns", f"likes = {WORD}", *OUTAGE]
    memory.store(*(turn(number, text, **named) for number, text in enumerate(said, 1)))
    memory.store(turn(1, f"{WORD} it is", edited_ts="2025-01-02T00:00:00Z", **named))
    accept(memory.database, {"tenant": "default", "turns": [turn(2, WORD) | {"ts": WORD}]})
    drain()
    (entry,) = memory.read("conflicts")
    rule(memory.database, "default", None, entry["id"], "reject", Signature("eve", f"not {WORD}"))
    # Or they would be dormant, and so in no profile.
    memory.sql("update facts set confirmed_at = now()")
    memory.consolidate(llm)
    Reextraction(memory.database, extractor, Selection("default")).run(apply=False)
    return [str(number) for number in range(1, len(said) + 1)]


def test_the_fixture_fills_every_table_that_holds_chat(memory, filled):
    assert tables_with_the_word(memory) == tables_with_chat(memory)


def test_a_new_table_with_text_is_noticed(memory, filled):
    memory.sql('create table digests (tenant text collate "C", text text)')
    assert tables_with_chat(memory) - tables_with_the_word(memory) == {"digests"}


def test_every_table_that_lists_sources_is_known_to_the_remover(memory):
    listing = {table for table, column in memory.sql(TEXT_COLUMNS) if column == "source_turns"}
    assert listing == {"claims", *sources.COPIES}


def test_no_table_is_readable_without_a_policy(memory):
    unguarded = "select relname from pg_class where relnamespace = 'public'::regnamespace and relkind = 'r'"
    assert memory.sql(f"{unguarded} and not relrowsecurity") == []


def test_deleting_the_turns_leaves_only_names(memory, filled):
    for id_ in filled:
        memory.delete(id_)
    assert tables_with_the_word(memory) == NAMES.keys()


@pytest.mark.parametrize(
    ("erase", "left"),
    [
        (lambda database: erase_person(database, "default", "ana"), {"channels"}),
        (lambda database: erase_channel(database, "default", "general"), set()),
        (lambda database: erase_tenant(database, "default"), set()),
    ],
)
def test_erasing_leaves_the_word_nowhere(memory, filled, erase, left):
    erase(memory.database)
    assert tables_with_the_word(memory) == left
