"""Every way in which memory is read. Each takes a `Visit`, and returns all that it was shown."""

from dataclasses import dataclass
from datetime import datetime
from random import Random

from pipeline.read import explain
from pipeline.read.digest import digest
from pipeline.read.episodes import episodes_in
from pipeline.read.events import read_events
from pipeline.read.feed import read_feed
from pipeline.read.profiles import profile_of, worth_asking
from pipeline.read.tracing import read_behind
from storage import changes, member_export, rulings, summaries, verdicts
from storage.conflict_log import Filter
from storage.conflict_log import entries as log_entries
from storage.reading import Reader
from storage.subjects import listed, suggestions
from tests.memory import Memory
from tests.simulation.chat import PEOPLE, first_name
from tests.simulation.clock import START
from tests.simulation.installation import Installation

WAYS = []


@dataclass
class Visit:
    """A reader who speaks in a channel, or in none. Without a grant, naming a private one must gain them nothing."""

    installation: Installation
    memory: Memory
    reader: Reader
    channel: str | None
    is_granted: bool
    known_at: datetime
    """Some earlier time."""
    words: str
    """Every word that was ever said, to search for."""
    dice: Random

    @property
    def grants(self):
        return [self.channel] if self.channel and self.is_granted else []

    @property
    def credentials(self):
        return self.installation.granted if self.is_granted else self.installation.ungranted

    def some(self, things, count=2):
        things = list(things)
        return self.dice.sample(things, min(count, len(things)))


def way(read):
    WAYS.append(read)
    return read


@way
def facts(visit):
    return [list(visit.reader.facts(history=True, known_at=known_at)) for known_at in (None, visit.known_at)]


@way
def conflict_log(visit):
    reader = visit.reader
    scope = (reader.connection, reader.tenant, reader.audience)
    return list(reader.conflicts()), rulings.trail(*scope), verdicts.visible_verdicts(*scope, 100)


@way
def explained_facts(visit):
    stored = visit.memory.sql("select distinct id from facts where tenant = %s order by 1", visit.memory.tenant)
    return [explain.of_fact(visit.reader, id_) for (id_,) in visit.some(stored)]


@way
def explained_turns(visit):
    turns = list(visit.reader.turns())
    return turns, [explain.of_turn(visit.reader, turn["id"]) for turn in visit.some(turns)]


@way
def search(visit):
    when = visit.dice.choice([None, visit.known_at])
    asked = {"channel": visit.channel, "granted": visit.grants, "known_at": when}
    return visit.memory.search(visit.words, history=True, limit=200, **asked)


@way
def context(visit):
    person, turns = visit.dice.choice([None, *PEOPLE]), visit.some(visit.reader.turns(), 1)
    asked = {"channel": visit.channel, "granted": visit.grants, visit.dice.choice(["subject", "speaker"]): person}
    text = visit.dice.choice([visit.words, f"what was {visit.words} before?", "what happened in the last 9 days?"])
    return visit.memory.context(text, asking=next((turn["id"] for turn in turns), None), **asked)


@way
def traced_reply(visit):
    """Show any read, of any audience, as that of a turn which this reader may see."""
    memory = visit.memory
    made = memory.sql("select id from reads where tenant = %s order by read_at", memory.tenant)
    for turn, (read,) in zip(visit.some(visit.reader.turns(), 1), visit.some(made, 1), strict=False):
        naming = "update turns set used = %s where (tenant, channel, id) = (%s, %s, %s)"
        memory.sql(naming, read, memory.tenant, turn["channel"], turn["id"])
        return read_behind(visit.reader, turn)
    return None


@way
def who_knows(visit):
    topic = visit.dice.choice(visit.words.split() or ["?"])
    return visit.memory.who(topic, channel=visit.channel, granted=visit.grants)


@way
def profiles(visit):
    reader = visit.reader
    subjects = [*listed(reader, 100), *(row for id_ in PEOPLE for row in suggestions(reader, first_name(id_)))]
    return subjects, profile_of(reader, visit.dice.choice(PEOPLE)), worth_asking(reader)


@way
def episodes_and_lessons(visit):
    return episodes_in(visit.reader), summaries.of_kind(visit.reader, "lesson"), digest(visit.reader, START)


@way
def change_feed(visit):
    return read_feed(visit.memory.database, visit.memory.tenant, visit.grants, None)


@way
def events(visit):
    return all_events(visit.memory, visit.channel, visit.grants)


@way
def export_of_member(visit):
    reader = visit.reader
    return member_export.of_person(reader.connection, reader.tenant, visit.dice.choice(PEOPLE), visit.grants)


@way
def sql_login(visit):
    """Read every view and table that the login has been granted."""
    login = visit.credentials.login
    login.execute("select set_config('factfold.channel', %s, false)", [visit.channel or ""])
    readable = login.execute(
        "select oid::regclass::text from pg_class where relkind in ('r', 'v') and has_table_privilege(oid, 'select')"
        " and relnamespace in ('public'::regnamespace, 'memory_v1'::regnamespace) order by 1"
    ).fetchall()
    assert ("memory_v1.facts",) in readable
    query = " union all ".join(f"select found::text from {name} as found" for (name,) in readable)
    return login.execute(query, prepare=True).fetchall()


@way
def http(visit):
    person, place = visit.dice.choice(PEOPLE), {"channel": visit.channel} if visit.channel else {}
    routes = {
        "facts": {"history": True, **place},
        "conflicts": place,
        "search": {"text": visit.words, "history": True, "limit": 200, **place},
        "context": {"text": visit.words, "budget": 2000, **place},
        "profile": {"subject": person, **place},
        "turns": place,
        "digest": {"since": START.isoformat(), **place},
        "who": {"topic": visit.words, **place},
        "lessons": place,
        "stale": place,
        "events": place,
    }
    if not visit.is_granted:
        routes |= {"feed": {}, "member/export": {"person": person}}
    asked = visit.some(routes)
    replies = [visit.installation.api.get(f"/v1/{name}", visit.credentials.token, **routes[name]) for name in asked]
    assert {reply.status_code for reply in replies} <= ({200} if visit.is_granted else {200, 403}), asked
    return [reply.text for reply in replies]


def all_events(memory, channel=None, grants=(), cursor=None):
    page = read_events(memory.database, memory.tenant, channel, grants, cursor, limit=100_000)
    assert not page["more"]
    return page


def public_answers(memory):
    """Return what a public reader is told, in a form that the passing of time does not change."""
    with memory.database.connection() as connection:
        reader = Reader.for_channel(connection, memory.tenant, None)
        compared = connection.execute(
            "select distinct comparisons.channel, turn_id as turn from comparisons"
            " join channels on (channels.tenant, channels.id) = (comparisons.tenant, channel)"
            " where comparisons.tenant = %s and visibility = 'public' order by 1, 2",
            [memory.tenant],
        ).fetchall()
        heard = all_events(memory)
        return {
            "events": [(event["id"], event["type"], event["data"] | {"status": None}) for event in heard["events"]],
            "cursor of events": heard["cursor"],
            "comparisons": [place | row for place in compared for row in reader.rows("comparisons", **place)],
            "facts": list(reader.facts(history=True, as_of=START)),
            "conflicts": list(log_entries(connection, memory.tenant, reader.audience, Filter(), limit=1000)),
            "feed": [(row["bucket"], row["version"]) for row in changes.buckets(connection, memory.tenant, [], None)],
        }


OF_THE_JUDGE = """strpos(prompt -> 0 ->> 'content', '"verdicts"') > 0"""


def judges_traces(memory):
    """Return what the judge was shown and said in each call, with the channels that it takes to see that."""
    return memory.sql(
        "select jsonb_path_query_array(source_turns, '$.channel'), concat(prompt, reply) from traces"
        f" where tenant = %s and {OF_THE_JUDGE}",
        memory.tenant,
    )


def stored_rows(installation, memory):
    """Map each table to the text of a tenant's rows, with turns' passages and the judge's traces apart."""
    names = {table: f"'{table}'" for table in installation.tables}
    names["traces"] = f"case when {OF_THE_JUDGE} then 'traces of the judge' else 'traces' end"
    names["passages"] = "case kind when 'turn' then 'turn passages' else 'passages' end"
    query = " union all ".join(
        f"select {name} as name, string_agg(it::text, ' ') from {table} as it where tenant = %(tenant)s group by 1"
        for table, name in names.items()
    )
    with memory.database.connection() as connection:
        return {row["name"]: row["string_agg"] for row in connection.execute(query, {"tenant": memory.tenant})}
